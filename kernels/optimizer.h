#pragma once

#include <kinet/kernels/maths/rows.h>

#include <cfloat>
#include <cmath>

namespace kinet::kernels {

/// Parameters start at multiples of this many elements in a flat block.
constexpr int parameter_alignment = 64;

/// What changes from step to step. It lives on the device, so no launch holds a changing number and the host need
/// not wait to learn whether a step is sound.
struct UpdatePlan {
  double updates;        ///< Made so far, this one included.
  double gradient_norm;  ///< Before clipping.
  double skip;           ///< 1 if the loss or a gradient is not finite.
  double gradient_scale;
  double loss_scale;   ///< What the next loss is multiplied by, so that float16 keeps its small gradients.
  double sound_steps;  ///< Since the scale last changed.
  double overflow;     ///< 1 if the step is skipped because its scale was too large.
};

struct UpdateRule {
  bool adaptive;   ///< Adam; otherwise SGD, whose momentum is `beta1`.
  bool decoupled;  ///< Decay shrinks the weights (AdamW) instead of joining the gradient.
  double beta1;
  double beta2;
  float epsilon;
  float weight_decay;
  float max_norm;  ///< 0 for no clipping.
};

/// Measures the gradient and advances the plan. Equal gradients give equal plans, to the bit.
struct PlanUpdate {
  const float* gradients;
  int64_t count;
  const float* loss;  ///< May be null.
  UpdateRule rule;
  UpdatePlan* plan;
  bool scales_loss = false;

  /// After so many steps without an overflow, the scale doubles.
  static constexpr int steps_to_grow = 500;
  static constexpr double largest_scale = 0x1p24;

  KINET_HOST_DEVICE void finish(double sum_of_squares) const {
    const double scale = scales_loss ? plan->loss_scale : 1;
    const double norm = sqrt(sum_of_squares) / scale;
    const bool sound_loss = loss == nullptr || std::isfinite(*loss);
    const bool sound = sum_of_squares <= FLT_MAX && sound_loss;
    plan->updates += sound ? 1 : 0;
    plan->gradient_norm = norm;
    plan->skip = sound ? 0 : 1;
    plan->gradient_scale = (rule.max_norm > 0 ? lesser(rule.max_norm / (norm + 1e-6), 1.0) : 1) / scale;
    // At a scale of 1, the gradient itself is at fault.
    plan->overflow = !sound && sound_loss && scale > 1 ? 1 : 0;
    plan->sound_steps = sound ? plan->sound_steps + 1 : 0;
    if (plan->overflow != 0) plan->loss_scale = scale / 2;
    if (scales_loss && plan->sound_steps >= steps_to_grow) {
      plan->loss_scale = lesser(2 * scale, double{largest_scale});
      plan->sound_steps = 0;
    }
  }
};
KINET_DECLARE_RUN(PlanUpdate);

/// What Adam's bias correction needs of one parameter.
struct UpdateCount {
  double updates;         ///< Those that have changed it, this one included.
  float rate_factor;      ///< 1 / (1 - beta1^updates)
  float root_correction;  ///< sqrt(1 - beta2^updates)
};

/// Advances the count of each parameter that the step changes.
struct CountUpdates {
  const float* reached;
  const UpdatePlan* plan;
  UpdateRule rule;
  int64_t parameters;
  UpdateCount* counts;

  int64_t rows() const { return parameters; }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t index, Lanes lanes) const {
    if (!lanes.leads() || plan->skip != 0 || reached[index] == 0) return;
    const double updates = counts[index].updates + 1;
    counts[index] = {updates, static_cast<float>(1 / (1 - pow(rule.beta1, updates))),
                     static_cast<float>(sqrt(1 - pow(rule.beta2, updates)))};
  }
};
KINET_DECLARE_RUN(CountUpdates);

/// One optimiser step over the flat block, as PyTorch's Adam, AdamW and SGD take it.
struct Update {
  const float* gradients;
  int64_t count;
  const int32_t* owners;  ///< The parameter of each `parameter_alignment` elements.
  const float* reached;   ///< Per parameter: 0 if no gradient reached it, and then it does not change.
  const float* learning_rate;
  const UpdatePlan* plan;
  UpdateRule rule;
  float* weights;
  float* first_moments;
  float* second_moments;  ///< These two are for Adam only.
  const UpdateCount* counts;
  float rate_factor = 1;

  /// The step's numbers in float32.
  struct Factors {
    float gradient, coupled_decay, shrink, keep1, take1, keep2, take2, rate;
  };
  KINET_HOST_DEVICE Factors factors() const {
    const float rate = *learning_rate * rate_factor;
    return {.gradient = static_cast<float>(plan->gradient_scale),
            .coupled_decay = rule.decoupled ? 0 : rule.weight_decay,
            .shrink = rule.decoupled ? 1 - rate * rule.weight_decay : 1,
            .keep1 = static_cast<float>(rule.beta1),
            .take1 = rule.adaptive ? static_cast<float>(1 - rule.beta1) : 1,
            .keep2 = static_cast<float>(rule.beta2),
            .take2 = static_cast<float>(1 - rule.beta2),
            .rate = rate};
  }

  KINET_HOST_DEVICE int owner(int64_t i) const { return owners[i / parameter_alignment]; }
  KINET_HOST_DEVICE bool changes(int parameter) const { return plan->skip == 0 && reached[parameter] != 0; }

  template <bool Adaptive>
  KINET_HOST_DEVICE void apply(const Factors& f, const UpdateCount& own, int64_t i) const {
    const float gradient = gradients[i] * f.gradient + f.coupled_decay * weights[i];
    float direction = first_moments[i] = f.keep1 * first_moments[i] + f.take1 * gradient;
    if constexpr (Adaptive) {
      second_moments[i] = f.keep2 * second_moments[i] + f.take2 * gradient * gradient;
      direction /= sqrtf(second_moments[i]) / own.root_correction + rule.epsilon;
    }
    weights[i] = weights[i] * f.shrink - (Adaptive ? f.rate * own.rate_factor : f.rate) * direction;
  }
};
KINET_DECLARE_RUN(Update);

/// A row of a weight that Muon takes as a matrix.
struct MatrixRow {
  int64_t first;   ///< In the flat block.
  int64_t packed;  ///< In the batches that are orthogonalised, where the matrix may be padded and transposed.
  int32_t step;    ///< There, from one column to the next.
  int32_t columns;
  int32_t parameter;
  float length;  ///< Of the matrix's step, at a rate of 1.
};

/// Muon's two passes over all the matrices. The first advances the momenta and copies them into `packed`. The second,
/// once those are orthogonalised, moves the weights along them.
struct MuonPass {
  enum Kind : uint8_t { gather_momenta, move_weights };

  Kind kind;
  Update update;
  const MatrixRow* list;
  int64_t count;
  float* packed;

  int64_t rows() const { return count; }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t index, Lanes lanes) const {
    const MatrixRow at = list[index];
    const auto direction = [&](int i) -> float& { return packed[at.packed + int64_t{i} * at.step]; };
    if (update.plan->skip != 0 || update.reached[at.parameter] == 0)
      return lanes.each(at.columns, [&](int i) { direction(i) = 0; });
    const Update::Factors f = update.factors();
    if (kind == gather_momenta) {
      float* momenta = update.first_moments + at.first;
      const float* gradients = update.gradients + at.first;
      return lanes.each(at.columns,
                        [&](int i) { direction(i) = momenta[i] = f.keep1 * momenta[i] + f.gradient * gradients[i]; });
    }
    float* weights = update.weights + at.first;
    const float rate = *update.learning_rate * at.length;
    lanes.each(at.columns, [&](int i) { weights[i] = weights[i] * f.shrink - rate * direction(i); });
  }
};
KINET_DECLARE_RUN(MuonPass);

/// For a batch of square matrices G, turns G^2 into a + b G + c G^2: the factor of a Newton-Schulz step.
struct QuinticFactor {
  const float* gram;
  float* square;
  int64_t batch;
  int side;

  int64_t rows() const { return batch * side; }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t index, Lanes lanes) const {
    const int diagonal = static_cast<int>(index) % side;
    const float* from = gram + index * side;
    float* to = square + index * side;
    lanes.each(side, [&](int i) { to[i] = 2.0315F * to[i] - 4.775F * from[i] + (i == diagonal ? 3.4445F : 0); });
  }
};
KINET_DECLARE_RUN(QuinticFactor);

}  // namespace kinet::kernels
