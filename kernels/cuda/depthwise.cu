
#include <kinet/kernels/conv.h>
#include <kinet/kernels/depthwise.h>

#include <kinet/kernels/cuda/epilogue.cuh>

namespace kinet::kernels {
namespace {

/// Any depthwise convolution, in either direction.
struct ChannelConv {
  Activations<const float> x;
  Pixels<const float> weight;
  Window window;
  bool transposed;
  Epilogue epilogue;
  Activations<float> out;
};

/// The taps along one axis that reach an output and lie inside the input: `count` of them, one input pixel apart.
struct Reach {
  int source, tap, tap_step, count;

  __device__ Reach(int at, int taps, int stride, int padding, bool transposed, int length) {
    const AxisTaps all =
        transposed ? AxisTaps::of_phase(at % stride, taps, stride, padding) : AxisTaps{taps, 0, 1, padding};
    const int start = (transposed ? at / stride : at * stride) - all.pad;
    const int skipped = greater(-start, 0);
    source = start + skipped;
    tap = all.first + skipped * all.step;
    tap_step = all.step;
    count = greater(lesser(all.count, length - start) - skipped, 0);
  }
};

// With whole, aligned vec8s of a known type, the loads of a batch of taps are in flight together.
template <DType Type, bool Aligned>
__device__ Vec8 sum_taps(const ChannelConv& args, int n, const Reach& down, const Reach& across, int c) {
  constexpr int batch = Aligned && Type != DType::float32 ? 4 : 2;
  const int count = Aligned ? vec8_size : args.x.channels - c;
  const ElementPointer<const float> corner = elements(args.x).at(n, down.source, across.source) + c;
  const ElementPointer<const float> first_tap{args.weight.at(0, down.tap, across.tap) + c};
  Vec8 sum{};
  for (int i = 0, j = 0; i < down.count && across.count > 0;) {
    RawVec8 values[batch] = {};
    RawVec8 weights[batch] = {};
    KINET_UNROLL
    for (int k = 0; k < batch; ++k) {
      if (i >= down.count) continue;
      const ElementPointer<const float> from{corner.address, Aligned ? Type : corner.type};
      values[k] = fetch<Aligned>(from + (int64_t{i} * args.x.width + j) * args.x.pitch, count);
      weights[k] = fetch<Aligned>(
          first_tap + (i * down.tap_step * args.weight.width + j * across.tap_step) * args.weight.pitch, count);
      if (++j == across.count) j = 0, ++i;
    }
    KINET_UNROLL
    for (int k = 0; k < batch; ++k) {
      const Vec8 value = values[k].widen(Aligned ? Type : corner.type);
      const Vec8 weight = weights[k].widen(DType::float32);
      sum = Vec8::from([&](int e) { return sum[e] + weight[e] * value[e]; });
    }
  }
  return sum;
}

bool has_whole_vec8s(const ChannelConv& args) {
  return is_vec8_aligned(args.x) && args.x.channels % vec8_size == 0 && is_aligned(args.weight.data) &&
         args.weight.pitch % 4 == 0;
}

int64_t bytes_beside_input(const ChannelConv& args) {
  return bytes_of(args.weight, args.out) + args.epilogue.bytes(args.out.channels);
}

__device__ void convolve_vec8(const ChannelConv& args, bool aligned, Places::Place at, int64_t pixel, int c) {
  const Window& window = args.window;
  const Reach down(at.y, window.height, window.stride, window.pad_y, args.transposed, args.x.height);
  const Reach across(at.x, window.width, window.stride, window.pad_x, args.transposed, args.x.width);
  const RawVec8 residual = fetch(args.epilogue.residual, pixel, c);
  const Vec8 sum = !aligned                         ? sum_taps<DType::float32, false>(args, at.n, down, across, c)
                   : args.x.type == DType::float16  ? sum_taps<DType::float16, true>(args, at.n, down, across, c)
                   : args.x.type == DType::bfloat16 ? sum_taps<DType::bfloat16, true>(args, at.n, down, across, c)
                                                    : sum_taps<DType::float32, true>(args, at.n, down, across, c);
  finish_vec8(sum, residual, args.epilogue, args.out, pixel, c);
}

__global__ void __launch_bounds__(block_size, resident_blocks)
    depthwise_kernel(ChannelConv args, Vec8Grid vec8s, bool aligned) {
  vec8s.for_each([&](int64_t pixel, int c) { convolve_vec8(args, aligned, vec8s.place(pixel), pixel, c); });
}

void convolve_channels(CudaStream& stream, const ChannelConv& args) {
  const Vec8Grid vec8s(args.out);
  launch(stream, {"depthwise", args.x.bytes() + bytes_beside_input(args)}, depthwise_kernel, vec8s.grid(), args, vec8s,
         has_whole_vec8s(args));
}

ChannelConv keeping_size(const Depthwise& args) {
  const Window window{args.weight.height, args.weight.width, 1, args.weight.height / 2, args.weight.width / 2};
  const Nonlinearity activation{args.gelu ? ActivationKind::gelu : ActivationKind::none};
  return {args.x, args.weight, window, args.flipped, {args.bias, args.residual, activation, args.before}, args.out};
}

/// One axis of a weight's gradient.
struct TapAxis {
  int taps, padding;
  int inputs, outputs;          ///< The lengths of the two maps.
  int input_step, output_step;  ///< In pixels.
  int64_t weight_step;
};

constexpr int sliding_taps = 3;

/// A thread walks a run of pixels `along` the window's longer axis. It has three taps that lie a stride apart, and
/// their inputs slide through its registers, so it loads each pixel once for all three.
struct TapGradients {
  DepthwiseWeightGradient operands;
  TapAxis along, across;
  int groups, layers;  ///< A layer has one tap across, and one group of taps along.
  int run_length;
  int64_t runs;
  Places run_place;  ///< Gives the image, the place across, and the run.
  Places place;
  ChannelConv data;
  bool aligned;
  int64_t channel_step;
};

__device__ void add_tap_gradients(const TapGradients& all, int layer, int c) {
  const DepthwiseWeightGradient& args = all.operands;
  const int channels = args.output.channels;
  const int tap_across = layer / all.groups;
  const int first_tap =
      layer % all.groups % args.stride + layer % all.groups / args.stride * args.stride * sliding_taps;
  Vec8 sums[sliding_taps] = {};
  Vec8 bias{};
  for (const int64_t run : grid_stride_y(c < channels ? all.runs : 0)) {
    const auto [n, line, part] = all.run_place(run);
    const int source = line * args.stride + tap_across - all.across.padding;
    const bool exists = source >= 0 && source < all.across.inputs;
    if (!exists && layer > 0) continue;
    const int64_t inputs = n * args.input.per_image() + int64_t{source} * all.across.input_step;
    const int64_t outputs = n * args.output.per_image() + int64_t{line} * all.across.output_step;
    const int begin = part * all.run_length;
    Vec8 window[sliding_taps] = {};
    KINET_NO_UNROLL
    for (int at = begin + 1 - sliding_taps; at < lesser(begin + all.run_length, all.along.outputs); ++at) {
      const int from = (at + sliding_taps - 1) * args.stride + first_tap - all.along.padding;
      const RawVec8 input = exists && from >= 0 && from < all.along.inputs
                                ? fetch(args.input, inputs + int64_t{from} * all.along.input_step, c)
                                : RawVec8{};
      const Vec8 output = at >= begin ? load(args.output, outputs + int64_t{at} * all.along.output_step, c) : Vec8{};
      KINET_UNROLL
      for (int k = 0; k < sliding_taps; ++k) {
        window[k] = k + 1 < sliding_taps ? window[k + 1] : input.widen(args.input.type);
        sums[k] = Vec8::from([&](int i) { return sums[k][i] + output[i] * window[k][i]; });
      }
      bias = bias + output;
    }
  }
  KINET_UNROLL
  for (int k = 0; k < sliding_taps; ++k) {
    const int tap = first_tap + k * args.stride;
    if (tap >= all.along.taps) continue;
    float* to = args.d_weight.data + tap * all.along.weight_step + tap_across * all.across.weight_step;
    finish_columns(sums[k], c, channels,
                   [&](int channel, float total) { atomicAdd(to + channel * all.channel_step, total); });
  }
  if (layer == 0 && args.d_bias != nullptr)
    finish_columns(bias, c, channels, [&](int channel, float total) { atomicAdd(args.d_bias + channel, total); });
}

// The layers of the grid also share out the pixels of the data gradient.
__global__ void __launch_bounds__(block_size, resident_blocks)
    depthwise_gradient_kernel(KINET_IN_PLACE TapGradients all) {
  for_columns(all.data.out.channels, [&](int c) {
    const int64_t layer = int64_t{gridDim.y} * blockDim.y;
    const int64_t first = blockIdx.z * layer + blockIdx.y * blockDim.y + threadIdx.y;
    for (const int64_t pixel :
         StridedRange(first, layer * gridDim.z, c < all.data.out.channels ? all.data.out.count() : 0))
      convolve_vec8(all.data, all.aligned, all.place(pixel), pixel, c);
  });
  for (auto layer = static_cast<int>(blockIdx.z); layer < all.layers; layer += static_cast<int>(gridDim.z))
    for_columns(all.operands.output.channels, [&](int c) { add_tap_gradients(all, layer, c); });
}

}  // namespace

void run(CudaStream& stream, const Depthwise& args) { convolve_channels(stream, keeping_size(args)); }

void run(CudaStream& stream, const DepthwiseTransposed& args) {
  const Window window{args.weight.height, args.weight.width, args.stride, args.padding, args.padding};
  convolve_channels(stream, {args.x, args.weight, window, true, {.residual = args.residual}, args.out});
}

void run(CudaStream& stream, const DepthwiseStrided& args) {
  const Window window{args.weight.height, args.weight.width, args.stride, args.padding, args.padding};
  const Epilogue adding{.residual = args.d_x.fresh ? Activations<const float>() : args.d_x.readable()};
  convolve_channels(stream, {args.d_out, args.weight, window, false, adding, args.d_x});
}

void run(CudaStream& stream, const DepthwiseWeightGradient& args) {
  const auto& [data, shape, strides, type] = args.d_weight;
  const Activations<const float>& input = args.input;
  const Activations<const float>& output = args.output;
  TapAxis along{static_cast<int>(shape[2]), args.pad_x, input.width, output.width, 1, 1, strides[2]};
  TapAxis across{
      static_cast<int>(shape[1]), args.pad_y, input.height, output.height, input.width, output.width, strides[1]};
  if (across.taps > along.taps) std::swap(along, across);
  const int groups = args.stride * ceil_div(along.taps, args.stride * sliding_taps);
  // Longer runs load less, but a small map must still fill the card.
  const int64_t vec8s = output.count() * vec8s_in(output.channels) * groups * across.taps;
  const auto run_length =
      static_cast<int>(std::clamp<int64_t>(vec8s / (int64_t{2} * block_size * stream.gpu().multiprocessors), 4, 16));
  const int parts = ceil_div(along.outputs, run_length);
  const ChannelConv also = keeping_size(args.also);
  const TapGradients all{args,
                         along,
                         across,
                         groups,
                         groups * across.taps,
                         run_length,
                         int64_t{output.batch} * across.outputs * parts,
                         Places(across.outputs, parts),
                         Places(output),
                         also,
                         has_whole_vec8s(also),
                         strides[3]};
  Grid grid = Grid::over(vec8s_in(output.channels), all.runs);
  grid.blocks.y = lesser<unsigned>(grid.blocks.y, ceil_div(8 * stream.gpu().multiprocessors, all.layers));
  grid.blocks.z = Grid::capped(all.layers);
  launch(stream, {"depthwise_gradient", bytes_of(input, output) + 2 * args.d_weight.bytes() + bytes_beside_input(also)},
         depthwise_gradient_kernel, grid, all);
}

}  // namespace kinet::kernels
