#pragma once

#include <kinet/core/base/dtype.h>
#include <kinet/core/base/shape.h>
#include <kinet/core/foreign.h>

#include <array>
#include <optional>

// An application's own buffers. A view owns nothing.
//
// For a GPU's memory, `stream` orders kinet's use of it with that stream's work: after what was enqueued before the
// call, and before what is enqueued after it. The call then need not wait for the GPU. Without a stream, the memory
// must be ready, and the call returns once it is done with it.
namespace kinet {

enum class PixelOrder : uint8_t {
  grey,
  grey_alpha,
  rgb,
  bgr,
  rgba,
  bgra,
  planar_rgb,  ///< A plane each of red, green and blue.
  nv12,        ///< A plane of Y, and one of U and V in turns, at half the width and height.
  p010,        ///< The same in uint16, with the levels in the upper bits.
  yuv420,      ///< A plane each of Y, U and V. Those of U and V have half the width and height.
  yuv422,      ///< The same at half the width.
  yuv444,
};

inline int channels_of(PixelOrder order) {
  if (order == PixelOrder::rgba || order == PixelOrder::bgra) return 4;
  return order == PixelOrder::grey ? 1 : order == PixelOrder::grey_alpha ? 2 : 3;
}

/// How YUV is made from RGB. `by_size` is what players assume: BT.709 from 720 rows on, and BT.601 below that.
enum class ColourMatrix : uint8_t { by_size, bt601, bt709, bt2020, smpte240m };

/// What the `order` and the `type` of a view leave open.
struct PixelCoding {
  /// The bits of a uint16 sample that are in use, such as 10. 0 means all 16, or 10 for `p010`.
  int bits = 0;
  ColourMatrix matrix = ColourMatrix::by_size;
  bool full_range = false;  ///< YUV uses every level, as in JPEG. Otherwise Y runs from 16 to 235, as in most video.
  bool bottom_up = false;   ///< The first row in memory is the image's lowest.
  /// In bytes, from one pixel to the next, if unused bytes lie between them, as in BGRX. Not for planes.
  int pixel_stride = 0;
};

/// A plane after the first. If its `data` is null, it follows the plane before it.
template <class Memory>
struct PlaneView {
  Memory* data = nullptr;
  int64_t stride = 0;  ///< In bytes. With 0 it has no gaps, or if it follows, gaps in proportion to the first plane's.
};

struct ImageView {
  const void* data = nullptr;
  Size size;
  int64_t stride = 0;  ///< In bytes, from one row to the next. 0 if there are no gaps.
  PixelOrder order = PixelOrder::rgb;
  DType type = DType::uint8;  ///< Or uint16. RGB and grey may also be float16 or float32, from 0 to 1.
  Device device;              ///< Whose memory it is.
  std::optional<CudaStreamHandle> stream;
  std::array<PlaneView<const void>, 2> planes = {};
  PixelCoding coding = {};
};

/// An `ImageView` to be written. The gaps between its rows and pixels are left alone.
struct MutableImageView {
  void* data = nullptr;
  Size size;
  int64_t stride = 0;
  PixelOrder order = PixelOrder::rgb;
  DType type = DType::uint8;
  Device device;
  std::optional<CudaStreamHandle> stream;
  std::array<PlaneView<void>, 2> planes = {};
  PixelCoding coding = {};

  // NOLINTNEXTLINE(google-explicit-constructor)
  operator ImageView() const {
    ImageView view{data, size, stride, order, type, device, stream, {}, coding};
    view.planes = {{{planes[0].data, planes[0].stride}, {planes[1].data, planes[1].stride}}};
    return view;
  }
};

/// The two frames of one item of a batch.
struct ImagePair {
  ImageView first;
  ImageView last;
};

/// To be written with each pixel's motion: x, then y.
struct FlowView {
  float* data = nullptr;
  Size size;
  int64_t stride = 0;  ///< In bytes.
  Device device;
  std::optional<CudaStreamHandle> stream;
};

}  // namespace kinet
