#pragma once

#include <kinet/data/formats/video_format.h>
#include <kinet/kernels/planes.h>

#include <vector>

// Where an image's samples lie, and what they mean.
namespace kinet {

inline bool is_yuv(PixelOrder order) { return order >= PixelOrder::nv12; }
inline bool has_alpha(const ImageView& view) { return channels_of(view.order) % 2 == 0; }
inline int plane_count(PixelOrder order) {
  return order < PixelOrder::planar_rgb ? 1 : order == PixelOrder::nv12 || order == PixelOrder::p010 ? 2 : 3;
}
/// In pixels. A pixel of NV12's second plane has two samples.
Size plane_size(PixelOrder order, Size size, int plane);

/// The memory of one plane.
struct PlaneRows {
  uint8_t* top;    ///< Only that of a `MutableImageView` may be written.
  int64_t stride;  ///< Negative if the rows run upwards.
  int64_t count;
  int64_t bytes;  ///< Of a row, from its first sample to its last.

  uint8_t* row(int64_t y) const { return top + y * stride; }
};

class PixelLayout {
 public:
  explicit PixelLayout(const ImageView& view);
  /// The planes of a video's frame, which may have more kinds than a view can describe. They have no address yet.
  explicit PixelLayout(const VideoFormat& format);
  /// An `Image` with what either frame has: colour, alpha and 16 bits. It has no address yet.
  static PixelLayout of_image(const PixelLayout& first, const PixelLayout& last);

  /// For a video's frame, only the size and the type of sample count.
  const ImageView& view() const { return view_; }
  bool has_address() const { return view_.data != nullptr; }
  bool is_video() const { return is_video_; }
  bool has_alpha() const { return kinet::has_alpha(view_) || planes_.size() == 4; }
  int bits() const;
  /// The rows of U and V, or if there are none, of the image.
  int64_t chroma_rows() const { return ceil_div(view_.size.height, chroma_.height); }

  const std::vector<PlaneRows>& planes() const { return planes_; }
  /// The bytes of all rows, without the gaps between them.
  int64_t packed_bytes() const;
  /// The same pixels with those rows one after another from `start` on.
  PixelLayout packed_at(const void* start) const;
  /// These two are for layouts in the host's memory that differ only in their planes' addresses.
  void copy_to(const PixelLayout& other) const;
  bool has_same_bytes(const PixelLayout& other) const;

  /// Whether the kernels take `video_planes`, and not `components`.
  bool has_video_planes() const { return is_video_ || is_yuv(view_.order); }
  /// The kernels' arguments. `Byte` is uint8_t or const uint8_t.
  template <class Byte>
  kernels::Components<Byte> components() const;
  template <class Byte>
  kernels::Planes<Byte> video_planes() const;

 private:
  PixelLayout() = default;
  int64_t pixel_bytes() const { return int64_t{channels_of(view_.order)} * size_of(view_.type); }
  int64_t pixel_stride() const { return view_.coding.pixel_stride != 0 ? view_.coding.pixel_stride : pixel_bytes(); }

  ImageView view_;
  Size chroma_{1, 1};  // The pixels that share a sample of U and V.
  bool is_video_ = false;
  std::vector<PlaneRows> planes_;
};

/// A black image with what either frame has: colour, alpha and 16 bits.
Image image_for(const PixelLayout& first, const PixelLayout& last);
inline Image image_for(const ImageView& first, const ImageView& last) {
  return image_for(PixelLayout(first), PixelLayout(last));
}

}  // namespace kinet
