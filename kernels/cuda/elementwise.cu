#include <kinet/kernels/elementwise.h>

#include <kinet/core/cuda/launch.cuh>

namespace kinet::kernels {
namespace {

template <class Element>
__global__ void __launch_bounds__(block_size, resident_blocks)
    map_kernel(Element element, Walk<4> walk, float* out, bool accumulate) {
  for (const int64_t i : grid_stride_x(walk.count)) {
    const auto at = walk.at(i);
    const float value = element.evaluate(at.of[1], at.of[2], at.of[3]);
    out[at.of[0]] = accumulate ? out[at.of[0]] + value : value;
  }
}

__global__ void __launch_bounds__(block_size, resident_blocks)
    convert_kernel(const void* from, DType from_type, void* to, DType to_type, Walk<2> walk) {
  for (const int64_t i : grid_stride_x(walk.count)) {
    const auto at = walk.at(i);
    convert_element(from, from_type, at.of[0], to, to_type, at.of[1]);
  }
}

}  // namespace

void run(CudaStream& stream, const Map& args) {
  const Walk<4> walk = args.walk();
  with_formula(args, [&](auto element) {
    launch(stream, "map", map_kernel<decltype(element)>, Grid::over(walk.count), element, walk, args.out.data,
           args.accumulate);
  });
}

void run(CudaStream& stream, const Convert& args) {
  const Walk<2> walk = args.walk();
  launch(stream, "convert", convert_kernel, Grid::over(walk.count), args.from.data, args.from_type, args.to.data,
         args.to_type, walk);
}

}  // namespace kinet::kernels
