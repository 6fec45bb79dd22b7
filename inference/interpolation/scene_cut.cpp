#include <kinet/autograd/op.h>
#include <kinet/autograd/ops.h>
#include <kinet/inference/interpolation/pair_analysis.h>
#include <kinet/kernels/frames.h>

#include <algorithm>

namespace kinet {
namespace {

using kernels::MatchBlocks;

// The buffer holds the blocks' costs for the thumbnails as they are, and then with their light normalised. Behind
// those come the brightness, the spread and the contrast of both thumbnails.
constexpr int cost_count = MatchBlocks::blocks * MatchBlocks::offsets;
constexpr int light_start = 2 * cost_count;

Tensor thumbnail(const Tensor& small) {
  return shrink_frame(resize(small, {.size = {3 * MatchBlocks::width, 3 * MatchBlocks::height}}), 3);
}

float matched_difference(const float* costs) {
  float total = 0;
  for (const float* block = costs; block != costs + cost_count; block += MatchBlocks::offsets)
    total += *std::min_element(block, block + MatchBlocks::offsets);
  return total / MatchBlocks::blocks;
}

}  // namespace

const int64_t SceneChange::buffer_size = light_start + 6;

void SceneChange::measure(const Tensor& first, const Tensor& last, const Tensor& out) {
  const Tensor both = concat({thumbnail(first), thumbnail(last)}, 0);
  const Tensor brightness = mean(both, {1, 2, 3});
  const Tensor spread = mean(abs(both - brightness), {1, 2, 3});
  const Tensor contrast = mean(abs(both - mean(both, {1, 2})), {1, 2, 3});
  assign(out.slice(0, light_start, buffer_size), concat({brightness, spread, contrast}, 0).reshape({6}));
  const Tensor normalised = (both - brightness) / (spread + 0.004F);
  const auto versions = [&](int i) { return concat({both.slice(0, i, i + 1), normalised.slice(0, i, i + 1)}, 0); };
  const Tensor ours = versions(0);
  const Tensor theirs = versions(1);
  Op("match_blocks", {ours, theirs}).run(MatchBlocks{read(ours), read(theirs), write(out)});
}

SceneChange SceneChange::from(const float* measured) {
  const float* brightness = measured + light_start;
  const float* spread = brightness + 2;
  const float* contrast = spread + 2;
  constexpr float flat = 0.06F;  // It keeps noise in a flat image from counting as a cut.
  const float total = matched_difference(measured) / (flat + (contrast[0] + contrast[1]) / 2);
  const float weaker = std::min(spread[0], spread[1]);
  const bool gentle = std::abs(brightness[0] - brightness[1]) + std::abs(spread[0] - spread[1]) < 0.25F;
  return {total, gentle ? matched_difference(measured + cost_count) * weaker / (flat + weaker) : total};
}

}  // namespace kinet
