#include <kinet/kernels/conv.h>
#include <kinet/kernels/cpu/dispatch.h>
#include <kinet/kernels/cpu/patches.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kinet/kernels/cpu/conv.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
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
void pack_weights(CpuStream& stream, const Pass& pass, int in_channels, const Panels& panels, float* packed) {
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

void run_pass(CpuStream& stream, const Pixels<const float>& x, const Pass& pass, const Epilogue& epilogue,
              const Pixels<float>& out) {
  const int height = ceil_div(out.height - pass.out_y, pass.out_step);
  const int width = ceil_div(out.width - pass.out_x, pass.out_step);
  if (height == 0 || width == 0) return;
  const Patches patches(x, pass.window, height, width);
  const Panels panels(out.channels);
  const int64_t depth = int64_t{pass.window.height} * patches.window_row();
  const Scratch<float> weights(stream.pool(), depth * panels.padded_columns());
  pack_weights(stream, pass, x.channels, panels, weights.data());

  const Scratch<float> scratch(stream.pool(), patches.size() * stream.threads().threads());
  stream.threads().run(patches.count(), [&](int64_t index, int worker) HWY_ATTR {
    const Patches::Tile tile = patches.tile(index);
    float* patch = scratch.data() + worker * patches.size();
    patches.gather(tile, patch);
    TileRows a{
        .runs = pass.window.height, .run_stride = patches.row_stride(), .length = patches.window_row(), .step = 1};
    std::array<int64_t, max_tile_rows> pixels{};
    HWY_ALIGN std::array<float, max_tile_floats> sums;
    for (int panel = 0; panel < panels.count(); ++panel) {
      const int first = panels.first(panel);
      const int panel_width = panels.width(panel);
      const int used = panels.used(panel);
      const int most_rows = panels.rows(panel);
      for (int y = 0, column = 0; y < tile.height;) {
        int rows = 0;
        for (; rows < most_rows && y < tile.height; ++rows) {
          a.start[rows] = patch + patches.offset(y, column);
          const int64_t out_row = int64_t{tile.n} * out.height + pass.out_y + int64_t{tile.y + y} * pass.out_step;
          pixels[rows] = out_row * out.width + pass.out_x + int64_t{tile.x + column} * pass.out_step;
          if (++column == tile.width) {
            column = 0;
            ++y;
          }
        }
        std::fill(a.start.begin() + rows, a.start.end(), patch);
        tile_product(a, weights.data() + first * depth, panel_width, sums.data());
        for (int m = 0; m < rows; ++m)
          finish_pixel(sums.data() + ptrdiff_t{m} * panel_width, epilogue, out, pixels[m], first, used);
      }
    }
  });
}

void conv(CpuStream& stream, const Conv& args) {
  const int64_t in = args.x.channels;
  const int64_t row = args.window.width * in;
  run_pass(stream, args.x, {args.window, args.weight, {args.window.height * row, row, in, 1}}, args.epilogue, args.out);
}

/// The taps along one axis that reach one phase of a transposed convolution's output: `last`, `last - stride`, ...
struct PhaseTaps {
  int count;
  int last;
  int pad;

  PhaseTaps(int phase, int taps, int stride, int padding) {
    const int first = (phase + padding) % stride;
    count = ceil_div(taps - first, stride);
    last = count > 0 ? first + (count - 1) * stride : 0;
    pad = count - 1 - (phase + padding) / stride;
  }
};

void conv_transposed(CpuStream& stream, const ConvTransposed& args) {
  const Window& window = args.window;
  const int64_t column = args.out.channels;
  const int64_t row = window.width * column;
  for (int y = 0; y < window.stride; ++y) {
    for (int x = 0; x < window.stride; ++x) {
      const PhaseTaps down(y, window.height, window.stride, window.pad_y);
      const PhaseTaps across(x, window.width, window.stride, window.pad_x);
      const Pass pass{.window = {down.count, across.count, 1, down.pad, across.pad},
                      .weight = args.weight + down.last * row + across.last * column,
                      .strides = {1, -window.stride * row, -window.stride * column, window.height * row},
                      .out_step = window.stride,
                      .out_y = y,
                      .out_x = x};
      run_pass(stream, args.x, pass, args.epilogue, args.out);
    }
  }
}

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kinet::kernels {

KINET_DISPATCH(Conv, conv)
KINET_DISPATCH(ConvTransposed, conv_transposed)

}  // namespace kinet::kernels
#endif
