#pragma once

#include <kinet/kernels/maths/views.h>

#include <algorithm>
#include <array>

namespace kinet::kernels {

/// Asks for parts of images a few cache lines at a time, between other work. Asking for all at once would stall.
class Prefetcher {
 public:
  /// Adds a rectangle of pixels, as far as it lies in the image and there is room to note it.
  void add(const Pixels<const float>& image, int n, int top, int left, int height, int width) {
    const int begin = std::max(left, 0);
    const int end = std::min(left + width, image.width);
    if (!image || begin >= end || image.pitch > int64_t{3} * image.channels) return;
    for (int y = std::max(top, 0); y < std::min(top + height, image.height) && count_ < ranges_.size(); ++y) {
      ranges_[count_++] = {image.at(n, y, begin), (end - begin - 1) * image.pitch + image.channels};
      total_ += (end - begin) * image.pitch;
    }
  }

  /// So many calls of `advance` will ask for all of them.
  void spread_over(int64_t calls) { lines_ = static_cast<int>(ceil_div(total_, line * calls)); }

  void advance() {
    for (int i = 0; i < lines_ && next_ < count_; ++i) {
      __builtin_prefetch(ranges_[next_].first + offset_, 0, 2);
      if ((offset_ += line) >= ranges_[next_].floats) offset_ = 0, ++next_;
    }
  }

 private:
  static constexpr int64_t line = 16;  // In floats.

  struct Range {
    const float* first;
    int64_t floats;
  };

  std::array<Range, 64> ranges_;
  size_t count_ = 0;
  size_t next_ = 0;
  int64_t offset_ = 0;
  int64_t total_ = 0;
  int lines_ = 0;
};

}  // namespace kinet::kernels
