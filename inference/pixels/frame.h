#pragma once

#include <kinet/data/files/file.h>
#include <kinet/data/formats/repeats.h>
#include <kinet/inference/pixels/layout.h>

namespace kinet {

/// A frame of a sequence, which owns its pixels.
struct Frame {
  /// From bytes in the host's memory, with no gaps between their rows.
  Frame(const Tensor& bytes, const PixelLayout& of_bytes)
      : data(bytes), layout(of_bytes.packed_at(bytes.read_bytes())) {}
  /// Copies the image.
  explicit Frame(const Image& image);
  /// From a result of `PixelIo::read`, on any device.
  explicit Frame(const Tensor& image);

  Tensor data;
  PixelLayout layout;        ///< It points into `data`.
  int bits = layout.bits();  ///< Of the samples that it was read from.
  Moment moment;
  Path file;
  int64_t index = 0;
  std::shared_ptr<const Frame> host_copy;  ///< If it is set, `is_repeat` compares it in place of this frame.

  Size size() const { return layout.view().size; }
  bool has_alpha() const { return layout.has_alpha(); }
  bool is_unpacked() const { return data.dtype() == DType::float32; }
  /// Not for a frame that `is_unpacked`.
  std::string_view bytes() const {
    return {static_cast<const char*>(data.read_bytes()), static_cast<size_t>(data.numel())};
  }
};

using SharedFrame = std::shared_ptr<const Frame>;

inline Moment lasting_until(const Frame& frame, const Frame& next) {
  return {frame.moment.time, next.moment.time - frame.moment.time};
}

/// For two frames of one size.
bool is_repeat(const Frame& first, const Frame& last, Likeness likeness);

}  // namespace kinet
