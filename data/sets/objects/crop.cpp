#include <kinet/data/sets/objects/crop.h>

#include <algorithm>
#include <cmath>

namespace kinet {

Crop Crop::unscaled(Size frame) {
  const Size padded{(frame.width | 31) + 1, (frame.height | 31) + 1};
  return {std::floor(frame.width / 2.0), std::floor(frame.height / 2.0), static_cast<double>(padded.width), padded};
}

Box Crop::to_image(const Box& box) const {
  const auto across = [&](float value) { return static_cast<float>(scale() * (value - x) + size.width / 2.0); };
  const auto down = [&](float value) { return static_cast<float>(scale() * (value - y) + size.height / 2.0); };
  return {across(box.left), down(box.top), across(box.right), down(box.bottom)};
}

Box Crop::to_frame(const Box& box) const {
  const auto across = [&](float value) { return static_cast<float>((value - size.width / 2.0) / scale() + x); };
  const auto down = [&](float value) { return static_cast<float>((value - size.height / 2.0) / scale() + y); };
  return {across(box.left), down(box.top), across(box.right), down(box.bottom)};
}

std::vector<int> sample_positions(const Crop& crop) {
  const double step = crop.span / crop.size.width;
  const int64_t left = std::llrint(1024 * (crop.x - step * crop.size.width / 2));
  const double top = crop.y - step * crop.size.height / 2;
  std::vector<int> positions;
  const auto add = [&](int64_t in_1024ths) { positions.push_back(static_cast<int>((in_1024ths + 16) >> 5)); };
  for (int x = 0; x < crop.size.width; ++x) add(std::llrint(1024 * step * x) + left);
  for (int y = 0; y < crop.size.height; ++y) add(std::llrint(1024 * (step * y + top)));
  return positions;
}

}  // namespace kinet
