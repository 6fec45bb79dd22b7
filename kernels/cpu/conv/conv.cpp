// Runs a convolution group by group, each directly or by Winograd's method.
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

double product_cost(const CpuStream& stream, int in, int out) {
  return operands_for(stream, in, out) == Operands::float32 ? 1 : 0.5;
}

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
  const int in = args.x.channels();
  const bool beyond_cache = int64_t{in} * args.out.channels >= 1 << 16;
  Work work{args.out.batch,
            shared_window(args),
            in,
            args.out.channels,
            0,
            !args.packing.lasting ? 40.0
            : beyond_cache        ? 24.0
                                  : 12.0,
            product_cost(stream, in, args.out.channels)};
  for (const Pass& pass : args.passes) work.taps += pass.window.height * pass.window.width;
  const int tile = stream.allows_winograd() && args.passes[0].window.is_regular() ? work.best_tile() : 0;
  if (tile > 0) {
    run(stream, WinogradConv{args, work.window, tile});
  } else {
    run(stream, DirectConv{args});
  }
}

void convolve_group(CpuStream& stream, const Conv& args) {
  Sources x{{args.x}};
  for (const Pixels<const float>& image : args.more) {
    if (image) x.parts.push_back(image);
  }
  convolve(stream, {x, {Pass::plain(args.window, args.weight, x.channels())}, args.epilogue, args.out, args.packing});
}

void convolve_group(CpuStream& stream, const ConvTransposed& args) {
  const Window& window = args.window;
  const int64_t column = args.out.channels;
  const int64_t row = window.width * column;
  if (!window.is_regular()) {
    const Pass whole{window, args.weight, {1, row, column, window.height * row}, 1, 0, 0, true};
    return convolve(stream, {{{args.x}}, {whole}, args.epilogue, args.out, args.packing});
  }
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
  convolve(stream, {{{args.x}}, passes, args.epilogue, args.out, args.packing});
}

void convolve_group(CpuStream& stream, const ConvWeightGradient& args) {
  const Window& window = args.window;
  const Work work{args.output.batch,
                  {3, 1, 1, window.pad_y, window.pad_x, args.output.height, args.output.width},
                  args.output.channels,
                  args.input.channels,
                  9,
                  40,
                  product_cost(stream, args.input.channels, args.output.channels)};
  const bool fits = window.is_regular() && window.height == 3 && window.width == 3 && window.stride == 1 &&
                    window.pad_y == window.pad_x;
  const int tile = stream.allows_winograd() && fits ? work.best_tile() : 0;
  if (tile > 0) return run(stream, WinogradWeightGradient{args, tile});
  run(stream, DirectWeightGradient{args});
}

template <class Image>
Image group_of(Image image, int group, const Window& window) {
  image.channels /= window.groups;
  if (image) image.data += int64_t{group} * image.channels;
  return image;
}

template <class Kernel>
void convolve_groups(CpuStream& stream, const Kernel& all) {
  const Window& window = all.window;
  for (int group = 0; group < window.groups; ++group) {
    Kernel one = all;
    one.x = group_of(all.x, group, window);
    one.out = group_of(all.out, group, window);
    one.weight += int64_t{group} * one.x.channels * one.out.channels * window.height * window.width;
    one.epilogue.residual = group_of(all.epilogue.residual, group, window);
    one.epilogue.before = group_of(all.epilogue.before, group, window);
    for (const float** values : {&one.epilogue.bias, &one.epilogue.activation.slope}) {
      if (*values != nullptr) *values += int64_t{group} * one.out.channels;
    }
    convolve_group(stream, one);
  }
}

/// With one channel in each group there is no matrix to multiply.
bool is_depthwise(const Window& window, int in, int out) {
  return window.groups > 1 && in == window.groups && out == in;
}

/// Calls `add(input pixel, output pixel, tap, channel)` for each product of a depthwise convolution. Threads take
/// different channels.
template <class Add>
void for_depthwise_products(CpuStream& stream, const Window& window, const Pixels<const float>& input,
                            const Pixels<const float>& output, const Add& add) {
  stream.for_ranges(input.channels, 32, [&](int64_t begin, int64_t end) {
    for (int64_t pixel = 0; pixel < output.count(); ++pixel) {
      const auto at = output.place(pixel);
      for (int tap = 0; tap < window.height * window.width; ++tap) {
        const int y = at.y * window.stride - window.pad_y + tap / window.width * window.dilation_y;
        const int x = at.x * window.stride_x - window.pad_x + tap % window.width * window.dilation_x;
        if (y < 0 || y >= input.height || x < 0 || x >= input.width) continue;
        const int64_t source = (int64_t{at.n} * input.height + y) * input.width + x;
        KINET_SIMD()
        for (int64_t c = begin; c < end; ++c) add(source, pixel, tap, c);
      }
    }
  });
}

template <bool Transposed>
void convolve_depthwise(CpuStream& stream, const ConvOperands& args) {
  const int64_t channels = args.x.channels;
  const int taps = args.window.height * args.window.width;
  std::vector<float> by_tap(taps * channels);
  for (int64_t i = 0; i < taps * channels; ++i) by_tap[i % taps * channels + i / taps] = args.weight[i];
  std::vector<float> sums(args.out.count() * channels);
  Activations<const float> result = args.out.readable();
  result.data = sums.data();
  result.pitch = channels;
  for_depthwise_products(stream, args.window, Transposed ? result : args.x, Transposed ? args.x : result,
                         [&](int64_t input, int64_t output, int tap, int64_t c) {
                           sums[(Transposed ? input : output) * channels + c] +=
                               args.x(Transposed ? output : input, c) * by_tap[tap * channels + c];
                         });
  run(stream, ApplyEpilogue{result, args.epilogue, args.out});
}

}  // namespace

void run(CpuStream& stream, const Conv& args) {
  if (is_depthwise(args.window, args.x.channels, args.out.channels)) return convolve_depthwise<false>(stream, args);
  convolve_groups(stream, args);
}

void run(CpuStream& stream, const ConvTransposed& args) {
  if (is_depthwise(args.window, args.x.channels, args.out.channels)) return convolve_depthwise<true>(stream, args);
  convolve_groups(stream, args);
}

void run(CpuStream& stream, const ConvWeightGradient& args) {
  const Window& window = args.window;
  const int taps = window.height * window.width;
  if (args.d_bias != nullptr) run(stream, EpilogueBackward{.d_out = args.output, .d_bias = args.d_bias});
  if (is_depthwise(window, args.input.channels, args.output.channels)) {
    return for_depthwise_products(stream, window, args.input, args.output,
                                  [&](int64_t input, int64_t output, int tap, int64_t c) {
                                    args.d_weight.data[c * taps + tap] += args.input(input, c) * args.output(output, c);
                                  });
  }
  for (int group = 0; group < window.groups; ++group) {
    ConvWeightGradient one{group_of(args.input, group, window), group_of(args.output, group, window), window,
                           args.d_weight};
    one.d_weight.data += int64_t{group} * one.input.channels * one.output.channels * taps;
    convolve_group(stream, one);
  }
}

}  // namespace kinet::kernels
