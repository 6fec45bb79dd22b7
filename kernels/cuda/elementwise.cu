#include <kinet/core/base/error.h>
#include <kinet/kernels/elementwise.h>

#include <kinet/kernels/cuda/vec8.cuh>

#include <algorithm>

namespace kinet::kernels {
namespace {

/// A `Map` as its threads see it. Each takes a vec8 of the innermost axis, or one element if that axis has gaps.
struct MapRuns {
  Formula formula;
  float p, q;
  bool accumulate;
  ElementPointer<float> out;
  ElementPointer<const float> inputs[3];
  Walk<4> walk;
  int run;
  int64_t count;
  Divisor sizes[max_rank];  ///< The innermost counts runs.

  explicit MapRuns(const Map& args)
      : formula(args.formula),
        p(args.p),
        q(args.q),
        accumulate(args.accumulate),
        out{args.out.data, args.out.type},
        inputs{{args.a.data, args.a.type}, {args.b.data, args.b.type}, {args.c.data, args.c.type}},
        walk(args.walk()),
        run(std::ranges::max(walk.stride[0]) <= 1 ? vec8_size : 1) {
    const int64_t runs = ceil_div<int64_t>(walk.size[0], run);
    count = walk.count == 0 ? 0 : walk.count / walk.size[0] * runs;
    for (int axis = 0; axis < walk.rank; ++axis) sizes[axis] = Divisor(axis == 0 ? runs : walk.size[axis]);
    if (walk.rank > 1 && static_cast<double>(count) * static_cast<double>(std::ranges::max(walk.size)) >= 0x1p64)
      fail(current_call_site(), ": a ", args.out.shape, " view with gaps is too large. Work on it in slices.");
  }
};

// Those that take a call or many registers have a kernel of their own.
KINET_HOST_DEVICE bool is_elaborate(Formula formula) { return formula >= Formula::inverse_root; }

template <bool Elaborate>
__global__ void __launch_bounds__(block_size, Elaborate ? resident_blocks : streaming_blocks) map_kernel(MapRuns args) {
  const Walk<4>& walk = args.walk;
  for (int64_t index : grid_stride_x(args.count)) {
    const int64_t first = args.run * (walk.rank == 1 ? index : args.sizes[0].split(index));
    int64_t at[4];
    KINET_UNROLL
    for (int v = 0; v < 4; ++v) at[v] = first * walk.stride[0][v];
    KINET_UNROLL
    for (int axis = 1; axis < max_rank; ++axis) {
      if (axis >= walk.rank) break;
      const int64_t step = axis == walk.rank - 1 ? index : args.sizes[axis].split(index);
      KINET_UNROLL
      for (int v = 0; v < 4; ++v) at[v] += step * walk.stride[axis][v];
    }
    const auto count = static_cast<int>(lesser<int64_t>(args.run, walk.size[0] - first));
    const auto repeats = [&](int input) { return walk.stride[0][input + 1] == 0; };
    RawVec8 raw[3] = {};
    KINET_UNROLL
    for (int v = 0; v < 3; ++v) {
      if (args.inputs[v].address != nullptr) raw[v] = fetch(args.inputs[v] + at[v + 1], repeats(v) ? 1 : count);
    }

    Vec8 in[3] = {};
    KINET_UNROLL
    for (int v = 0; v < 3; ++v) {
      if (args.inputs[v].address != nullptr) in[v] = raw[v].widen(args.inputs[v].type);
      if (repeats(v)) in[v] = Vec8::from([&](int /*i*/) { return in[v][0]; });
    }
    Vec8 result{};
    with_formula(args.formula, in[0].of, in[1].of, in[2].of, args.p, args.q, [&](const auto& element) {
      if (is_elaborate(element.formula) == Elaborate)
        result = Vec8::from([&](int i) { return element.evaluate(i, i, i); });
    });
    store(args.accumulate ? load(args.out + at[0], count) + result : result, args.out + at[0], count);
  }
}

// A thread makes a vec8 of the result, so that its stores are whole wherever the parts meet.
__global__ void __launch_bounds__(block_size, streaming_blocks) join_kernel(JoinChannels args, Vec8Grid vec8s) {
  vec8s.for_each([&](int64_t pixel, int c) {
    Vec8 values{};
    int within = c;
    KINET_UNROLL
    for (const Activations<const float>& part : args.parts) {
      if (within >= 0 && within < part.channels) values = load(part, pixel, within);
      if (within < 0 && within > -vec8_size) {
        values = Vec8::from([&](int i) {
          return within + i >= 0 && within + i < part.channels ? elements(part)(pixel, within + i) : values[i];
        });
      }
      within -= part.channels;
    }
    store(values, args.out, pixel, c);
  });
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
  const MapRuns runs(args);
  const char* name = args.formula == Formula::constant                   ? "fill"
                     : args.formula == Formula::copy && !args.accumulate ? "copy"
                                                                         : "map";

  launch(stream, {name, bytes_of(args.a, args.b, args.c) + (args.accumulate ? 2 : 1) * args.out.bytes()},
         is_elaborate(args.formula) ? map_kernel<true> : map_kernel<false>, Grid::over(runs.count), runs);
}

void run(CudaStream& stream, const JoinChannels& args) {
  int64_t bytes = args.out.bytes();
  for (const auto& part : args.parts) bytes += part.bytes();
  const Vec8Grid vec8s(args.out);
  launch(stream, {"join_channels", bytes}, join_kernel, vec8s.grid(), args, vec8s);
}

void run(CudaStream& stream, const Convert& args) {
  const Walk<2> walk = args.walk();
  launch(stream, {"convert", walk.count * (size_of(args.from_type) + size_of(args.to_type))}, convert_kernel,
         Grid::over(walk.count), args.from.data, args.from_type, args.to.data, args.to_type, walk);
}

}  // namespace kinet::kernels
