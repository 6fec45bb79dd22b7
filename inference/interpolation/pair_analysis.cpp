#include <kinet/autograd/op.h>
#include <kinet/autograd/ops.h>
#include <kinet/autograd/profiler.h>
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
  static constexpr int64_t most_pixels = 4'200'000;  // That the network sees.
  // Beyond 5K the frames themselves take gigabytes, so the network sees fewer pixels.
  static constexpr int64_t huge_frame_pixels = 16'000'000;
  static constexpr int64_t most_pixels_if_huge = 1'000'000;
};

bool can_shrink(Size size, int factor) { return std::min(size.width, size.height) / factor >= ScaleChoice::least_side; }

// The statistics are the levels, the share of pixels that are too fast for each number of halvings, and the thumbnails.
constexpr int thumbnails_start = ContrastStretch::buffer_size + ScaleChoice::most_halvings;

}  // namespace

int least_shrink(Size size) {
  const bool huge = int64_t{size.width} * size.height > ScaleChoice::huge_frame_pixels;
  const int64_t most = huge ? ScaleChoice::most_pixels_if_huge : ScaleChoice::most_pixels;
  int factor = 1;
  while (int64_t{size.width / factor} * (size.height / factor) > most) factor *= 2;
  return factor;
}

Tensor PairAnalysis::measure(const Tensor& first, const Tensor& last, Size size, const InterpolationModel* network) {
  const auto slight = KernelHook::with_share(0);
  const Tensor both = concat({first, last}, 0);
  const Tensor thumbnails = thumbnails_of(both);
  const Tensor levels = ContrastStretch::measure(thumbnails);
  const Tensor shares = zeros({ScaleChoice::most_halvings}, first.stream());
  if (network != nullptr && can_shrink(size, 2)) {
    const Tensor middle = full({1}, 0.5F, first.stream());
    const Tensor shown = ContrastStretch::spread(both, levels);
    const auto prediction = network->interpolate(shown.slice(0, 0, 1), shown.slice(0, 1, 2), middle);
    prediction.require_motion();
    const Tensor flow = pitched(prediction.flow);
    const float limit = ScaleChoice::longest_motion / static_cast<float>(downscale_factor(size));
    Op("count_fast_pixels", {flow})
        .run(kernels::CountFastPixels{read(flow), limit, ScaleChoice::most_halvings, write(shares)});
  }
  return concat({levels, shares, thumbnails.reshape({-1})}, 0);
}

PairAnalysis PairAnalysis::from(const float* statistics, Size size) {
  const float* shares = statistics + ContrastStretch::buffer_size;
  int halvings = 0;
  while (halvings < ScaleChoice::most_halvings && shares[halvings] > ScaleChoice::fast_share &&
         can_shrink(size, 2 << halvings))
    ++halvings;
  return {SceneChange::between(statistics + thumbnails_start), 1 << halvings, ContrastStretch::from(statistics)};
}

}  // namespace kinet
