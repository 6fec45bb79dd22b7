#pragma once

#include <kinet/core/base/api.h>
#include <kinet/core/tensor.h>
#include <kinet/data/formats/pixel_view.h>

#include <cstdint>
#include <filesystem>
#include <utility>
#include <vector>

namespace kinet {

/// An image in host memory, top row first, with no gaps. One channel is grey, two are grey and alpha, three are RGB
/// and four RGBA.
class KINET_API Image {
 public:
  Image() = default;
  /// All zeros. `bits` is 8, or 16 for samples that are little-endian `uint16_t`.
  explicit Image(Size size, int channels = 3, int bits = 8);

  Image(const Image& other) = default;
  Image& operator=(const Image& other) = default;
  /// These leave `other` empty.
  Image(Image&& other) noexcept { *this = std::move(other); }
  Image& operator=(Image&& other) noexcept {
    size_ = std::exchange(other.size_, {});
    channels_ = std::exchange(other.channels_, 0);
    bits_ = std::exchange(other.bits_, 8);
    bytes_ = std::exchange(other.bytes_, {});
    return *this;
  }

  Size size() const { return size_; }
  int channels() const { return channels_; }
  int bits() const { return bits_; }
  size_t byte_count() const { return bytes_.size(); }
  uint8_t* data() { return bytes_.data(); }
  const uint8_t* data() const { return bytes_.data(); }

  /// Sample `index`, counted through rows, pixels and channels, from 0 to `white()`.
  int level(int64_t index) const { return bits_ == 8 ? bytes_[index] : bytes_[2 * index] | bytes_[2 * index + 1] << 8; }
  void set_level(int64_t index, int level);
  int white() const { return (1 << bits_) - 1; }

  /// Red, green or blue (0, 1, 2) of a pixel. Grey stands for all three.
  int colour(int x, int y, int component) const {
    return level((int64_t{y} * size_.width + x) * channels_ + (channels_ < 3 ? 0 : component));
  }

  operator ImageView() const;  // NOLINT(google-explicit-constructor)
  MutableImageView view();

  bool operator==(const Image& other) const = default;

 private:
  Size size_;
  int channels_ = 0;
  int bits_ = 8;
  std::vector<uint8_t> bytes_;
};

/// Reads PNG, JPEG, BMP, PPM or PGM, told apart by content, and turns it upright by its EXIF orientation. Throws if the
/// file is cut off.
KINET_API Image read_image(const std::filesystem::path& path);

/// Writes PNG, JPEG, PPM, PGM or BMP, by extension, whole or not at all. PNG, PPM and PGM keep 16 bits, and PNG alpha.
KINET_API void write_image(const std::filesystem::path& path, const Image& image);

/// Three channels of 8 or 16 bits. Alpha is left out.
KINET_API Image to_rgb(const Image& image, int bits = 8);

/// Writes [H, W, 3] RGB in [0, 1]. Alpha is left out.
KINET_API void copy_colours(const Image& image, float* out);

/// The image as [1, H, W, 3] RGB in [0, 1]. Alpha is left out.
KINET_API Tensor to_tensor(const Image& image, const Stream& stream = {});

/// From [H, W, C] or [1, H, W, C] in [0, 1], rounded to the nearest level. Throws if a value is not finite.
KINET_API Image to_image(const Tensor& tensor, int bits = 8);

}  // namespace kinet
