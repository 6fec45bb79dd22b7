#pragma once

#include <kinet/kernels/epilogue.h>

#include <kinet/kernels/cuda/vec8.cuh>

namespace kinet::kernels {

/// What a rectifier multiplies negative values by, from channel c on.
__device__ inline Vec8 leaks_of(const Nonlinearity& activation, int c, int channels) {
  if (activation.kind == ActivationKind::prelu) return load(activation.slope + c, channels - c);
  return Vec8::from([&](int /*i*/) { return activation.leak; });
}

__device__ inline Vec8 activate(Vec8 values, const Nonlinearity& activation, const Vec8& leaks) {
  if (activation.rectifies()) return Vec8::from([&](int i) { return leaky(values[i], leaks[i]); });
  activation.with_smooth([&](const auto& function, const auto& /*derivative*/) {
    values = Vec8::from([&](int i) { return function(values[i]); });
  });
  return values;
}

/// The gradient of an activation's input, from that of its output.
__device__ inline Vec8 pass_back(Vec8 gradient, const Vec8& before, const Nonlinearity& activation, int c,
                                 int channels) {
  if (activation.rectifies()) {
    const Vec8 leaks = leaks_of(activation, c, channels);
    return Vec8::from([&](int i) { return before[i] > 0 ? gradient[i] : leaks[i] == 0 ? 0 : gradient[i] * leaks[i]; });
  }
  activation.with_smooth([&](const auto& /*function*/, const auto& derivative) {
    gradient = Vec8::from([&](int i) { return gradient[i] * derivative(before[i]); });
  });
  return gradient;
}

/// An epilogue for one vec8 of the channels, with its biases and slopes in registers.
class ChannelEpilogue {
 public:
  /// It takes the first `count` channels from c on, or eight if there are more.
  __device__ ChannelEpilogue(const Epilogue& epilogue, const Activations<float>& out, int c, int count)
      : epilogue_(epilogue),
        out_(out),
        c_(c),
        count_(count),
        bias_(epilogue.bias != nullptr ? load(epilogue.bias + c, count) : Vec8{}),
        leaks_(leaks_of(epilogue.activation, c, c + count)) {}

  /// Finishes a pixel. The caller has fetched the residual.
  __device__ void operator()(Vec8 values, const RawVec8& residual, int64_t pixel) const {
    values = values + bias_;
    if (epilogue_.residual) values = values + residual.widen(epilogue_.residual.type);
    if (epilogue_.before) store(values, elements(epilogue_.before).at(pixel) + c_, count_);
    store(activate(values, epilogue_.activation, leaks_), elements(out_).at(pixel) + c_, count_);
  }

  // The usual case has functions of its own, which test no type and no alignment.

  __device__ bool has_whole_vec8s(DType type) const {
    const auto fits = [&](const auto& image) {
      return !image ||
             (image.type == type && is_aligned(image.data) && image.pitch % vec8_size == 0 && image.pitch < 1 << 30);
    };
    return count_ >= vec8_size && fits(out_) && fits(epilogue_.residual) && fits(epilogue_.before);
  }
  /// Zeros for the pixel -1.
  __device__ uint4 fetch_whole_residual(int pixel) const {
    return epilogue_.residual && pixel >= 0 ? *whole(epilogue_.residual, pixel) : uint4{};
  }
  template <DType Type>
  __device__ void finish_whole(Vec8 values, const uint4& residual, int pixel) const {
    values = values + bias_;
    if (epilogue_.residual) values = values + widen_vec8(residual, Type);
    if (epilogue_.before) *whole(epilogue_.before, pixel) = round_vec8(values, Type);
    *whole(out_, pixel) = round_vec8(activate(values, epilogue_.activation, leaks_), Type);
  }

 private:
  template <class T, class Words = std::conditional_t<std::is_const_v<T>, const uint4, uint4>>
  __device__ Words* whole(const Activations<T>& image, int pixel) const {
    return reinterpret_cast<Words*>(image.data) + c_ / vec8_size +
           uint64_t{static_cast<unsigned>(pixel)} * static_cast<unsigned>(image.pitch / vec8_size);
  }

  const Epilogue& epilogue_;
  const Activations<float>& out_;
  int c_, count_;
  Vec8 bias_, leaks_;
};

__device__ inline void finish_vec8(const Vec8& values, const RawVec8& residual, const Epilogue& epilogue,
                                   const Activations<float>& out, int64_t pixel, int c) {
  ChannelEpilogue(epilogue, out, c, out.channels - c)(values, residual, pixel);
}

}  // namespace kinet::kernels
