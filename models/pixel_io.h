#pragma once

#include <kinet/data/image.h>

// How the task classes take and give an application's pixels.
namespace kinet {

/// Throws unless a frame can have this size.
void require_frame_size(const char* role, Size size);

/// Throw unless a model on `device` can use the view, and it has `size`. Errors call it `role`.
void require_view(const char* role, const ImageView& view, Size size, Device device);
void require_view(const char* role, const FlowView& view, Size size, Device device);

inline bool has_alpha(const ImageView& view) { return channels_of(view.order) % 2 == 0; }

/// [1, H, W, 3] RGB in [0, 1], or with `alpha` four channels. The caller may then change its pixels.
Tensor read_pixels(const ImageView& view, const Stream& stream, bool alpha = false);

/// From such a tensor, or from a [1, H, W, 2] flow. Unless the view has a stream, NaN or infinity is an error.
void write_pixels(const Tensor& image, const MutableImageView& view);
void write_pixels(const Tensor& flow, const FlowView& view);

/// With what either frame has: colour, alpha and 16 bits.
Image image_for(const ImageView& first, const ImageView& last);

}  // namespace kinet
