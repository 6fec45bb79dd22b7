#pragma once

#include <kinet/kernels/maths/maths.h>
#include <kinet/kernels/maths/views.h>

#include <cmath>

namespace kinet::kernels {

/// *out = the loss `Term`, which is `scale()` times a sum over elements.
template <class Term>
struct Loss {
  Term term;
  float* out;
};

/// Accumulates the gradients for the term's `a` and `b`, laid out as they are. Either may be left out.
template <class Term>
struct LossBackward {
  Term term;
  const float* d_out;
  float* d_a = nullptr;
  float* d_b = nullptr;
  bool fresh_a = false;  ///< As in `Activations`.
  bool fresh_b = false;

  /// For a kernel that adds to each element once.
  KINET_HOST_DEVICE void add(int64_t i, float for_a, float for_b) const {
    if (d_a != nullptr) d_a[i] = fresh_a ? for_a : d_a[i] + for_a;
    if (d_b != nullptr) d_b[i] = fresh_b ? for_b : d_b[i] + for_b;
  }
};

/// The mean of sqrt((a - b)^2 + epsilon^2), over dense arrays.
struct Charbonnier {
  const float* a;
  const float* b;
  int64_t count;
  float epsilon;

  KINET_HOST_DEVICE float scale() const { return 1 / static_cast<float>(count); }
  KINET_HOST_DEVICE float value(int64_t i) const { return sqrtf((a[i] - b[i]) * (a[i] - b[i]) + epsilon * epsilon); }
  /// For a[i]; that for b[i] is its negative.
  KINET_HOST_DEVICE float slope(int64_t i) const { return (a[i] - b[i]) / value(i); }
};

/// The mean of |a - b| over dense flows, taken as 0 where the truth b is not valid or not shorter than `limit`.
struct FlowError {
  const float* a;
  const float* b;
  const float* valid;
  int64_t count;
  float limit;

  KINET_HOST_DEVICE float difference(int64_t i) const {
    const float* truth = b + i / 2 * 2;
    return valid[i / 2] >= 0.5F && truth[0] * truth[0] + truth[1] * truth[1] < limit * limit ? a[i] - b[i] : 0;
  }
  KINET_HOST_DEVICE float scale() const { return 1 / static_cast<float>(count); }
  KINET_HOST_DEVICE float value(int64_t i) const { return fabsf(difference(i)); }
  KINET_HOST_DEVICE float slope(int64_t i) const { return difference(i) > 0 ? 1.0F : difference(i) < 0 ? -1.0F : 0.0F; }
};

/// IFRNet's flow distillation: the mean of ((a - b)^2 + e^2)^(p / 2) over dense flows, where p and e come from how
/// far the finest flow is from the label b at that pixel.
struct Distillation {
  const float* a;
  const float* b;
  const float* finest;
  const float* sample_weights;  ///< [batch], or null for ones.
  int64_t count;
  int64_t per_sample;

  struct Parts {
    float weight, power, base, gap;

    KINET_HOST_DEVICE float value() const { return weight * powf(base, power / 2); }
    KINET_HOST_DEVICE float slope() const { return weight * power * gap * powf(base, power / 2 - 1); }
  };
  /// From the finest flow's error, and one component of a - b.
  KINET_HOST_DEVICE static Parts parts_of(float weight, float dx, float dy, float gap) {
    const float power = expf(-0.3F * root(dx * dx + dy * dy));
    const float epsilon_squared = expf(quotient(4.605170186F * (1 - 10 * power), 3));  // The constant is 2 ln 10.
    return {weight, power, gap * gap + epsilon_squared, gap};
  }
  KINET_HOST_DEVICE Parts parts(int64_t i) const {
    const int64_t x = i - i % 2;
    return parts_of(sample_weights != nullptr ? sample_weights[i / per_sample] : 1, finest[x] - b[x],
                    finest[x + 1] - b[x + 1], a[i] - b[i]);
  }

  KINET_HOST_DEVICE float scale() const { return 1 / static_cast<float>(count); }
  KINET_HOST_DEVICE float value(int64_t i) const { return parts(i).value(); }
  KINET_HOST_DEVICE float slope(int64_t i) const { return parts(i).slope(); }
};

/// The sums that a detector of centres is trained by, over dense arrays.
struct CentreError {
  enum Kind : uint8_t {
    background,  ///< -(1 - b)^4 p^2 ln(1 - p), where p is the sigmoid of a, kept from 1e-4 to 1 - 1e-4.
    centres,     ///< -b (1 - p)^2 ln p.
    distance     ///< weight |a - b|.
  };

  Kind kind;
  const float* a;
  const float* b;
  const float* weight;
  int64_t count;

  static constexpr float largest_logit = 9.21024037F;

  // Both focal terms are w p^2 ln(1 + e^z), where z is the logit of the wrong answer.
  struct Focal {
    float weight, chance, surprise;
  };
  KINET_HOST_DEVICE Focal focal(int64_t i) const {
    const float odds = expf(lesser(greater(kind == centres ? -a[i] : a[i], -largest_logit), largest_logit));
    const float squared = (1 - b[i]) * (1 - b[i]);
    return {kind == centres ? b[i] : squared * squared, odds / (1 + odds), log1pf(odds)};
  }

  KINET_HOST_DEVICE float scale() const { return 1; }
  KINET_HOST_DEVICE float value(int64_t i) const {
    if (kind == distance) return weight[i] * fabsf(a[i] - b[i]);
    const Focal f = focal(i);
    return f.weight * f.chance * f.chance * f.surprise;
  }
  KINET_HOST_DEVICE float slope(int64_t i) const {
    if (kind == distance) return a[i] > b[i] ? weight[i] : a[i] < b[i] ? -weight[i] : 0;
    if (fabsf(a[i]) > largest_logit) return 0;
    const Focal f = focal(i);
    return (kind == centres ? -f.weight : f.weight) * f.chance * f.chance *
           (2 * (1 - f.chance) * f.surprise + f.chance);
  }
};

/// The soft census distance of two dense images, over windows of (2 radius + 1)^2 pixels.
struct Census {
  Pixels<const float> a;
  const float* b;
  int radius;

  /// Border pixels are left out of the sum but not of the divisor, as in the authors' code.
  KINET_HOST_DEVICE float scale() const {
    return 1 / static_cast<float>(a.count() * a.channels * (2 * radius + 1) * (2 * radius + 1));
  }
  KINET_HOST_DEVICE bool interior(int index, int length) const { return index >= radius && index < length - radius; }

  /// Compares element i with its neighbour j, in both images. Swapping i and j keeps `value` and negates the slopes,
  /// so element i's gradient is a sum over its own window, with each pair counted once per interior end.
  struct Pair {
    float value, slope_a, slope_b;  // The slopes are for element i.
  };
  KINET_HOST_DEVICE Pair compare(int64_t i, int64_t j) const {
    return compare_steps(a.data[j] - a.data[i], b[j] - b[i]);
  }
  KINET_HOST_DEVICE static Pair compare_steps(float step_a, float step_b) {
    const float norm_a = inverse_root(0.81F + step_a * step_a);
    const float norm_b = inverse_root(0.81F + step_b * step_b);
    const float gap = step_a * norm_a - step_b * norm_b;
    const float damping = reciprocal(0.1F + gap * gap);
    const float slope = 0.2F * 0.81F * gap * damping * damping;
    return {gap * gap * damping, -slope * norm_a * norm_a * norm_a, slope * norm_b * norm_b * norm_b};
  }
};

KINET_DECLARE_RUN(Loss<Charbonnier>);
KINET_DECLARE_RUN(LossBackward<Charbonnier>);
KINET_DECLARE_RUN(Loss<FlowError>);
KINET_DECLARE_RUN(LossBackward<FlowError>);
KINET_DECLARE_RUN(Loss<Distillation>);
KINET_DECLARE_RUN(LossBackward<Distillation>);
KINET_DECLARE_RUN(Loss<CentreError>);
KINET_DECLARE_RUN(LossBackward<CentreError>);
KINET_DECLARE_RUN(Loss<Census>);
KINET_DECLARE_RUN(LossBackward<Census>);

/// Element i's gradients, for a term that depends on a[i] - b[i] alone.
template <class Term>
KINET_HOST_DEVICE void add_difference_gradient(const LossBackward<Term>& args, int64_t i) {
  const float gradient = *args.d_out * args.term.scale() * args.term.slope(i);
  args.add(i, gradient, -gradient);
}

/// `Census` for maps of many channels, which it reads in place whatever their types.
struct CensusOfFeatures {
  Activations<const float> a;
  Activations<const float> b;
  int radius;
  float* out;  ///< This, or for backward the next three.
  const float* d_out;
  Activations<float> d_a;  ///< Both accumulate, and either may be left out.
  Activations<float> d_b;
};
KINET_DECLARE_FUSED(CensusOfFeatures)

}  // namespace kinet::kernels
