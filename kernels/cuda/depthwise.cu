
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

struct TapGradients {
  DepthwiseWeightGradient operands;
  Places place;
  Window window;
  ChannelConv data;
  bool aligned;
  int64_t row_step, column_step, channel_step;  ///< Of the weight's gradient.
};

// Each layer of the grid has a tap, and one more the bias. The layers also share out the pixels of the data gradient.
__global__ void __launch_bounds__(block_size, resident_blocks) depthwise_gradient_kernel(TapGradients all) {
  const DepthwiseWeightGradient& args = all.operands;
  const Window& window = all.window;
  const int channels = args.output.channels;
  const int taps = window.height * window.width;
  for_columns(all.data.out.channels, [&](int c) {
    const int64_t layer = int64_t{gridDim.y} * blockDim.y;
    const int64_t first = blockIdx.z * layer + blockIdx.y * blockDim.y + threadIdx.y;
    for (const int64_t pixel : StridedRange(first, layer * gridDim.z, c < channels ? all.data.out.count() : 0))
      convolve_vec8(all.data, all.aligned, all.place(pixel), pixel, c);
  });
  for (auto tap = static_cast<int>(blockIdx.z); tap < taps + int{args.d_bias != nullptr}; tap += gridDim.z) {
    const bool bias = tap == taps;
    for_columns(channels, [&](int c) {
      Vec8 sum{};
      for (const int64_t pixel : grid_stride_y(c < channels ? args.output.count() : 0)) {
        const auto at = all.place(pixel);
        const int y = at.y * window.stride + tap / window.width - window.pad_y;
        const int x = at.x * window.stride + tap % window.width - window.pad_x;
        if (!bias && (y < 0 || y >= args.input.height || x < 0 || x >= args.input.width)) continue;
        const RawVec8 raw =
            bias ? RawVec8{} : fetch(args.input, (int64_t{at.n} * args.input.height + y) * args.input.width + x, c);
        const Vec8 output = load(args.output, pixel, c);
        const Vec8 input = raw.widen(args.input.type);
        sum = Vec8::from([&](int i) { return sum[i] + output[i] * (bias ? 1 : input[i]); });
      }
      finish_columns(sum, c, channels, [&](int channel, float total) {
        const int64_t entry =
            tap / window.width * all.row_step + tap % window.width * all.column_step + channel * all.channel_step;
        atomicAdd(bias ? args.d_bias + channel : args.d_weight.data + entry, total);
      });
    });
  }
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
  const Window window{static_cast<int>(shape[1]), static_cast<int>(shape[2]), args.stride, args.pad_y, args.pad_x};
  const int taps = window.height * window.width;
  Grid grid = column_grid(args.output.channels, args.output.count(), ceil_div(1024, taps));
  grid.blocks.z = Grid::capped(taps + int{args.d_bias != nullptr});
  const ChannelConv also = keeping_size(args.also);
  launch(
      stream,
      {"depthwise_gradient", bytes_of(args.input, args.output) + 2 * args.d_weight.bytes() + bytes_beside_input(also)},
      depthwise_gradient_kernel, grid,
      TapGradients{args, Places(args.output), window, also, has_whole_vec8s(also), strides[1], strides[2], strides[3]});
}

}  // namespace kinet::kernels
