#pragma once

#include <kinet/core/shape.h>
#include <kinet/data/file.h>

namespace kinet {

/// Per pixel of the first picture, how far it moves: x rightwards, then y downwards, in pixels.
struct FlowField {
  Size size;
  std::vector<float> vectors;  ///< [H, W, 2]; 0 where unknown.
  std::vector<uint8_t> valid;  ///< [H, W]

  FlowField() = default;
  /// No motion, all valid.
  explicit FlowField(Size field_size);
};

/// Middlebury's `.flo`.
FlowField read_flo(const Path& path);
void write_flo(const Path& path, const FlowField& flow);

}  // namespace kinet
