#include <kinet/kernels/resample.h>
#include <kinet/kernels/resize.h>

#include <kinet/kernels/cuda/bilinear.cuh>
#include <kinet/kernels/cuda/rows.cuh>

namespace kinet::kernels {
namespace {

__global__ void __launch_bounds__(block_size, streaming_blocks) resize_kernel(Resize args, Vec8Grid vec8s) {
  vec8s.for_each([&](int64_t pixel, int c) {
    const auto at = vec8s.place(pixel);
    const Vec8 values = mix_corners(args.source(elements(args.x), at.n, at.y, at.x), c, args.x.channels);
    store(Vec8::from([&](int i) { return args.gain * values[i]; }) + load(args.residual, pixel, c), args.out, pixel, c);
  });
}

// With a large factor, a pixel has hundreds of readers. The threads of a row of the block then share them.
__global__ void __launch_bounds__(block_size, resident_blocks)
    resize_backward_kernel(ResizeBackward args, Divisor vec8s, Places place, int64_t count) {
  for (int64_t pixel : grid_stride_y(round_up<int64_t>(count, blockDim.y))) {
    const bool idle = pixel >= count;
    const int c = vec8_size * static_cast<int>(vec8s.split(pixel));
    const auto at = place(pixel);
    Vec8 sum{};
    const auto visit = [&](int64_t reader, float weight) {
      const Vec8 d_out = load(args.d_out, reader, c);
      sum = Vec8::from([&](int i) { return sum[i] + weight * d_out[i]; });
    };
    if (!idle) args.for_readers(at.n, at.y, at.x, visit, static_cast<int>(threadIdx.x), static_cast<int>(blockDim.x));
    for (unsigned bit = blockDim.x / 2; bit > 0; bit /= 2)
      sum = Vec8::from([&](int i) { return sum[i] + __shfl_xor_sync(0xFFFFFFFFU, sum[i], bit); });
    if (!idle && threadIdx.x == 0) add(sum, args.d_x, pixel, c);
  }
}

}  // namespace

void run(CudaStream& stream, const Resize& args) {
  const Vec8Grid vec8s(args.out);
  const int64_t read = lesser(args.x.bytes(), 4 * args.out.count() * args.x.channels * size_of(args.x.type));
  launch(stream, {"resize", read + bytes_of(args.residual, args.out)}, resize_kernel, vec8s.grid(), args, vec8s);
}

void run(CudaStream& stream, const ResizeBackward& args) {
  const int vec8s = vec8s_in(args.d_x.channels);
  const int64_t count = args.d_x.count() * vec8s;
  const int factor = args.d_out.width / args.d_x.width;
  launch(stream, {"resize_backward", args.d_out.bytes() + args.d_x.bytes_to_add()}, resize_backward_kernel,
         Grid::over(factor > 2 ? lesser(2 * factor, warp_size) : 1, count), args, Divisor(vec8s), Places(args.d_x),
         count);
}

KINET_RUN_ROWS(FilterBand, bytes_of(args.band))

void run(CudaStream& stream, const Resample& args) {
  const KernelCost cost("resample", bytes_of(args.band, args.x, args.out));
  args.out.channels <= 4 ? launch_rows<4>(stream, cost, args) : launch_rows(stream, cost, args);
}

}  // namespace kinet::kernels
