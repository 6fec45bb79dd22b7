#include <kinet/kernels/conv.h>
#include <kinet/kernels/cpu/dispatch.h>
#include <kinet/kernels/cpu/patches.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kinet/kernels/cpu/conv.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <kinet/kernels/cpu/pass-inl.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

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
  run_pass(stream, args.x, plain_pass(args.window, args.weight, args.x.channels), args.epilogue, args.out);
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
