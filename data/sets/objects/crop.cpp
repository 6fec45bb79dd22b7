#include <kinet/data/sets/objects/crop.h>

#include <algorithm>
#include <cmath>

namespace kinet {
namespace {

/// Two pixels of an axis, with weights in 32nds. One that lies outside the frame has none.
struct Neighbours {
  std::array<int, 2> pixel;
  std::array<int, 2> weight;

  Neighbours(int position, int length, bool mirrored) : pixel(), weight() {
    for (int i = 0; i < 2; ++i) {
      const int at = (position >> 5) + i;
      if (at < 0 || at >= length) continue;
      pixel.at(i) = mirrored ? length - 1 - at : at;
      weight.at(i) = i == 0 ? 32 - (position & 31) : position & 31;
    }
  }
};

}  // namespace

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

Image warp_frame(const Image& frame, const Crop& crop, bool mirrored) {
  const std::vector<int> positions = sample_positions(crop);
  std::vector<Neighbours> columns;
  columns.reserve(crop.size.width);
  for (int x = 0; x < crop.size.width; ++x) columns.emplace_back(positions[x], frame.size().width, mirrored);

  Image image(crop.size, 3, frame.bits());
  int64_t index = 0;
  for (int y = 0; y < crop.size.height; ++y) {
    const Neighbours rows(positions[crop.size.width + y], frame.size().height, false);
    for (const Neighbours& column : columns) {
      for (int c = 0; c < 3; ++c) {
        const auto across = [&](int row) {
          return column.weight[0] * frame.colour(column.pixel[0], row, c) +
                 column.weight[1] * frame.colour(column.pixel[1], row, c);
        };
        image.set_level(index++,
                        (rows.weight[0] * across(rows.pixel[0]) + rows.weight[1] * across(rows.pixel[1]) + 512) >> 10);
      }
    }
  }
  return image;
}

void normalise_colours(std::span<float> pixels) {
  for (size_t i = 0; i < pixels.size(); i += 3) {
    std::swap(pixels[i], pixels[i + 2]);
    for (size_t c = 0; c < 3; ++c) pixels[i + c] = (pixels[i + c] - colour_means.at(c)) / colour_deviations.at(c);
  }
}

}  // namespace kinet
