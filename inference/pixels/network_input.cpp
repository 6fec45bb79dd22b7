#include <kinet/autograd/op.h>
#include <kinet/autograd/ops.h>
#include <kinet/inference/pixels/network_input.h>
#include <kinet/kernels/frames.h>

#include <algorithm>

namespace kinet {
namespace {

constexpr float wanted_range = 0.5F;

}  // namespace

Tensor shrink_frame(const Tensor& frame, int factor) {
  if (factor == 1 && frame.size(3) == 3) return frame;
  const Op op("shrink", {frame});
  Tensor out = op.empty({1, ceil_div<int64_t>(frame.size(1), factor), ceil_div<int64_t>(frame.size(2), factor), 3});
  op.run(kernels::Shrink{read(frame), factor, write(out)});
  return out;
}

int downscale_factor(Size size) {
  constexpr int longest_side = 176;
  return std::max(ceil_div(std::max(size.width, size.height), longest_side), 3);
}

Tensor thumbnails_of(const Tensor& frames) {
  const auto [width, height] = thumbnail_size;
  const Tensor stacked = resize(frames, {.size = {3 * width, 3 * height}}).reshape({1, -1, 3 * width, 3});
  return shrink_frame(stacked, 3).reshape({-1, height, width, 3});
}

// A thumbnail's extremes are those of the scene, and not of a hot pixel. Finer details reach further, so they get room.
Tensor ContrastStretch::measure(const Tensor& thumbnails) {
  constexpr float most_gain = 500;
  const Tensor rows = clamp(thumbnails, 0, 1).reshape({thumbnails.size(0) * thumbnails.size(1), -1});
  const Tensor low = min(min(rows, 1).values, 0, true).values;
  const Tensor high = max(max(rows, 1).values, 0, true).values;
  const Tensor range = clamp(high - low, wanted_range / most_gain, wanted_range);
  const Tensor gain = wanted_range / range;
  // The level that stays where it is: black for a dark scene, white for a bright one.
  const Tensor pivot = low / (1.0F - range);
  return concat({gain, pivot}, 0);
}

ContrastStretch ContrastStretch::for_bits(int bits) const {
  constexpr float fewest_steps = 16;
  return std::ldexp(wanted_range / gain, bits) < fewest_steps ? ContrastStretch() : *this;
}

Tensor ContrastStretch::spread(const Tensor& frame) const {
  return gain > 1 ? clamp(affine(frame, gain, offset), 0, 1) : frame;
}

Tensor ContrastStretch::spread(const Tensor& frame, const Tensor& measured) {
  return clamp(lerp(measured.slice(0, 1, 2), frame, measured.slice(0, 0, 1)), 0, 1);
}

}  // namespace kinet
