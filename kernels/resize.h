#pragma once

#include <kinet/kernels/maths/bilinear.h>
#include <kinet/kernels/maths/maths.h>
#include <kinet/kernels/maths/views.h>

namespace kinet::kernels {

/// Bilinear resampling of one axis.
struct ResizeAxis {
  float step;    ///< Input pixels per output pixel.
  float centre;  ///< Of the first pixel, from the place that stays fixed: 0.5, or 0 for aligned corners.

  KINET_HOST_DEVICE Between source(int index, int length) const {
    return {(static_cast<float>(index) + centre) * step - centre, length};
  }

  /// The weight that output `index` gives to input `sample`.
  KINET_HOST_DEVICE float weight(int index, int sample, int length) const {
    const Between at = source(index, length);
    return at.mix(at.low == sample ? 1.0F : 0.0F, at.high == sample ? 1.0F : 0.0F);
  }

  struct Range {
    int begin, end;
  };
  /// Covers the outputs that read input `sample`. Those clamped at the far border all read the last one.
  KINET_HOST_DEVICE Range readers(int sample, int length, int outputs) const {
    if (step == 0) return {0, outputs};
    const float place = static_cast<float>(sample) + centre;
    const auto limit = static_cast<float>(outputs);
    const float begin = lesser(greater(quotient(place - 1, step) - centre, 0.0F), limit);
    const float end = lesser(quotient(place + 1, step) - centre + 1.25F, limit);
    return {static_cast<int>(begin), sample == length - 1 ? outputs : static_cast<int>(end)};
  }
};

/// out = gain * the resampled x.
struct Resize {
  Activations<const float> x;
  ResizeAxis rows;
  ResizeAxis columns;
  float gain;
  Activations<float> out;
  Activations<const float> residual;  ///< It is added, if it is given.

  /// `image` is x, with accessors for this backend.
  template <class Image>
  KINET_HOST_DEVICE auto source(const Image& image, int n, int y, int column) const {
    return corners_of(image, n, rows.source(y, x.height), columns.source(column, x.width));
  }
};
KINET_DECLARE_RUN(Resize);

/// Accumulates. Each input gathers from its readers, so there are no atomics and the result is repeatable.
struct ResizeBackward {
  Activations<const float> d_out;
  ResizeAxis rows;
  ResizeAxis columns;
  float gain;
  Activations<float> d_x;

  /// Calls `visit(the number of an output pixel, weight)` for the readers of input pixel (n, y, x): of each row of
  /// them, for every `step`th from the `first` on.
  template <class Visit>
  KINET_HOST_DEVICE void for_readers(int n, int y, int x, const Visit& visit, int first = 0, int step = 1) const {
    const auto down = rows.readers(y, d_x.height, d_out.height);
    const auto across = columns.readers(x, d_x.width, d_out.width);
    for (int i = down.begin; i < down.end; ++i) {
      const float row_weight = gain * rows.weight(i, y, d_x.height);
      if (row_weight == 0) continue;
      for (int j = across.begin + first; j < across.end; j += step) {
        const float weight = row_weight * columns.weight(j, x, d_x.width);
        if (weight != 0) visit((int64_t{n} * d_out.height + i) * d_out.width + j, weight);
      }
    }
  }
};
KINET_DECLARE_RUN(ResizeBackward);

}  // namespace kinet::kernels
