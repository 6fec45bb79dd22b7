#pragma once

#include <kinet/kernels/bilinear.h>
#include <kinet/kernels/views.h>

namespace kinet::kernels {

/// Bilinear resampling of one axis, with half-pixel centres.
struct ResizeAxis {
  float step;  ///< Input pixels per output pixel.

  KINET_HOST_DEVICE Between source(int index, int length) const {
    return {(static_cast<float>(index) + 0.5F) * step - 0.5F, length};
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
    const auto centre = static_cast<float>(sample);
    const auto limit = static_cast<float>(outputs);
    const float begin = lesser(greater((centre - 0.5F) / step - 0.5F, 0.0F), limit);
    const float end = lesser((centre + 1.5F) / step + 0.75F, limit);
    return {static_cast<int>(begin), sample == length - 1 ? outputs : static_cast<int>(end)};
  }
};

/// out = gain * the resampled x.
struct Resize {
  Pixels<const float> x;
  ResizeAxis rows;
  ResizeAxis columns;
  float gain;
  Pixels<float> out;

  KINET_HOST_DEVICE Corners<const float> source(int n, int y, int column) const {
    return {x, n, rows.source(y, x.height), columns.source(column, x.width)};
  }
};
void run(CpuStream& stream, const Resize& args);
void run(CudaStream& stream, const Resize& args);

/// Accumulates. Each input gathers from its readers, so there are no atomics and the result is repeatable.
struct ResizeBackward {
  Pixels<const float> d_out;
  ResizeAxis rows;
  ResizeAxis columns;
  float gain;
  Pixels<float> d_x;

  /// Calls `visit(gradient of an output pixel, weight)` for the readers of input pixel (n, y, x).
  template <class Visit>
  KINET_HOST_DEVICE void for_readers(int n, int y, int x, const Visit& visit) const {
    const auto down = rows.readers(y, d_x.height, d_out.height);
    const auto across = columns.readers(x, d_x.width, d_out.width);
    for (int i = down.begin; i < down.end; ++i) {
      const float row_weight = gain * rows.weight(i, y, d_x.height);
      if (row_weight == 0) continue;
      for (int j = across.begin; j < across.end; ++j) {
        const float weight = row_weight * columns.weight(j, x, d_x.width);
        if (weight != 0) visit(d_out.at(n, i, j), weight);
      }
    }
  }
};
void run(CpuStream& stream, const ResizeBackward& args);
void run(CudaStream& stream, const ResizeBackward& args);

}  // namespace kinet::kernels
