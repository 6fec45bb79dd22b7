#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>

#include <kinet/core/base/api.h>

namespace kinet {

constexpr int max_rank = 6;

/// Up to `max_rank` sizes (or strides), held inline. Negative axes count from the end.
class KINET_API Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<int64_t> sizes);

  int rank() const { return rank_; }
  int64_t numel() const;
  int64_t operator[](int axis) const { return sizes_[index(axis)]; }
  int64_t& operator[](int axis) { return sizes_[index(axis)]; }
  /// `axis` counted from the front. Throws if there is no such axis.
  int index(int axis) const {
    if (axis < -rank_ || axis >= rank_) no_such_axis(axis);
    return axis < 0 ? axis + rank_ : axis;
  }

  void push_back(int64_t size);
  Shape with(int axis, int64_t size) const;
  Shape with_channels(int64_t channels) const { return with(-1, channels); }

  const int64_t* begin() const { return sizes_.data(); }
  const int64_t* end() const { return sizes_.data() + rank_; }
  bool operator==(const Shape& other) const = default;

 private:
  [[noreturn]] void no_such_axis(int axis) const;

  std::array<int64_t, max_rank> sizes_{};
  int rank_ = 0;
};

KINET_API std::ostream& operator<<(std::ostream& out, const Shape& shape);

/// The size of an image, in pixels. Written WIDTHxHEIGHT.
struct Size {
  int width = 0;
  int height = 0;
  bool operator==(const Size& other) const = default;
};

KINET_API std::ostream& operator<<(std::ostream& out, Size size);

}  // namespace kinet
