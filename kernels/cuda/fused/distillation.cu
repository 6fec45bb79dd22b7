#include <kinet/kernels/fused/losses.h>
#include <kinet/kernels/losses.h>
#include <kinet/kernels/resize.h>

#include <kinet/kernels/cuda/sum.cuh>
#include <kinet/kernels/cuda/vec8.cuh>

namespace kinet::kernels {
namespace {

/// A term is a pixel of the label.
struct EnlargedFlow {
  static constexpr int terms_each = 1;

  CoarseDistillation args;
  ResizeAxis axis;
  float scale;
  Places place;

  /// Calls `visit(channel, parts)`.
  template <class Visit>
  __device__ void for_channels(int64_t pixel, const Visit& visit) const {
    const auto at = place(pixel);
    const auto around =
        corners_of(args.coarse, at.n, axis.source(at.y, args.coarse.height), axis.source(at.x, args.coarse.width));
    const float weight = args.sample_weights != nullptr ? args.sample_weights[at.n] : 1;
    const auto error = [&](int c) { return args.finest(pixel, c) - args.label(pixel, c); };
    KINET_UNROLL
    for (int c = 0; c < 4; ++c) {
      const float gap = static_cast<float>(args.factor) * around.value(c) - args.label(pixel, c);
      visit(c, Distillation::parts_of(weight, error(c / 2 * 2), error(c / 2 * 2 + 1), gap));
    }
  }

  __device__ float term(int64_t /*output*/, int64_t pixel) const {
    float sum = 0;
    for_channels(pixel, [&](int /*c*/, const Distillation::Parts& parts) { sum += parts.value(); });
    return sum;
  }
  __device__ void finish(int64_t /*output*/, float sum) const { *args.out = sum * scale; }
};

// As in a resize's gradient, the threads of a row of the block share the readers of a coarse pixel.
__global__ void __launch_bounds__(block_size, resident_blocks)
    coarse_distillation_backward_kernel(EnlargedFlow flow, ResizeBackward resize, Places place) {
  const float factor = *flow.args.d_out * flow.scale;
  const int64_t count = resize.d_x.count();
  for (const int64_t pixel : grid_stride_y(round_up<int64_t>(count, blockDim.y))) {
    const auto at = place(pixel);
    Vec8 sum{};
    const auto visit = [&](int64_t reader, float weight) {
      flow.for_channels(reader,
                        [&](int c, const Distillation::Parts& parts) { sum.of[c] += factor * weight * parts.slope(); });
    };
    if (pixel < count)
      resize.for_readers(at.n, at.y, at.x, visit, static_cast<int>(threadIdx.x), static_cast<int>(blockDim.x));
    for (unsigned bit = blockDim.x / 2; bit > 0; bit /= 2) {
      KINET_UNROLL
      for (int c = 0; c < 4; ++c) sum.of[c] += __shfl_xor_sync(0xFFFFFFFFU, sum[c], bit);
    }
    if (pixel < count && threadIdx.x == 0) add(sum, resize.d_x, pixel, 0);
  }
}

}  // namespace

void run(CudaStream& stream, const CoarseDistillation& args) {
  const auto factor = static_cast<float>(args.factor);
  const EnlargedFlow flow{args, {1 / factor, 0.5F}, 1 / static_cast<float>(4 * args.label.count()), Places(args.label)};
  const int64_t bytes = bytes_of(args.coarse, args.label, args.finest);
  if (args.out != nullptr) return sum_series(stream, {"coarse_distillation", bytes}, flow, 1, args.label.count());
  launch(stream, {"coarse_distillation_backward", bytes + args.d_coarse.bytes_to_add()},
         coarse_distillation_backward_kernel, Grid::over(lesser(2 * args.factor, warp_size), args.coarse.count()), flow,
         ResizeBackward{{args.label}, flow.axis, flow.axis, factor, args.d_coarse}, Places(args.coarse));
}

}  // namespace kinet::kernels
