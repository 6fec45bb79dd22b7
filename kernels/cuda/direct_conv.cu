// Convolutions as they are defined, for any window and type. The tuner checks the other forms against these, so they
// share no logic with them.

#include <kinet/kernels/cuda/conv.h>

#include <kinet/kernels/cuda/epilogue.cuh>

namespace kinet::kernels {
namespace {

/// The input pixel that a tap links with an output pixel, or the reverse if `transposed`. It is -1 if there is none.
__device__ int64_t linked_pixel(const Window& window, bool transposed, Places::Place at, int tap,
                                const Activations<const float>& image) {
  const auto along = [&](int from, int stride, int shift, int length) {
    const int to = transposed ? ((from - shift) % stride == 0 ? (from - shift) / stride : -1) : from * stride + shift;
    return to < length ? to : -1;
  };
  const int y = along(at.y, window.stride, tap / window.width * window.dilation_y - window.pad_y, image.height);
  const int x = along(at.x, window.stride_x, tap % window.width * window.dilation_x - window.pad_x, image.width);
  return y < 0 || x < 0 ? -1 : (int64_t{at.n} * image.height + y) * image.width + x;
}

// A thread makes eight channels of a pixel. The layers of the grid are the groups.
__global__ void __launch_bounds__(block_size, 1)
    direct_conv_kernel(KINET_IN_PLACE ConvOperands args, bool transposed, Places place) {
  const Window& window = args.window;
  const int outputs = args.out.channels / window.groups;
  const int taps = window.height * window.width;
  const auto weight = elements(args.filters);
  for (auto group = static_cast<int>(blockIdx.z); group < window.groups; group += static_cast<int>(gridDim.z)) {
    for (const int64_t vec8 : grid_stride_y(vec8s_in(outputs))) {
      const auto o = static_cast<int>(vec8 * vec8_size);
      for (const int64_t pixel : grid_stride_x(args.out.count())) {
        Vec8 sum{};
        for (int tap = 0; tap < taps; ++tap) {
          const int64_t from = linked_pixel(window, transposed, place(pixel), tap, args.x);
          for (int source = 0, before = 0; source < ConvOperands::most_sources && from >= 0; ++source) {
            const Activations<const float>& x = source == 0 ? args.x : args.more[source - 1];
            const int inputs = x.channels / window.groups;
            for (int c = 0; c < inputs; c += vec8_size) {
              const Vec8 values = load(elements(x).at(from) + (group * inputs + c), inputs - c);
              KINET_UNROLL
              for (int k = 0; k < vec8_size; ++k) {
                if (transposed ? c + k >= inputs : o + k >= outputs) continue;
                const int64_t row = transposed ? group * inputs + c + k : group * outputs + o + k;
                const Vec8 w = load(weight.at(row * taps + tap) + (transposed ? o : before + c),
                                    transposed ? outputs - o : inputs - c);
                KINET_UNROLL
                for (int e = 0; e < vec8_size; ++e) {
                  if (transposed) sum.of[e] += values[k] * w[e];
                  if (!transposed) sum.of[k] += values[e] * w[e];
                }
              }
            }
            before += inputs;
          }
        }
        const int c = group * outputs + o;
        ChannelEpilogue(args.epilogue, args.out, c, outputs - o)(sum, fetch(args.epilogue.residual, pixel, c), pixel);
      }
    }
  }
}

// A thread has eight filters by eight channels of a tap, and the layers of the grid share out the pixels.
__global__ void __launch_bounds__(block_size, 1) direct_gradient_kernel(ConvWeightGradient args, Places place) {
  const Window& window = args.window;
  const int outputs = args.output.channels / window.groups;
  const int inputs = args.d_weight.channels;
  const int taps = window.height * window.width;
  const int across = vec8s_in(inputs);
  for (const int64_t index : grid_stride_x(int64_t{window.groups} * vec8s_in(outputs) * taps * across)) {
    const auto rest = static_cast<int>(index) / across;
    const int c = static_cast<int>(index) % across * vec8_size;
    const int o = rest / taps % vec8s_in(outputs) * vec8_size;
    const int group = rest / taps / vec8s_in(outputs);
    Vec8 sums[vec8_size] = {};
    for (const int64_t pixel : grid_stride_y(args.output.count())) {
      const int64_t from = linked_pixel(window, false, place(pixel), rest % taps, args.input);
      if (from < 0) continue;
      const Vec8 input = load(elements(args.input).at(from) + (group * inputs + c), inputs - c);
      const Vec8 output = load(elements(args.output).at(pixel) + (group * outputs + o), outputs - o);
      KINET_UNROLL
      for (int k = 0; k < vec8_size; ++k)
        sums[k] = Vec8::from([&](int e) { return sums[k][e] + output[k] * input[e]; });
    }
    KINET_UNROLL
    for (int k = 0; k < vec8_size; ++k) {
      if (o + k < outputs)
        add_atomically(sums[k], args.d_weight.at(int64_t{group * outputs + o + k} * taps + rest % taps) + c,
                       inputs - c);
    }
  }
}

}  // namespace

void conv_directly(CudaStream& stream, const ConvOperands& args, bool transposed) {
  Grid grid = Grid::over(args.out.count(), vec8s_in(args.out.channels / args.window.groups));
  grid.blocks.z = Grid::capped(args.window.groups);
  launch(stream, "direct_convolution", direct_conv_kernel, grid, args, transposed, Places(args.out));
}

void weight_gradient_directly(CudaStream& stream, const ConvWeightGradient& args) {
  const int64_t threads = int64_t{args.window.groups} * vec8s_in(args.output.channels / args.window.groups) *
                          args.d_weight.per_image() * vec8s_in(args.d_weight.channels);
  launch(stream, "direct_weight_gradient", direct_gradient_kernel, Grid::over(threads, args.output.count(), 256), args,
         Places(args.output));
}

}  // namespace kinet::kernels
