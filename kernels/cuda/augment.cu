#include <kinet/kernels/augment.h>

#include <kinet/core/cuda/launch.cuh>

namespace kinet::kernels {
namespace {

// The rows of the grid are the samples, and its layers their parts.
__global__ void __launch_bounds__(block_size, resident_blocks) unpack_samples_kernel(UnpackSamples args) {
  for (const int64_t sample : grid_stride_y(args.count)) {
    const auto base = reinterpret_cast<uintptr_t>(args.samples + sample * args.sample_bytes);
    const Resampling& part =
        SampleSource::at<Resampling>(base, 0)[args.tensor * UnpackSamples::most_parts + blockIdx.z];
    for (const int64_t pixel : grid_stride_x(part.kind != Resampling::none ? part.pixels : 0)) {
      float* out = args.out + sample * args.values + pixel * part.pitch + part.first_channel;
      if (part.kind == Resampling::copy) {
        for (int c = 0; c < part.source.channels; ++c)
          out[c] = SampleSource::at<float>(base, part.source.address)[pixel * part.source.channels + c];
      } else {
        part.make(base, static_cast<int>(pixel) % part.width, static_cast<int>(pixel) / part.width, out);
      }
    }
  }
}

}  // namespace

void run(CudaStream& stream, const UnpackSamples& args) {
  // An image has up to four values for each pixel.
  const Grid grid{dim3(Grid::capped(ceil_div<int64_t>(args.values, int64_t{4} * block_size)), Grid::capped(args.count),
                       UnpackSamples::most_parts)};
  launch(stream, {"unpack_samples", 5 * args.values * args.count}, unpack_samples_kernel, grid, args);
}

}  // namespace kinet::kernels
