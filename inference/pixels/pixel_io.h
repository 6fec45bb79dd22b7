#pragma once

#include <kinet/core/transfers.h>
#include <kinet/inference/pixels/checks.h>
#include <kinet/inference/pixels/frame.h>

// The one path between pixels and a model's tensors, for the task classes, videos, evaluation and validation.
namespace kinet {

/// An image or a flow on a device, which is to be written as pixels.
struct FrameResult {
  Tensor image;
  /// Undefined, or one number that is not finite after an overflow that `image` would not show.
  Tensor overflow_check = {};
};

/// What one download has brought to the host.
struct Readback {
  Tensor pixels;  ///< Their rows, without gaps. Undefined if the device has written them in place.
  std::vector<float> statistics;
};

/// Between an application's pixels and the tensors of one stream. On a GPU, the host's pixels go through pinned memory,
/// and only `write` waits.
class PixelIo {
 public:
  /// On the CPU, with one thread.
  PixelIo() : PixelIo(Stream::create(Device::cpu(), {1})) {}
  explicit PixelIo(const Stream& stream, Transfers::Use use = Transfers::repeated) : transfers_(stream, use) {}

  Transfers& transfers() { return transfers_; }

  /// [1, H, W, 3] RGB in [0, 1], or with `alpha` four channels. YUV has levels beyond those, which `clamped` cuts off.
  Tensor read(const ImageView& view, bool alpha = false, bool clamped = true);
  Tensor read(const Frame& frame, bool alpha, bool clamped = true);
  /// `read` for a frame that later results will depend on. Throws `NonFinite` now if it would spoil them, unless that
  /// would make the application's own stream wait.
  Tensor read_to_keep(const ImageView& view, bool alpha = false, bool clamped = true);
  /// `read` for two frames. If `first` has the bytes that `last` had in the call before, it is not uploaded again.
  std::pair<Tensor, Tensor> read_pair(const ImageView& first, const ImageView& last, bool alpha = false,
                                      bool clamped = true);
  /// After this the application may change or free the pixels that were read.
  void finish_reading();
  /// Lets go of the last pair's frame.
  void forget() { last_ = {}; }

  /// Writes an image as `read` gives it. Unless `to` has a stream, this waits and throws `NonFinite` for NaN or
  /// infinity, and a GPU then leaves the host's memory as it was. If `to` has no address, the pixels are only returned.
  /// The floats in `statistics` come to the host in the same download.
  Readback write(const FrameResult& result, const PixelLayout& to, const Tensor& statistics = {});
  void write(const Tensor& image, const MutableImageView& view) { write({image}, PixelLayout(view)); }
  /// Writes a [1, H, W, 2] flow.
  void write(const Tensor& flow, const FlowView& view) { write(flow, as_image(view)); }

  /// A copy of a frame that is in the host's memory.
  Image to_image(const Frame& frame);

 private:
  /// A frame's rows, without their gaps, on both sides.
  struct Uploaded {
    Tensor host;
    Tensor device;
  };

  /// Nothing if the view is on the stream's device already.
  Uploaded upload(const ImageView& view);
  bool is_last(const ImageView& view) const;
  Tensor unpack(const PixelLayout& layout, const Tensor& uploaded, bool alpha, bool clamped);

  Transfers transfers_;
  Uploaded last_;
  bool reading_ = false;  // A kernel may still be reading the application's memory.
};

}  // namespace kinet
