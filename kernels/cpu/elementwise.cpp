#include <kinet/kernels/cpu/support/dispatch.h>
#include <kinet/kernels/elementwise.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kinet/kernels/cpu/elementwise.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <kinet/kernels/cpu/support/gelu-inl.h>
#include <algorithm>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

// With `Accumulate` and the element known to the loop, the compiler vectorises even the long formulas.
template <bool Accumulate, class Element>
void map_range(const Element element, const Walk<4>& walk, float* out, int64_t begin, int64_t end) {
  const int64_t* step = walk.stride[0];
  const bool adjacent = step[0] == 1 && step[1] == 1 && step[2] == 1 && step[3] == 1;
  const bool repeats =
      Element::often_repeats_b && step[0] == 1 && step[1] == 1 && step[2] == 0 && step[3] == 1;  // b does.
  walk.for_runs(begin, end, [&](Walk<4>::Offsets first, int64_t length) HWY_ATTR {
    float* to = out + first.of[0];
    if (adjacent && Element::formula == Formula::gelu && !Accumulate)
      return write_gelu(element.a + first.of[1], length, to);
    if (adjacent && Element::formula == Formula::gelu_gradient)
      return write_gelu_gradient(element.b + first.of[2], element.a + first.of[1], length, to, Accumulate);
    if (adjacent) {
      KINET_SIMD()
      for (int64_t i = 0; i < length; ++i) {
        const float value = element.evaluate(first.of[1] + i, first.of[2] + i, first.of[3] + i);
        to[i] = Accumulate ? to[i] + value : value;
      }
      return;
    }
    if (repeats) {
      KINET_SIMD()
      for (int64_t i = 0; i < length; ++i) {
        const float value = element.evaluate(first.of[1] + i, first.of[2], first.of[3] + i);
        to[i] = Accumulate ? to[i] + value : value;
      }
      return;
    }
    for (int64_t i = 0; i < length; ++i, to += step[0]) {
      const float value =
          element.evaluate(first.of[1] + i * step[1], first.of[2] + i * step[2], first.of[3] + i * step[3]);
      *to = Accumulate ? *to + value : value;
    }
  });
}

void map(CpuStream& stream, const Map& args) {
  const Walk<4> walk = args.walk();
  stream.for_ranges(walk.count, 2 * grain_for(1), [&](int64_t begin, int64_t end) {
    with_formula(args.formula, args.a.data, args.b.data, args.c.data, args.p, args.q, [&](const auto& element) {
      args.accumulate ? map_range<true>(element, walk, args.out.data, begin, end)
                      : map_range<false>(element, walk, args.out.data, begin, end);
    });
  });
}

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kinet::kernels {

KINET_DISPATCH(Map, map)

void run(CpuStream& stream, const JoinChannels& args) {
  stream.for_ranges(args.out.count(), grain_for(args.out.channels), [&](int64_t begin, int64_t end) {
    for (int64_t pixel = begin; pixel < end; ++pixel) {
      float* to = args.out.at(pixel);
      for (const auto& part : args.parts) to = part ? std::copy_n(part.at(pixel), part.channels, to) : to;
    }
  });
}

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
