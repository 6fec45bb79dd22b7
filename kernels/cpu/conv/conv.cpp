// Chooses between direct convolution and Winograd's.
#include <kinet/kernels/cpu/conv/pass.h>

#include <algorithm>
#include <cmath>

namespace kinet::kernels {
namespace {

/// Costs in multiply-adds, as measured on AVX2 and AVX-512.
struct Work {
  int batch;
  SharedWindow window;
  int in, out;
  int taps;           ///< Of all passes.
  double per_weight;  ///< For fetching one value of a packed weight, and if need be making it.
  double per_product = 1;

  static double padded(int channels) { return round_up(channels, 16); }

  double positions() const { return 1.0 * batch * window.height * window.width; }
  double direct() const { return taps * in * padded(out) * (per_product * positions() + per_weight); }
  double winograd(int tile) const {
    constexpr double per_transformed_value = 12;
    const int points = tile == 2 ? 16 : 36;
    const auto tiles = static_cast<double>(
        round_up<int64_t>(int64_t{batch} * ceil_div(window.height, tile) * ceil_div(window.width, tile), 4));
    const int phases = window.in_step * window.in_step;
    const double depth = phases * in;
    const double columns = padded(window.out_step * window.out_step * out);
    // Transformed weights are several times as large. Where they dwarf the images, they are not worth their memory.
    if (points * depth * columns > std::max(5e6, 2 * positions() * (depth + columns))) return INFINITY;
    return points * (depth * columns * (per_product * tiles + per_weight) +
                     per_transformed_value * tiles * (phases * padded(in) + columns));
  }

  /// 0 for direct convolution.
  int best_tile() const {
    if (window.taps > 3 || window.in_step * window.out_step > 2) return 0;
    const int tile = window.taps < 3 ? 5 : winograd(2) <= 1.1 * winograd(4) ? 2 : 4;
    return direct() <= 1.1 * winograd(tile) ? 0 : tile;
  }
};

SharedWindow shared_window(const Passes& args) {
  const Pass& first = args.passes[0];
  SharedWindow shared{0, first.window.stride, first.out_step, first.window.pad_y, first.window.pad_x};
  for (const Pass& pass : args.passes) {
    shared.taps = std::max(shared.taps, ceil_div(std::max(pass.window.height, pass.window.width), shared.in_step));
    shared.pad_y = std::max(shared.pad_y, pass.window.pad_y);
    shared.pad_x = std::max(shared.pad_x, pass.window.pad_x);
  }
  for (const Pass& pass : args.passes) {
    shared.height = std::max(shared.height,
                             ceil_div(args.out.height - pass.out_y, pass.out_step) + shared.pad_y - pass.window.pad_y);
    shared.width =
        std::max(shared.width, ceil_div(args.out.width - pass.out_x, pass.out_step) + shared.pad_x - pass.window.pad_x);
  }
  return shared;
}

void convolve(CpuStream& stream, const Passes& args) {
  const bool beyond_cache = int64_t{args.x.channels} * args.out.channels >= 1 << 16;
  Work work{args.out.batch,
            shared_window(args),
            args.x.channels,
            args.out.channels,
            0,
            !args.forms.lasting ? 40.0
            : beyond_cache      ? 24.0
                                : 12.0,
            operands_for(stream, args.x.channels, args.out.channels) == Operands::float32 ? 1 : 0.5};
  for (const Pass& pass : args.passes) work.taps += pass.window.height * pass.window.width;
  const int tile = stream.allows_winograd() ? work.best_tile() : 0;
  tile > 0 ? run(stream, WinogradConv{args, work.window, tile}) : run(stream, DirectConv{args});
}

}  // namespace

void run(CpuStream& stream, const Conv& args) {
  convolve(stream,
           {args.x, {Pass::plain(args.window, args.weight, args.x.channels)}, args.epilogue, args.out, args.forms});
}

void run(CpuStream& stream, const ConvTransposed& args) {
  const Window& window = args.window;
  const int64_t column = args.out.channels;
  const int64_t row = window.width * column;
  std::vector<Pass> passes;
  for (int y = 0; y < window.stride; ++y) {
    for (int x = 0; x < window.stride; ++x) {
      const auto down = AxisTaps::of_phase(y, window.height, window.stride, window.pad_y);
      const auto across = AxisTaps::of_phase(x, window.width, window.stride, window.pad_x);
      passes.push_back({.window = {down.count, across.count, 1, down.pad, across.pad},
                        .weight = args.weight + down.first * row + across.first * column,
                        .strides = {1, -window.stride * row, -window.stride * column, window.height * row},
                        .out_step = window.stride,
                        .out_y = y,
                        .out_x = x});
    }
  }
  convolve(stream, {args.x, passes, args.epilogue, args.out, args.forms});
}

void run(CpuStream& stream, const ConvWeightGradient& args) {
  const auto [height, width, stride, pad_y, pad_x] = args.window;
  const Work work{args.narrow.batch,
                  {3, 1, 1, pad_y, pad_x, args.narrow.height, args.narrow.width},
                  args.narrow.channels,
                  args.wide.channels,
                  9,
                  40};
  const int tile =
      stream.allows_winograd() && height == 3 && width == 3 && stride == 1 && pad_y == pad_x ? work.best_tile() : 0;
  tile > 0 ? run(stream, WinogradWeightGradient{args, tile}) : run(stream, DirectWeightGradient{args});
  if (args.d_bias != nullptr) run(stream, EpilogueBackward{.d_out = args.narrow, .d_bias = args.d_bias});
}

}  // namespace kinet::kernels
