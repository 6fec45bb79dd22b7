#pragma once

#include <kinet/kernels/epilogue.h>

#include <kinet/kernels/cuda/vec8.cuh>

namespace kinet::kernels {

/// What a rectifier multiplies negative values by, from channel c on.
__device__ inline Vec8 leaks_of(const Nonlinearity& activation, int c, int channels) {
  if (activation.kind == ActivationKind::prelu) return load(activation.slope + c, channels - c);
  return Vec8::from([&](int /*i*/) { return activation.leak; });
}

__device__ inline Vec8 activate(Vec8 values, const Nonlinearity& activation, int c, int channels) {
  if (activation.rectifies()) {
    const Vec8 leaks = leaks_of(activation, c, channels);
    return Vec8::from([&](int i) { return values[i] > 0 ? values[i] : leaked(values[i], leaks[i]); });
  }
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

/// Passes a vec8 of a result with so many `channels` through the epilogue. The caller has fetched the residual.
__device__ inline Vec8 apply_epilogue(Vec8 values, const RawVec8& residual, const Epilogue& epilogue, int64_t pixel,
                                      int c, int channels) {
  if (epilogue.bias != nullptr) values = values + load(epilogue.bias + c, channels - c);
  if (epilogue.residual) values = values + residual.widen(epilogue.residual.type);
  if (epilogue.before) store(values, epilogue.before, pixel, c);
  return activate(values, epilogue.activation, c, channels);
}

__device__ inline void finish_vec8(const Vec8& values, const RawVec8& residual, const Epilogue& epilogue,
                                   const Activations<float>& out, int64_t pixel, int c) {
  store(apply_epilogue(values, residual, epilogue, pixel, c, out.channels), out, pixel, c);
}

}  // namespace kinet::kernels
