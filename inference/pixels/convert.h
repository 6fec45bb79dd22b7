#pragma once

#include <kinet/core/base/api.h>
#include <kinet/data/formats/image.h>

namespace kinet {

/// Copies a picture into another order, type or memory, as the task classes read and write them. It runs on the GPU if
/// either view is there.
KINET_API void convert_pixels(const ImageView& from, const MutableImageView& to);

/// Copies a view into a new image, with the view's colour and alpha. It has 16 bits unless the view has 8.
KINET_API Image copy_of(const ImageView& view);

}  // namespace kinet
