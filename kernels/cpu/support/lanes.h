#pragma once

#include <kinet/core/base/host_device.h>
#include <kinet/kernels/maths/views.h>

#include <cmath>

namespace kinet::kernels {

/// The `Lanes` of kernels/maths/rows.h on the CPU. The loops are vectorised where they are inlined.
struct VectorLanes {
  template <class T>
  const Pixels<T>& view(const Activations<T>& image) const {
    return image;
  }
  template <class Body>
  void each(int count, const Body& body) const {
    KINET_SIMD()
    for (int i = 0; i < count; ++i) body(i);
  }

  template <class Body>
  void share(int count, const Body& body) const {
    for (int i = 0; i < count; ++i) body(i);
  }

  template <class Body>
  void share_square(int side, const Body& body) const {
    for (int i = 0; i < side; ++i) share(side, [&](int j) { body(i, j); });
  }

  float total(float value) const { return value; }

  template <class Term>
  auto sum(int count, const Term& term) const {
    decltype(term(0)) result = 0;
    KINET_SIMD(reduction(+ : result))
    for (int i = 0; i < count; ++i) result += term(i);
    return result;
  }

  template <class Term>
  float max(int count, const Term& term) const {
    float result = -INFINITY;
    KINET_SIMD(reduction(max : result))
    for (int i = 0; i < count; ++i) result = greater(result, term(i));
    return result;
  }

  bool leads() const { return true; }
  void add(float* to, float value) const { *to += value; }
  void raise(float* to, float value) const { *to = greater(*to, value); }
};

}  // namespace kinet::kernels
