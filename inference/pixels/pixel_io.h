#pragma once

#include <kinet/core/transfers.h>
#include <kinet/data/formats/image.h>
#include <kinet/inference/pixels/checks.h>
#include <kinet/inference/pixels/layout.h>

#include <span>

// The one path between pixels and a model's tensors, for the task classes, evaluation and validation.
namespace kinet {

/// Throws `NonFinite` unless a kernel that wrote the rows of `what` has counted no fault in any.
void require_no_faults(std::span<const float> faults, const char* what);

/// Between an application's pixels and the tensors of one stream. On a GPU, the host's pixels go through pinned memory,
/// and only `write` waits.
class PixelIo {
 public:
  explicit PixelIo(const Stream& stream, Transfers::Use use = Transfers::repeated) : transfers_(stream, use) {}

  Transfers& transfers() { return transfers_; }

  /// [1, H, W, 3] RGB in [0, 1], or with `alpha` four channels. YUV has levels beyond those, which `clamped` cuts off.
  Tensor read(const ImageView& view, bool alpha = false, bool clamped = true);
  /// The same for a frame that later results will depend on. Throws `NonFinite` now if it would spoil them, unless that
  /// would make the application's own stream wait.
  Tensor read_to_keep(const ImageView& view, bool alpha = false, bool clamped = true);
  /// The same for two frames. If `first` has the bytes that `last` had in the call before, it is not uploaded again.
  std::pair<Tensor, Tensor> read_pair(const ImageView& first, const ImageView& last, bool alpha = false,
                                      bool clamped = true);
  /// After this the application may change or free the pixels that were read.
  void finish_reading();
  /// Lets go of the last pair's frame.
  void forget() { last_ = {}; }

  /// From such a tensor, or from a [1, H, W, 2] flow. Unless the view has a stream, NaN or infinity is an error, and so
  /// it is in `witness`, one number that stands for values whose overflow the image would not show. A GPU then leaves
  /// the host's memory as it was.
  void write(const Tensor& image, const MutableImageView& view, const Tensor& witness = {});
  void write(const Tensor& flow, const FlowView& view);

 private:
  /// A frame's rows, without their gaps, on both sides.
  struct Uploaded {
    Tensor host;
    Tensor device;
  };

  /// Nothing if the view is on the stream's device already.
  Uploaded upload(const ImageView& view);
  bool is_last(const ImageView& view) const;
  Tensor unpack(const ImageView& view, const Tensor& uploaded, bool alpha, bool clamped);
  void pack(const Tensor& image, const MutableImageView& view, const Tensor& witness, bool is_flow);

  Transfers transfers_;
  Uploaded last_;
  bool reading_ = false;  // A kernel may still be reading the application's memory.
};

/// With what either frame has: colour, alpha and 16 bits.
Image image_for(const ImageView& first, const ImageView& last);

}  // namespace kinet
