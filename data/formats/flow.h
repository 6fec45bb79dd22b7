#pragma once

#include <kinet/core/base/api.h>
#include <kinet/data/formats/image.h>

#include <optional>

namespace kinet {

/// Per pixel of the first image, how far it moves: x rightwards, then y downwards, in pixels.
struct KINET_API FlowField {
  Size size;
  std::vector<float> vectors;  ///< [H, W, 2]; 0 where unknown.
  std::vector<uint8_t> valid;  ///< [H, W]

  FlowField() = default;
  /// No motion, all valid.
  explicit FlowField(Size field_size);

  /// Marks a pixel as unknown.
  void forget(int64_t pixel);
};

/// Reads Middlebury's .flo, PFM, NumPy's .npy or KITTI's 16-bit PNG, told apart by content.
KINET_API FlowField read_flow(const std::filesystem::path& path);

/// Writes .flo, .pfm, .npy, or for .png KITTI's encoding, whole or not at all. That ends at 512 pixels: longer
/// components are clamped, and their number is returned.
KINET_API int64_t write_flow(const std::filesystem::path& path, const FlowField& flow);

/// Middlebury's colour code: the hue is the direction, and full saturation the length `radius`, by default the longest.
/// Longer vectors are darker, and unknown ones black.
KINET_API Image colour_flow(const FlowField& flow, std::optional<float> radius = {});

/// A grey image that is white where a pixel of the first frame is hidden in the last, or leaves it. That is where the
/// two flows do not cancel, by the test of Sundaram, Brox and Keutzer (2010).
KINET_API Image occlusion_mask(const FlowField& forward, const FlowField& backward);

/// From [H, W, 2] or [1, H, W, 2]. Throws if a value is not finite.
KINET_API FlowField to_flow(const Tensor& tensor);

}  // namespace kinet
