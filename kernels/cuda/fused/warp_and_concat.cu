#include <kinet/kernels/fused/frames.h>
#include <kinet/kernels/warp.h>

#include <kinet/kernels/cuda/bilinear.cuh>
#include <kinet/kernels/cuda/vec8.cuh>

#include <climits>

namespace kinet::kernels {
namespace {

/// A thread takes a vec8 of one part. For that, the parts' channels are numbered as if each began at a whole vec8.
struct PartVectors {
  WarpAndConcat operands;
  int begins[WarpAndConcat::count];
};

__global__ void __launch_bounds__(block_size, streaming_blocks)
    warp_and_concat_kernel(KINET_IN_PLACE PartVectors args, Vec8Grid vec8s) {
  vec8s.for_each([&](int64_t pixel, int channel) {
    int index = 0;
    KINET_UNROLL
    for (int i = 1; i < WarpAndConcat::count; ++i) index += int{channel >= args.begins[i]};
    const WarpAndConcat::Part& part = args.operands.parts[index];
    const int c = channel - args.begins[index];
    const auto at = vec8s.place(pixel);
    const Vec8 values =
        part.flow ? mix_corners(warp_source(elements(part.x), part.flow, at.n, at.y, at.x), c, part.x.channels)
                  : load(part.x, pixel, c);
    store(values, elements(args.operands.out).at(pixel) + (part.first_channel + c), part.x.channels - c);
  });
}

}  // namespace

void run(CudaStream& stream, const WarpAndConcat& args) {
  PartVectors numbered{args};
  Pixels<float> spaced = args.out;
  spaced.channels = 0;
  KernelCost cost("warp_and_concat");
  for (int i = 0; i < WarpAndConcat::count; ++i) {
    const WarpAndConcat::Part& part = args.parts[i];
    numbered.begins[i] = spaced.channels;
    spaced.channels += round_up(part.x.channels, vec8_size);
    cost.bytes += bytes_of(part.x, part.flow) + args.out.count() * part.x.channels * size_of(args.out.type);
  }
  const Vec8Grid vec8s(spaced);
  launch(stream, cost, warp_and_concat_kernel, vec8s.grid(), numbered, vec8s);
}

}  // namespace kinet::kernels
