#pragma once

#include <kinet/core/base/dtype.h>
#include <kinet/kernels/maths/rows.h>

// Between an application's RGB or grey pixels and one float32 image.
namespace kinet::kernels {

/// Where the samples of one channel are.
template <class Byte>
struct Samples {
  Byte* data = nullptr;  ///< The top left one.
  int64_t stride = 0;    ///< In bytes. Negative if the rows run upwards.

  template <class Sample>
  KINET_HOST_DEVICE auto* row(int64_t y) const {
    return reinterpret_cast<std::conditional_t<std::is_const_v<Byte>, const Sample, Sample>*>(data + y * stride);
  }
};

struct HalfSample {
  uint16_t bits;

  HalfSample() = default;
  KINET_HOST_DEVICE explicit HalfSample(float value) : bits(detail::to_float16(value)) {}
  KINET_HOST_DEVICE explicit operator float() const { return detail::from_float16(bits); }
};

/// Red, green, blue and alpha, each of which may be absent.
template <class Byte>
struct Components {
  Samples<Byte> of[4];
  int step;  ///< In samples, from one pixel to the next.
  DType type;
  float white;
  bool grey;  ///< The first three are one.

  int64_t bytes(int64_t pixels) const {
    int count = 0;
    for (int c = 0; c < 4; c += grey ? 3 : 1) count += of[c].data != nullptr ? 1 : 0;
    return pixels * count * size_of(type);
  }
  // Device code keeps an array in registers only if its indices are constants.
  KINET_HOST_DEVICE Samples<Byte> operator[](int c) const {
    return {c == 0   ? of[0].data
            : c == 1 ? of[1].data
            : c == 2 ? of[2].data
                     : of[3].data,
            c == 0   ? of[0].stride
            : c == 1 ? of[1].stride
            : c == 2 ? of[2].stride
                     : of[3].stride};
  }
};

/// An image without alpha is opaque.
struct UnpackPixels {
  Components<const uint8_t> from;
  Pixels<float> out;

  int64_t rows() const { return out.height; }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t y, Lanes lanes) const {
    if (from.type == DType::uint8) return unpack<uint8_t>(y, lanes);
    if (from.type == DType::uint16) return unpack<uint16_t>(y, lanes);
    if (from.type == DType::float16) return unpack<HalfSample>(y, lanes);
    unpack<float>(y, lanes);
  }

  template <class Sample, class Lanes>
  KINET_HOST_DEVICE void unpack(int64_t y, Lanes lanes) const {
    for (int c = 0; c < out.channels; ++c) {
      const Sample* samples = from[c].template row<Sample>(y);
      lanes.share(out.width, [&](int x) {
        out.at(0, y, x)[c] = samples == nullptr ? 1 : static_cast<float>(samples[x * from.step]) / from.white;
      });
    }
  }
};
KINET_DECLARE_RUN(UnpackPixels);

/// Integers are rounded to the nearest level. Grey is BT.601's luma.
struct PackPixels {
  Pixels<const float> x;
  Components<uint8_t> to;
  float* faults;                          ///< For each row, 0 if all its values are finite.
  const float* overflow_check = nullptr;  ///< If this one number is not finite, every row counts as faulty.

  int64_t rows() const { return x.height; }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t y, Lanes lanes) const {
    if (to.type == DType::uint8) return pack<uint8_t>(y, lanes);
    if (to.type == DType::uint16) return pack<uint16_t>(y, lanes);
    if (to.type == DType::float16) return pack<HalfSample>(y, lanes);
    pack<float>(y, lanes);
  }

  template <class Sample, class Lanes>
  KINET_HOST_DEVICE void pack(int64_t y, Lanes lanes) const {
    float bad = overflow_check == nullptr || std::isfinite(*overflow_check) ? 0 : 1;
    for (int c = 0; c < 4; c += to.grey ? 3 : 1) {
      Sample* samples = to[c].template row<Sample>(y);
      if (samples == nullptr) continue;
      lanes.share(x.width, [&](int i) {
        const float* pixel = x.at(0, y, i);
        float value = c < x.channels ? pixel[c] : 1;
        if (to.grey && c == 0) value = pixel[1] + 0.299F * (pixel[0] - pixel[1]) + 0.114F * (pixel[2] - pixel[1]);
        if (!std::isfinite(value)) bad = 1;
        if (std::is_integral_v<Sample>) value = rintf(to.white * (value > 0 ? lesser(value, 1.0F) : 0));
        samples[i * to.step] = static_cast<Sample>(value);
      });
    }
    bad = lanes.total(bad);
    if (lanes.leads()) faults[y] = bad;
  }
};
KINET_DECLARE_RUN(PackPixels);

}  // namespace kinet::kernels
