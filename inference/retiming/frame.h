#pragma once

#include <kinet/data/files/file.h>
#include <kinet/data/formats/repeats.h>
#include <kinet/data/formats/video_format.h>
#include <kinet/inference/pixels/pixel_io.h>
#include <array>

namespace kinet {

/// A frame of a sequence: a picture or the planes of a video in the host's memory, or an application's pixels.
struct Frame {
  Image picture;
  Tensor planes;
  std::shared_ptr<const VideoFormat> format;  ///< Null for a picture.
  Moment moment;
  Path file;
  int64_t index = 0;
  /// An application's pixels, as `read_frame` gives them. `picture` then serves only to find duplicates, if it is set.
  Tensor image;

  Size size() const {
    if (image.defined()) return {static_cast<int>(image.size(2)), static_cast<int>(image.size(1))};
    return format ? format->size : picture.size();
  }
  bool has_alpha() const {
    if (image.defined()) return image.size(3) == 4;
    return format ? format->alpha : kinet::has_alpha(picture);
  }
  std::string_view bytes() const;
};

using SharedFrame = std::shared_ptr<const Frame>;

inline Moment lasting_until(const Frame& frame, const Frame& next) {
  return {frame.moment.time, next.moment.time - frame.moment.time};
}

bool is_repeat(const Frame& first, const Frame& last, Likeness likeness);

/// [1, H, W, 3] RGB, or with `alpha` four channels. Video has levels beyond black and white, which `clamped` cuts off.
Tensor read_frame(PixelIo& pixels, const Frame& frame, bool alpha, bool clamped);

/// Makes planes from such a tensor, and waits for them. `rider`, some floats or nothing, comes to the host in the same
/// copy. `witness` is as for `PixelIo::write`.
struct WrittenPlanes {
  Tensor planes;
  std::vector<float> rider;
};
WrittenPlanes write_planes(Transfers& transfers, const Tensor& image, const VideoFormat& format,
                           const Tensor& witness = {}, const Tensor& rider = {});

/// A black picture that can hold the colours, the alpha and the bits of both frames.
Image picture_for(const Frame& first, const Frame& last);

/// Converts frames on one device. One thread at a time may use an instance.
class FrameConverter {
 public:
  explicit FrameConverter(Device device = Device::cpu(), int threads = 1)
      : pixels_(Stream::create(device, {threads})) {}

  /// For a task class on that device. It is valid while the frame lives, and until the second call after this one.
  ImageView view(const Frame& frame);
  Image picture(const Frame& frame);
  Tensor planes(const Image& picture, const VideoFormat& format);

 private:
  PixelIo pixels_;
  std::array<Tensor, 2> viewed_;
};

}  // namespace kinet
