#pragma once

#include <kinet/data/formats/pixel_view.h>

// What is wrong with an application's view is found before any of its memory is touched.
namespace kinet {

/// Throws unless a frame can have this size.
void require_frame_size(const char* role, Size size);

/// These throw unless a model on `device` can use the view, and it has `size`. Errors call it `role`.
void require_view(const char* role, const ImageView& view, Size size, Device device);
void require_view(const char* role, const FlowView& view, Size size, Device device);

/// A flow, as a picture with two floats in each pixel.
inline MutableImageView as_image(const FlowView& view) {
  return {view.data, view.size, view.stride, PixelOrder::grey_alpha, DType::float32, view.device, view.stream};
}

/// `require_view` for pixels that are read. It also refuses floats on the host that run up to 255.
void require_input(const char* role, const ImageView& view, Size size, Device device);

}  // namespace kinet
