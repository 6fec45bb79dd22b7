#include <kinet/kernels/cpu/dispatch.h>
#include <kinet/kernels/elementwise.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kinet/kernels/cpu/elementwise.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

// Only these two loops are compiled for each formula.
template <class Element>
void map_run(const Map& args, const int64_t* step, const Walk<4>::Offsets& first, int64_t length) {
  const Element element{args.a.data, args.b.data, args.c.data, args.p, args.q};
  const bool accumulate = args.accumulate;
  float* to = args.out.data + first.of[0];
  if (step[0] != 1 || step[1] != 1 || step[2] != 1 || step[3] != 1) {
    for (int64_t i = 0; i < length; ++i, to += step[0]) {
      const float value =
          element.evaluate(first.of[1] + i * step[1], first.of[2] + i * step[2], first.of[3] + i * step[3]);
      *to = accumulate ? *to + value : value;
    }
    return;
  }
  KINET_SIMD()
  for (int64_t i = 0; i < length; ++i) {
    const float value = element.evaluate(first.of[1] + i, first.of[2] + i, first.of[3] + i);
    to[i] = accumulate ? to[i] + value : value;
  }
}

void map(CpuStream& stream, const Map& args) {
  const Walk<4> walk = args.walk();
  void (*run)(const Map&, const int64_t*, const Walk<4>::Offsets&, int64_t) = nullptr;
  with_formula(args, [&]<class Element>(const Element&) { run = map_run<Element>; });
  stream.for_ranges(walk.count, 2 * grain_for(1), [&](int64_t begin, int64_t end) {
    walk.for_runs(begin, end,
                  [&](Walk<4>::Offsets first, int64_t length) { run(args, walk.stride[0], first, length); });
  });
}

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kinet::kernels {

KINET_DISPATCH(Map, map)

void run(CpuStream& stream, const Convert& args) {
  const Walk<2> walk = args.walk();
  stream.for_ranges(walk.count, grain_for(1), [&](int64_t begin, int64_t end) {
    walk.for_runs(begin, end, [&](Walk<2>::Offsets first, int64_t length) {
      for (int64_t i = 0; i < length; ++i) {
        convert_element(args.from.data, args.from_type, first.of[0] + i * walk.stride[0][0], args.to.data, args.to_type,
                        first.of[1] + i * walk.stride[0][1]);
      }
    });
  });
}

}  // namespace kinet::kernels
#endif
