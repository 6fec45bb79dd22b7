#include <kinet/kernels/cuda/half.h>
#include <kinet/kernels/elementwise.h>

#include <kinet/kernels/cuda/pack.cuh>

namespace kinet::kernels {
namespace {

// If `wide`, each thread takes four adjacent elements of every view.
template <class Element>
__global__ void __launch_bounds__(block_size, resident_blocks)
    map_kernel(Element element, Walk<4> walk, float* out, bool accumulate, bool wide) {
  using Floats = Pack<float, 4>;
  for (const int64_t i : grid_stride_x(wide ? walk.count / 4 : walk.count)) {
    const auto at = walk.at(wide ? 4 * i : i);
    const auto fetch = [&](const float* data, int view) {
      return data == nullptr ? Floats() : wide ? Floats::load(data + at.of[view]) : Floats{{data[at.of[view]]}};
    };
    const Floats a = fetch(element.a, 1);
    const Floats b = fetch(element.b, 2);
    const Floats c = fetch(element.c, 3);
    Floats result = fetch(accumulate ? out : nullptr, 0);
    for (int j = 0; j < 4 && (wide || j == 0); ++j) {
      const float value = Element{a.of, b.of, c.of, element.p, element.q}.evaluate(j, j, j);
      result.of[j] = accumulate ? result.of[j] + value : value;
    }
    if (wide) result.store(out + at.of[0]);
    if (!wide) out[at.of[0]] = result.of[0];
  }
}

bool walks_in_fours(const Map& args, const Walk<4>& walk) {
  bool wide = walk.size[0] % 4 == 0 && in_fours(args.a.data) && in_fours(args.b.data) && in_fours(args.c.data) &&
              in_fours(args.out.data);
  for (int axis = 0; axis < walk.rank; ++axis) {
    for (const int64_t stride : walk.stride[axis]) wide = wide && (axis == 0 ? stride == 1 : stride % 4 == 0);
  }
  return wide;
}

__global__ void __launch_bounds__(block_size, resident_blocks) to_half_kernel(ToHalf args, bool wide) {
  for (const int64_t pixel : grid_stride_y(args.out.count())) {
    for (const int64_t group : grid_stride_x(args.out.channels / 4)) {
      const int64_t left = pixel < args.x.count() ? args.x.channels - 4 * group : 0;
      auto values = wide && left > 0 ? Pack<float, 4>::load(args.x.at(pixel) + 4 * group) : Pack<float, 4>();
      Pack<uint16_t, 4> halves;
      for (int i = 0; i < 4; ++i) {
        if (!wide && i < left) values.of[i] = args.x(pixel, 4 * group + i);
        halves.of[i] =
            args.type == DType::float16 ? detail::to_float16(values.of[i]) : detail::to_bfloat16(values.of[i]);
      }
      halves.store(args.out.at(pixel) + 4 * group);
    }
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
  const bool wide = walks_in_fours(args, walk);
  with_formula(args, [&](auto element) {
    launch(stream, "map", map_kernel<decltype(element)>, Grid::over(walk.count / (wide ? 4 : 1)), element, walk,
           args.out.data, args.accumulate, wide);
  });
}

void run(CudaStream& stream, const ToHalf& args) {
  launch(stream, "to_half", to_half_kernel, Grid::over(args.out.channels / 4, args.out.count(), 4), args,
         in_fours(args.x));
}

void run(CudaStream& stream, const Convert& args) {
  const Walk<2> walk = args.walk();
  launch(stream, "convert", convert_kernel, Grid::over(walk.count), args.from.data, args.from_type, args.to.data,
         args.to_type, walk);
}

}  // namespace kinet::kernels
