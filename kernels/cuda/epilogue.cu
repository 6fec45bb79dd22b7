#include <kinet/kernels/cuda/epilogue.cuh>

namespace kinet::kernels {
namespace {

__global__ void __launch_bounds__(block_size, streaming_blocks) epilogue_kernel(ApplyEpilogue args, Vec8Grid vec8s) {
  vec8s.for_each([&](int64_t pixel, int c) {
    const RawVec8 residual = fetch(args.epilogue.residual, pixel, c);
    finish_vec8(load(args.x, pixel, c), residual, args.epilogue, args.out, pixel, c);
  });
}

__global__ void __launch_bounds__(block_size, resident_blocks) epilogue_backward_kernel(EpilogueBackward args) {
  const int channels = args.d_out.channels;
  for_columns(channels, [&](int c) {
    Vec8 d_bias{};
    Vec8 d_slope{};
    for (const int64_t pixel : grid_stride_y(c < channels ? args.d_out.count() : 0)) {
      const RawVec8 saved = fetch(args.before, pixel, c);
      Vec8 gradient = load(args.d_out, pixel, c);
      const Vec8 before = saved.widen(args.before.type);
      d_slope = Vec8::from([&](int i) { return d_slope[i] + (before[i] > 0 ? 0 : gradient[i] * before[i]); });
      gradient = pass_back(gradient, before, args.activation, c, channels);
      d_bias = d_bias + gradient;
      if (args.d_before) store(gradient, args.d_before, pixel, c);
      if (args.d_residual) add(gradient, args.d_residual, pixel, c);
    }
    const auto add_up = [&](const Vec8& sums, float* to) {
      if (to != nullptr)
        finish_columns(sums, c, channels, [&](int channel, float sum) { atomicAdd(to + channel, sum); });
    };
    add_up(d_bias, args.d_bias);
    add_up(d_slope, args.d_slope);
  });
}

}  // namespace

void run(CudaStream& stream, const ApplyEpilogue& args) {
  const Vec8Grid vec8s(args.out);
  launch(stream, {"epilogue", bytes_of(args.x, args.out) + args.epilogue.bytes(args.out.channels)}, epilogue_kernel,
         vec8s.grid(), args, vec8s);
}

void run(CudaStream& stream, const EpilogueBackward& args) {
  launch(stream,
         {"epilogue_backward", bytes_of(args.d_out, args.before, args.d_before) + args.d_residual.bytes_to_add()},
         epilogue_backward_kernel, column_grid(args.d_out.channels, args.d_out.count()), args);
}

}  // namespace kinet::kernels
