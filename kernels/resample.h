#pragma once

#include <kinet/kernels/maths/maths.h>
#include <kinet/kernels/maths/rows.h>

// Resizing one axis with a filter that is wider than two pixels. The axis is multiplied by a banded matrix, and its
// gradient by that matrix's transpose.
namespace kinet::kernels {

/// PyTorch's filters for `interpolate`.
struct AxisFilter {
  int inputs, outputs;
  float step, centre;  ///< As in `ResizeAxis`.
  bool cubic;
  bool antialias;  ///< The filter widens with the step, and ends at the border. Otherwise the border is repeated.

  KINET_HOST_DEVICE float width() const { return antialias ? greater(step, 1.0F) : 1; }
  KINET_HOST_DEVICE float reach() const { return cubic ? 2 * width() : width(); }
  KINET_HOST_DEVICE float source(int output) const { return (static_cast<float>(output) + centre) * step - centre; }

  KINET_HOST_DEVICE float at(float distance) const {
    const float x = quotient(fabsf(distance), width());
    if (!cubic) return greater(1 - x, 0.0F);
    const float a = antialias ? -0.5F : -0.75F;  // Pillow's, and OpenCV's.
    return x < 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
  }

  KINET_HOST_DEVICE float weight(int output, int input) const {
    const float place = source(output);
    float own = 0;
    float total = 0;
    for (auto i = static_cast<int>(ceilf(place - reach())); static_cast<float>(i) <= place + reach(); ++i) {
      const int inside = lesser(greater(i, 0), inputs - 1);
      const float value = antialias && inside != i ? 0 : at(static_cast<float>(i) - place);
      own += inside == input ? value : 0;
      total += value;
    }
    return quotient(own, total);
  }

  /// The width of the band.
  int taps(bool transposed) const {
    const double span = transposed ? 2.0 * reach() / step : 2.0 * reach();
    return static_cast<int>(lesser<double>(std::ceil(span), transposed ? outputs : inputs));
  }
};

/// A pixel of `band` is a row of the matrix: the column at which its weights start, and then those.
struct FilterBand {
  AxisFilter filter;
  bool transposed;
  Pixels<float> band;

  int64_t rows() const { return band.count(); }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t index, Lanes lanes) const {
    const auto own = static_cast<int>(index);
    const int taps = band.channels - 1;
    const float before =
        transposed ? quotient(static_cast<float>(own) - filter.reach() + filter.centre, greater(filter.step, 1e-9F)) -
                         filter.centre
                   : filter.source(own) - filter.reach();
    const auto last_start = static_cast<float>((transposed ? filter.outputs : filter.inputs) - taps);
    const float start = lesser(greater(floorf(before) + 1, 0.0F), last_start);
    if (lanes.leads()) band(index, 0) = start;
    lanes.share(taps, [&](int tap) {
      const int other = static_cast<int>(start) + tap;
      band(index, 1 + tap) = transposed ? filter.weight(other, own) : filter.weight(own, other);
    });
  }
};
KINET_DECLARE_RUN(FilterBand);

/// Multiplies the columns of [N, 1, W, C] by a band.
struct Resample {
  Pixels<const float> band;
  Pixels<const float> x;
  Pixels<float> out;
  bool accumulate;

  int64_t rows() const { return out.count(); }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t pixel, Lanes lanes) const {
    const auto at = out.place(pixel);
    const float* weights = band.at(at.x);
    const float* from = x.at(at.n, 0, static_cast<int>(weights[0]));
    float* to = out.at(pixel);
    lanes.each(out.channels, [&](int c) {
      float sum = accumulate ? to[c] : 0;
      for (int tap = 1; tap < band.channels; ++tap) sum += weights[tap] * from[(tap - 1) * x.pitch + c];
      to[c] = sum;
    });
  }
};
KINET_DECLARE_RUN(Resample);

}  // namespace kinet::kernels
