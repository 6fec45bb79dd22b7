#include <kinet/core/base/error.h>
#include <kinet/core/cuda/memory.h>
#include <kinet/data/files/limits.h>
#include <kinet/inference/pixels/checks.h>
#include <kinet/inference/pixels/layout.h>

#include <algorithm>

namespace kinet {
namespace {

void require_samples(const char* role, const ImageView& view) {
  const bool whole = view.type == DType::uint8 || view.type == DType::uint16;
  if (view.order > PixelOrder::yuv444 || (!whole && view.type != DType::float16 && view.type != DType::float32))
    fail(role, " has an unknown order or type of sample. Give uint8, uint16, float16 or float32.");
  if (is_yuv(view.order) && !whole) fail(role, " is YUV in ", view.type, ". Give uint8 or uint16.");
  if (view.order == PixelOrder::p010 && view.type != DType::uint16)
    fail(role, " is P010 in ", view.type, ". Give uint16, or use NV12.");
  if (view.order == PixelOrder::nv12 && view.type != DType::uint8)
    fail(role, " is NV12 in ", view.type, ". Give uint8, or use P010.");
  const int bits = view.coding.bits;
  if (bits != 0 && bits != 8 * size_of(view.type) && (view.type != DType::uint16 || bits < 8 || bits > 16))
    fail(role, " cannot have ", bits, " bits in samples of ", view.type, ". Give 0, or 8 to 16 with uint16.");
  if (view.coding.matrix > ColourMatrix::smpte240m)
    fail(role, " has an unknown colour matrix. Give BT.601, BT.709, BT.2020 or SMPTE 240M.");
  const int step = view.coding.pixel_stride;
  const int pixel = channels_of(view.order) * size_of(view.type);
  if (step != 0 && plane_count(view.order) > 1) fail(role, " has planes and a pixel stride. Leave that at 0.");
  if (step != 0 && (step < pixel || step > 1024 || step % size_of(view.type) != 0)) {
    fail(role, " has a pixel stride of ", step, ", but a pixel of it takes ", pixel,
         " bytes. Give the bytes from one pixel to the next, or 0 if there are no gaps.");
  }
}

std::string plane_of(const char* role, const ImageView& view, size_t plane) {
  return plane_count(view.order) == 1 ? role : text("plane ", plane + 1, " of ", role);
}

// Addresses are computed from the strides, so those are checked first.
void require_strides(const char* role, const ImageView& view) {
  ImageView tight = view;
  tight.stride = 0;
  tight.planes = {};
  const PixelLayout least(tight);
  for (size_t i = 0; i < 3; ++i) {
    const auto [data, stride] = i == 0 ? PlaneView<const void>{view.data, view.stride} : view.planes.at(i - 1);
    if (i >= least.planes().size()) {
      if (data == nullptr) continue;
      fail(role, " has a plane ", i + 1, ", but its order has ", least.planes().size(),
           ". Give the order that it has.");
    }
    if (const int64_t bytes = least.planes()[i].bytes; stride != 0 && (stride < bytes || stride > INT32_MAX)) {
      fail(plane_of(role, view, i), " has a stride of ", stride, ", but a row of it takes ", bytes,
           " bytes. Give the stride in bytes, or 0 if there are no gaps.",
           stride < 0 ? " For rows that run upwards, point at the first in memory, and set bottom_up." : "");
    }
    if ((reinterpret_cast<uintptr_t>(data) | stride) % size_of(view.type) != 0) {
      fail(plane_of(role, view, i), " has a pointer or a stride that is no multiple of ", size_of(view.type),
           " bytes. Align it for ", view.type, ".");
    }
  }
}

void require_device(const char* role, const ImageView& view, Device device) {
  if (view.stream && !view.device.is_cuda())
    fail(role, " has a CUDA stream, but is in the host's memory. Set its device, or leave the stream out.");
  if (view.device.is_cuda() && view.device != device) {
    fail(role, " is on ", view.device, ", but the model is on ", device, ". Make the model on ", view.device,
         ", or copy the pixels.");
  }
  if (!device.is_cuda()) return;
  const PixelLayout layout(view);
  for (size_t i = 0; i < layout.planes().size(); ++i) {
    if (!can_reach(view.device, layout.planes()[i].top, device))
      fail(plane_of(role, view, i), " is not in the memory of ", view.device,
           ". Set its device to the one that holds it.");
  }
}

}  // namespace

void require_frame_size(const char* role, Size size) {
  if (std::min(size.width, size.height) >= 1 && std::max(size.width, size.height) <= limits::side &&
      int64_t{size.width} * size.height <= limits::pixels)
    return;
  fail(role, " cannot be ", size, ". Give 1 to ", limits::side, " pixels a side, and up to ", limits::pixels,
       " in all.");
}

void require_view(const char* role, const ImageView& view, Size size, Device device) {
  if (view.data == nullptr) fail(role, " has a null pointer. Give it pixels.");
  require_frame_size(role, view.size);
  if (view.size != size)
    fail("the frames differ in size: ", role, " is ", view.size, ", not ", size, ". Resize or crop one of them.");
  require_samples(role, view);
  require_strides(role, view);
  require_device(role, view, device);
}

// Much research code keeps floats from 0 to 255. A few pixels on the host show that, and cost next to nothing.
void require_input(const char* role, const ImageView& view, Size size, Device device) {
  require_view(role, view, size, device);
  if (view.device.is_cuda() || !is_floating(view.type)) return;
  constexpr int64_t side = 8;
  const auto parts = PixelLayout(view).components<const uint8_t>();
  for (int64_t i = 0; i < side * side; ++i) {
    const uint8_t* row = parts.of[i % 3].row<uint8_t>(i / side * view.size.height / side);
    const double value = load_element(row, view.type, i % side * view.size.width / side * parts.step);
    if (value > 16 && std::isfinite(value))
      fail<UsageError>(role, " holds the value ", value, ", but floats run from 0 to 1. Divide it by 255.");
  }
}

void require_view(const char* role, const FlowView& view, Size size, Device device) {
  require_view(role, as_image(view), size, device);
}

}  // namespace kinet
