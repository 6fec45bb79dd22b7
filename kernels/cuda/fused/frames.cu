#include <kinet/kernels/fused/frames.h>
#include <kinet/kernels/maths/maths.h>

#include <kinet/kernels/cuda/sum.cuh>
#include <kinet/kernels/cuda/vec8.cuh>

namespace kinet::kernels {
namespace {

struct PairSeries {
  static constexpr int terms_each = 8;

  MeanOfPairs args;
  Places place;
  float scale;

  __device__ float term(int64_t pair, int64_t i) const {
    const auto at = place(i);
    const float* pixel = args.frames.at(at.n * args.frames.first.batch + static_cast<int>(pair), at.y, at.x);
    return pixel[0] + pixel[1] + pixel[2];
  }
  __device__ void finish(int64_t pair, float sum) const { args.out[pair] = sum * scale; }
};

__global__ void __launch_bounds__(block_size, streaming_blocks) read_frames_kernel(ReadFrames args, Places place) {
  const PaddedFrames& frames = args.frames;
  const bool resizes = args.resizes();
  for (const int64_t pixel : grid_stride_x(args.out.count())) {
    const auto at = place(pixel);
    const auto around = args.around(at.n, at.y, at.x);
    const float mean = args.mean_of(at.n);
    Vec8 values{};
    KINET_UNROLL
    for (int c = 0; c < 3; ++c) {
      const int from = args.reversed ? 2 - c : c;
      const float value = resizes ? around.value(from) : frames.at(at.n, at.y, at.x)[from];
      values.of[c] = args.scaled(value, c) - mean;
      if (args.exact) args.exact(pixel, c) = values[c];
    }
    store(values, elements(args.out).at(pixel), 3);
  }
}

/// What both directions know of one pixel.
struct BlendedPixel {
  float4 flow;
  float mask;
  float added[3];
  Corners<const float*> from_first, from_last;

  __device__ static Corners<const float*> source(const Pixels<const float>& frames, int n, Places::Place at, float x,
                                                 float y) {
    return corners_of(frames, n, Between(static_cast<float>(at.y) + y, frames.height),
                      Between(static_cast<float>(at.x) + x, frames.width));
  }

  __device__ BlendedPixel(const FrameBlend& blend, int64_t pixel, Places::Place at)
      : flow(*reinterpret_cast<const float4*>(blend.flow.at(pixel))),
        mask(blend.mask(pixel, 0)),
        from_first(source(blend.frames, at.n, at, flow.x, flow.y)),
        from_last(source(blend.frames, at.n + blend.flow.batch, at, flow.z, flow.w)) {
    KINET_UNROLL
    for (int c = 0; c < 3; ++c) added[c] = blend.means[at.n] + blend.residual(pixel, c);
  }

  /// Before it is clamped.
  __device__ float value(int c) const {
    return mask * from_first.value(c) + (1 - mask) * from_last.value(c) + added[c];
  }
};

__global__ void __launch_bounds__(block_size, streaming_blocks) blend_frames_kernel(BlendFrames args, Places place) {
  for (const int64_t pixel : grid_stride_x(args.out.count())) {
    const BlendedPixel blended(args.blend, pixel, place(pixel));
    const float values[] = {blended.value(0), blended.value(1), blended.value(2)};
    KINET_UNROLL
    for (int c = 0; c < 3; ++c) args.out(pixel, c) = lesser(greater(values[c], 0.0F), 1.0F);
  }
}

__global__ void __launch_bounds__(block_size, resident_blocks)
    blend_frames_backward_kernel(BlendFramesBackward args, Places place) {
  for (const int64_t pixel : grid_stride_x(args.d_out.count())) {
    const BlendedPixel blended(args.blend, pixel, place(pixel));
    Vec8 d_flow{};
    Vec8 d_mask{};
    Vec8 d_residual{};
    KINET_UNROLL
    for (int c = 0; c < 3; ++c) {
      const float value = blended.value(c);
      const float gradient = d_residual.of[c] = value >= 0 && value <= 1 ? args.d_out(pixel, c) : 0;
      d_mask.of[0] += gradient * (blended.from_first.value(c) - blended.from_last.value(c));
      const auto pull = [&](const Corners<const float*>& from, float weight, int first) {
        d_flow.of[first] += from.x.inside ? weight * from.slope_x(c) : 0;
        d_flow.of[first + 1] += from.y.inside ? weight * from.slope_y(c) : 0;
      };
      pull(blended.from_first, gradient * blended.mask, 0);
      pull(blended.from_last, gradient * (1 - blended.mask), 2);
    }
    if (args.d_flow) add(d_flow, args.d_flow, pixel, 0);
    if (args.d_mask) add(d_mask, args.d_mask, pixel, 0);
    if (args.d_residual) add(d_residual, args.d_residual, pixel, 0);
  }
}

int64_t bytes_read(const FrameBlend& blend) { return bytes_of(blend.frames, blend.flow, blend.mask, blend.residual); }

}  // namespace

void run(CudaStream& stream, const MeanOfPairs& args) {
  const PaddedFrames& frames = args.frames;
  const int64_t pixels = int64_t{2} * frames.height * frames.width;
  sum_series(stream, {"mean_of_pairs", bytes_of(frames.first, frames.last)},
             PairSeries{args, Places(frames.height, frames.width), 1 / static_cast<float>(3 * pixels)},
             frames.first.batch, pixels);
}

void run(CudaStream& stream, const ReadFrames& args) {
  launch(stream, {"read_frames", bytes_of(args.frames.first, args.frames.last, args.exact, args.out)},
         read_frames_kernel, Grid::over(args.out.count()), args, Places(args.out));
}

void run(CudaStream& stream, const BlendFrames& args) {
  launch(stream, {"blend_frames", bytes_read(args.blend) + args.out.bytes()}, blend_frames_kernel,
         Grid::over(args.out.count()), args, Places(args.out));
}

void run(CudaStream& stream, const BlendFramesBackward& args) {
  const int64_t written = args.d_flow.bytes_to_add() + args.d_mask.bytes_to_add() + args.d_residual.bytes_to_add();
  launch(stream, {"blend_frames_backward", bytes_read(args.blend) + args.d_out.bytes() + written},
         blend_frames_backward_kernel, Grid::over(args.d_out.count()), args, Places(args.d_out));
}

}  // namespace kinet::kernels
