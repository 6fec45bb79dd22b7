// A convolution's weights, and their packing for the tile product. The guard toggles, as in simd-inl.h.
#if defined(KINET_PASS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KINET_PASS_INL_H
#undef KINET_PASS_INL_H
#else
#define KINET_PASS_INL_H
#endif

#include <kinet/core/cpu_stream.h>
#include <kinet/kernels/conv.h>
#include <kinet/kernels/cpu/tile_product-inl.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

/// One ordinary convolution. A transposed one is stride^2 of them, each making one phase of the output's pixels.
struct Pass {
  Window window;
  const float* weight;             // Of tap (0, 0), from input channel 0 to output channel 0.
  std::array<int64_t, 4> strides;  // Between output channels, tap rows, tap columns and input channels.
  int out_step = 1;                // Position (y, x) makes output pixel (out_y, out_x) + out_step * (y, x).
  int out_y = 0;
  int out_x = 0;
};

// Panel p starts at first(p) * depth, and holds [tap row][tap column][input channel][width(p)].
inline void pack_weights(CpuStream& stream, const Pass& pass, int in_channels, const Panels& panels, float* packed) {
  const int taps = pass.window.height * pass.window.width;
  const int64_t per_task = int64_t{in_channels} * max_tile_vectors * lanes;
  stream.for_ranges(int64_t{panels.count()} * taps, grain_for(per_task), [&](int64_t begin, int64_t end) HWY_ATTR {
    for (int64_t task = begin; task < end; ++task) {
      const auto panel = static_cast<int>(task / taps);
      const int64_t tap = task % taps;
      const int width = panels.width(panel);
      const int used = panels.used(panel);
      const float* from = pass.weight + panels.first(panel) * pass.strides[0] +
                          tap / pass.window.width * pass.strides[1] + tap % pass.window.width * pass.strides[2];
      float* to = packed + (int64_t{panels.first(panel)} * taps + tap * width) * in_channels;
      for (int i = 0; i < in_channels; ++i, from += pass.strides[3], to += width) {
        for (int o = 0; o < used; ++o) to[o] = from[o * pass.strides[0]];
        std::fill(to + used, to + width, 0.0F);
      }
    }
  });
}

inline Pass plain_pass(const Window& window, const float* weight, int64_t in_channels) {
  const int64_t row = window.width * in_channels;
  return {window, weight, {window.height * row, row, in_channels, 1}};
}

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
