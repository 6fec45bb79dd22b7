#include <kinet/core/base/error.h>
#include <kinet/data/formats/flow.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace kinet {
namespace {

using Colour = std::array<int, 3>;

// Six ramps, from red through yellow, green, cyan, blue and magenta.
std::vector<Colour> colour_wheel() {
  std::vector<Colour> wheel;
  Colour corner{255, 0, 0};
  for (const auto& [length, channel] : {std::pair{15, 1}, {6, 0}, {4, 2}, {11, 1}, {13, 0}, {6, 2}}) {
    for (int i = 0; i < length; ++i)
      wheel.emplace_back(corner).at(channel) = std::abs(corner.at(channel) - 255 * i / length);
    corner.at(channel) = 255 - corner.at(channel);
  }
  return wheel;
}

void require_whole(const FlowField& flow) {
  const int64_t pixels = int64_t{flow.size.width} * flow.size.height;
  if (std::ssize(flow.valid) != pixels || std::ssize(flow.vectors) != 2 * pixels)
    fail("the flow's arrays do not fit its size, ", flow.size, ". It may have been moved from.");
}

}  // namespace

FlowField::FlowField(Size field_size)
    : size(field_size),
      vectors(Shape{size.height, size.width, 2}.numel()),
      valid(Shape{size.height, size.width}.numel(), 1) {}

void FlowField::forget(int64_t pixel) {
  vectors.at(2 * pixel) = vectors.at(2 * pixel + 1) = 0;
  valid.at(pixel) = 0;
}

Image colour_flow(const FlowField& flow, std::optional<float> radius) {
  require_whole(flow);
  if (radius && !(*radius > 0)) fail<UsageError>("the radius of a flow's picture must be positive, not ", *radius);
  const auto length = [&](size_t i) {
    return flow.valid[i] != 0 ? std::hypot(flow.vectors.at(2 * i), flow.vectors.at(2 * i + 1)) : 0;
  };
  float full = radius.value_or(0);
  for (size_t i = 0; i < flow.valid.size() && !radius; ++i) full = std::max(full, length(i));

  static const std::vector<Colour> wheel = colour_wheel();
  Image image(flow.size);
  for (size_t i = 0; i < flow.valid.size(); ++i) {
    if (flow.valid[i] == 0 || !std::isfinite(length(i))) continue;
    const double turn = std::atan2(flow.vectors[2 * i + 1], flow.vectors[2 * i]) / (2 * std::numbers::pi);
    const double place = (turn < 0 ? turn + 1 : turn) * 54;  // Of 55 entries: the last does not blend into the first.
    const auto below = std::min(static_cast<size_t>(place), wheel.size() - 2);
    const double reach = full > 0 ? length(i) / full : 0;
    for (size_t c = 0; c < 3; ++c) {
      const double hue = std::lerp(wheel[below].at(c), wheel[below + 1].at(c), place - static_cast<double>(below));
      image.data()[3 * i + c] = static_cast<uint8_t>(reach <= 1 ? 255 - reach * (255 - hue) : hue / reach);
    }
  }
  return image;
}

Image occlusion_mask(const FlowField& forward, const FlowField& backward) {
  require_whole(forward);
  require_whole(backward);
  if (forward.size != backward.size)
    fail("an occlusion mask needs two flows of one size, not ", forward.size, " and ", backward.size);
  const int width = forward.size.width;
  const int height = forward.size.height;
  const auto back_at = [&](float x, float y, int component) {
    const auto value = [&](float column, float row) {
      return backward.vectors[2 * (std::clamp<int64_t>(std::llround(row), 0, height - 1) * width +
                                   std::clamp<int64_t>(std::llround(column), 0, width - 1)) +
                              component];
    };
    const auto along = [&](float row) {
      return std::lerp(value(std::floor(x), row), value(std::floor(x) + 1, row), x - std::floor(x));
    };
    return std::lerp(along(std::floor(y)), along(std::floor(y) + 1), y - std::floor(y));
  };
  Image mask(forward.size, 1);
  for (int64_t i = 0; i < std::ssize(forward.valid); ++i) {
    const float u = forward.vectors[2 * i];
    const float v = forward.vectors[2 * i + 1];
    const int64_t row = i / width;
    const float x = static_cast<float>(i % width) + u;
    const float y = static_cast<float>(row) + v;
    const bool stays = forward.valid[i] != 0 && x >= -0.5F && x <= static_cast<float>(width) - 0.5F && y >= -0.5F &&
                       y <= static_cast<float>(height) - 0.5F;
    const float back_u = stays ? back_at(x, y, 0) : 0;
    const float back_v = stays ? back_at(x, y, 1) : 0;
    const auto square = [](float a, float b) { return a * a + b * b; };
    const bool returns = square(u + back_u, v + back_v) <= 0.01F * (square(u, v) + square(back_u, back_v)) + 0.5F;
    mask.set_level(i, stays && returns ? 0 : 255);
  }
  return mask;
}

FlowField to_flow(const Tensor& tensor) {
  if ((tensor.rank() != 3 && (tensor.rank() != 4 || tensor.size(0) != 1)) || tensor.size(-1) != 2) {
    fail("to_flow: needs [H, W, 2] or [1, H, W, 2], got ", tensor.shape());
  }
  FlowField flow({static_cast<int>(tensor.size(-2)), static_cast<int>(tensor.size(-3))});
  tensor.copy_to_host(flow.vectors.data(), DType::float32);
  if (!std::all_of(flow.vectors.begin(), flow.vectors.end(), [](float value) { return std::isfinite(value); })) {
    fail<NonFinite>("the flow holds NaN or infinity. Check the weights.");
  }
  return flow;
}

}  // namespace kinet
