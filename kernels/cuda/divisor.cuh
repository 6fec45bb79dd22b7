#pragma once

#include <kinet/kernels/maths/views.h>

#include <kinet/core/cuda/launch.cuh>

#include <bit>
#include <climits>

namespace kinet::kernels {

/// Divides by multiplying: a GPU takes about a hundred instructions for a 64-bit division. It is exact while the
/// dividend times the divisor is under 2^64.
class Divisor {
 public:
  Divisor() = default;
  explicit Divisor(int64_t value) : value_(value), inverse_(value > 1 ? UINT64_MAX / value + 1 : 0) {}

  __device__ int64_t quotient(int64_t dividend) const {
    return inverse_ == 0 ? dividend : static_cast<int64_t>(__umul64hi(dividend, inverse_));
  }
  /// Returns the remainder, and leaves the quotient in `index`.
  __device__ int64_t split(int64_t& index) const {
    const int64_t whole = index;
    index = quotient(whole);
    return whole - index * value_;
  }

 private:
  int64_t value_ = 1;
  uint64_t inverse_ = 0;
};

/// The same in three instructions, for a dividend that is a positive `int`.
class ShortDivisor {
 public:
  explicit ShortDivisor(int value)
      : value_(value),
        shift_(std::bit_width(static_cast<unsigned>(value - 1))),
        inverse_(static_cast<unsigned>(ceil_div<uint64_t>(uint64_t{1} << (31 + shift_), value))) {}

  __device__ int value() const { return value_; }
  __device__ int split(int& index) const {
    const int whole = index;
    index = static_cast<int>(static_cast<unsigned>(uint64_t{2U * whole} * inverse_ >> 32) >> shift_);
    return whole - index * value_;
  }

 private:
  int value_;
  unsigned shift_, inverse_;
};

/// Registers are short, so tiled kernels count pixels in 32 bits. An image of that many has over 32 GB.
inline void require_32_bit_pixels(const Pixels<const float>& image) {
  if (greater(image.count(), 2 * image.pitch) > INT_MAX - 4096)
    fail(current_call_site(), ": its image is too large. Split the batch.");
}

/// Finds the image, row and column of a pixel from its number.
class Places {
 public:
  struct Place {
    int n, y, x;
  };

  Places(int height, int width) : height_(height), width_(width) {}
  template <class T>
  explicit Places(const Pixels<T>& image) : Places(image.height, image.width) {}

  __device__ Place operator()(int64_t pixel) const {
    const auto x = static_cast<int>(width_.split(pixel));
    const auto y = static_cast<int>(height_.split(pixel));
    return {static_cast<int>(pixel), y, x};
  }

 private:
  Divisor height_;
  Divisor width_;
};

}  // namespace kinet::kernels
