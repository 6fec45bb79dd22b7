#include <kinet/core/base/error.h>
#include <kinet/data/formats/image.h>

#include <algorithm>
#include <cmath>

namespace kinet {

Image::Image(Size size, int channels, int bits) : size_(size), channels_(channels), bits_(bits) {
  if (size.width < 1 || size.height < 1 || channels < 1 || channels > 4 || (bits != 8 && bits != 16)) {
    fail("a picture cannot be ", size, " with ", channels, " channels of ", bits, " bits");
  }
  try {
    bytes_.resize(Shape{size.height, size.width, channels, bits / 8}.numel());
  } catch (const std::bad_alloc&) {
    fail<OutOfMemory>("out of memory: the host has no room for a ", size, " picture.");
  }
}

Image::operator ImageView() const {
  constexpr std::array orders{PixelOrder::rgb, PixelOrder::grey, PixelOrder::grey_alpha, PixelOrder::rgb,
                              PixelOrder::rgba};
  return {
      .data = data(), .size = size_, .order = orders.at(channels_), .type = bits_ == 8 ? DType::uint8 : DType::uint16};
}

MutableImageView Image::view() {
  const ImageView readable = *this;
  return {.data = data(), .size = size_, .order = readable.order, .type = readable.type};
}

void Image::set_level(int64_t index, int level) {
  bytes_[index * (bits_ / 8)] = static_cast<uint8_t>(level);
  if (bits_ == 16) bytes_[2 * index + 1] = static_cast<uint8_t>(level >> 8);
}

Image to_rgb(const Image& image, int bits) {
  if (image.channels() == 3 && image.bits() == bits) return image;
  Image rgb(image.size(), 3, bits);
  int64_t index = 0;
  for (int y = 0; y < image.size().height; ++y) {
    for (int x = 0; x < image.size().width; ++x) {
      for (int c = 0; c < 3; ++c) {
        const int level = image.colour(x, y, c);
        rgb.set_level(index++, bits == image.bits() ? level : bits == 8 ? (level + 128) / 257 : level * 257);
      }
    }
  }
  return rgb;
}

void copy_colours(const Image& image, float* out) {
  const auto white = static_cast<float>(image.white());
  for (int y = 0; y < image.size().height; ++y) {
    for (int x = 0; x < image.size().width; ++x) {
      for (int c = 0; c < 3; ++c) *out++ = static_cast<float>(image.colour(x, y, c)) / white;
    }
  }
}

Tensor to_tensor(const Image& image, const Stream& stream) {
  const bool on_gpu = stream.device().is_cuda();
  const Tensor host = Tensor::empty({1, image.size().height, image.size().width, 3}, on_gpu ? Stream() : stream);
  copy_colours(image, static_cast<float*>(host.write_bytes()));
  return on_gpu ? host.copy_to(stream) : host;
}

Image to_image(const Tensor& tensor, int bits) {
  if (tensor.rank() != 3 && (tensor.rank() != 4 || tensor.size(0) != 1)) {
    fail("to_image: needs [H, W, C] or [1, H, W, C], got ", tensor.shape());
  }
  const auto length = [&](int axis) { return static_cast<int>(tensor.size(axis)); };
  Image image({length(-2), length(-3)}, length(-1), bits);
  const auto white = static_cast<float>(image.white());
  int64_t index = 0;
  for (const float value : tensor.to_vector()) {
    if (!std::isfinite(value)) fail<NonFinite>("the picture holds NaN or infinity. Check the weights.");
    image.set_level(index++, static_cast<int>(std::lrint(std::clamp(value, 0.0F, 1.0F) * white)));
  }
  return image;
}

}  // namespace kinet
