#pragma once

#include <kinet/kernels/maths/bilinear.h>

#include <kinet/kernels/cuda/vec8.cuh>

namespace kinet::kernels {

/// The same corners with the vec8 from channel c on in registers, as their channels 0 to 7.
__device__ inline Corners<Vec8> load_corners(const Corners<ElementPointer<const float>>& from, int c, int channels) {
  const RawVec8 raw[] = {fetch(from.top_left + c, channels - c), fetch(from.top_right + c, channels - c),
                         fetch(from.bottom_left + c, channels - c), fetch(from.bottom_right + c, channels - c)};
  const DType type = from.top_left.type;
  return {from.y, from.x, raw[0].widen(type), raw[1].widen(type), raw[2].widen(type), raw[3].widen(type)};
}

/// The vec8's values between the corners. It loads a row at a time, which takes half the registers.
__device__ inline Vec8 mix_corners(const Corners<ElementPointer<const float>>& from, int c, int channels) {
  const auto mix_row = [&](ElementPointer<const float> left, ElementPointer<const float> right) {
    const RawVec8 raw = fetch(right + c, channels - c);
    const Vec8 first = load(left + c, channels - c);
    const Vec8 second = raw.widen(right.type);
    return Vec8::from([&](int i) { return from.x.mix(first[i], second[i]); });
  };
  const Vec8 top = mix_row(from.top_left, from.top_right);
  const Vec8 bottom = mix_row(from.bottom_left, from.bottom_right);
  return Vec8::from([&](int i) { return from.y.mix(top[i], bottom[i]); });
}

}  // namespace kinet::kernels
