#include <kinet/autograd/op.h>
#include <kinet/autograd/ops.h>
#include <kinet/inference/interpolation/pair_analysis.h>
#include <kinet/kernels/frames.h>

#include <algorithm>

namespace kinet {
namespace {

// The scale is the largest at which all but `fast_share` of the pixels move by less than `longest_motion`. Lengths are
// in pixels.
struct ScaleChoice {
  static constexpr float longest_motion = 30;  // About what IFRNet follows.
  static constexpr float fast_share = 0.05F;
  static constexpr int most_halvings = 6;
  static constexpr int least_side = 64;
  static constexpr int downscaled_side = 176;        // The longer one, at most.
  static constexpr int64_t most_pixels = 4'200'000;  // That the network sees.
  // Beyond 5K the frames themselves take gigabytes, so the network sees fewer pixels.
  static constexpr int64_t huge_frame_pixels = 16'000'000;
  static constexpr int64_t most_pixels_if_huge = 1'000'000;
};

bool can_shrink(Size size, int factor) { return std::min(size.width, size.height) / factor >= ScaleChoice::least_side; }

}  // namespace

Tensor shrink_frame(const Tensor& frame, int factor) {
  if (factor == 1) return frame.channels(0, 3);
  const Op op("shrink", {frame});
  Tensor out = op.empty({1, ceil_div<int64_t>(frame.size(1), factor), ceil_div<int64_t>(frame.size(2), factor), 3});
  op.run(kernels::Shrink{read(frame), factor, write(out)});
  return out;
}

int downscale_factor(Size size) {
  return std::max(ceil_div(std::max(size.width, size.height), ScaleChoice::downscaled_side), 3);
}

int least_shrink(Size size) {
  const bool huge = int64_t{size.width} * size.height > ScaleChoice::huge_frame_pixels;
  const int64_t most = huge ? ScaleChoice::most_pixels_if_huge : ScaleChoice::most_pixels;
  int factor = 1;
  while (int64_t{size.width / factor} * (size.height / factor) > most) factor *= 2;
  return factor;
}

// Behind the scene change's floats comes the share of pixels that are too fast, for each number of halvings.
Tensor PairAnalysis::measure(const Tensor& first, const Tensor& last, Size size, const InterpolationModel* network) {
  Tensor statistics = zeros({SceneChange::buffer_size + ScaleChoice::most_halvings}, first.stream());
  SceneChange::measure(first, last, statistics);
  if (network == nullptr || !can_shrink(size, 2)) return statistics;
  const Tensor flow = pitched(network->interpolate(first, last, full({1}, 0.5F, first.stream())).flow);
  const float limit = ScaleChoice::longest_motion / static_cast<float>(downscale_factor(size));
  const Tensor shares = statistics.slice(0, SceneChange::buffer_size, statistics.numel());
  Op("count_fast_pixels", {flow})
      .run(kernels::CountFastPixels{read(flow), limit, ScaleChoice::most_halvings, write(shares)});
  return statistics;
}

PairAnalysis PairAnalysis::from(const float* statistics, Size size, bool chooses_scale) {
  const float* shares = statistics + SceneChange::buffer_size;
  int halvings = 0;
  while (halvings < ScaleChoice::most_halvings && shares[halvings] > ScaleChoice::fast_share &&
         can_shrink(size, 2 << halvings))
    ++halvings;
  return {SceneChange::from(statistics), chooses_scale ? std::max(1 << halvings, least_shrink(size)) : 1};
}

}  // namespace kinet
