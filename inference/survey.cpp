#include <kinet/autograd/op.h>
#include <kinet/autograd/ops.h>
#include <kinet/inference/interpolation.h>
#include <kinet/inference/survey.h>
#include <kinet/kernels/frames.h>

#include <algorithm>

namespace kinet::interpolating {
namespace {

using kernels::MatchBlocks;

// IFRNet follows motions of up to about 30 pixels. The scale is the largest at which all but 5% of the pixels move
// less.
constexpr float longest_motion = 30;
constexpr float allowed_share = 0.05F;
constexpr int halvings = 6;
constexpr int least_side = 64;
constexpr int miniature_side = 176;

// The floats of a survey, in order.
constexpr int costs_of_pair = MatchBlocks::blocks * MatchBlocks::offsets;
constexpr int lights_place = 2 * costs_of_pair;  // Of both thumbnails: brightness, spread, and contrast.
constexpr int shares_place = lights_place + 6;

bool can_shrink(Size size, int factor) { return std::min(size.width, size.height) / factor >= least_side; }

Tensor thumbnail(const Tensor& small) {
  return shrunk(resize(small, {.size = {3 * MatchBlocks::width, 3 * MatchBlocks::height}}), 3);
}

Tensor mean_magnitude(const Tensor& x) { return mean(leaky_relu(x, -1), {1, 2, 3}); }

float matched_difference(const float* costs) {
  float total = 0;
  for (const float* block = costs; block != costs + costs_of_pair; block += MatchBlocks::offsets)
    total += *std::min_element(block, block + MatchBlocks::offsets);
  return total / MatchBlocks::blocks;
}

}  // namespace

const int64_t Survey::numbers = shares_place + halvings;

Tensor shrunk(const Tensor& frame, int factor) {
  if (factor == 1) return frame.channels(0, 3);
  const Op op("shrink", {frame});
  Tensor out = op.empty({1, ceil_div<int64_t>(frame.size(1), factor), ceil_div<int64_t>(frame.size(2), factor), 3});
  op.run(kernels::Shrink{read(frame), factor, write(out)});
  return out;
}

int miniature_factor(Size size) { return std::max(ceil_div(std::max(size.width, size.height), miniature_side), 3); }

Tensor miniature(const Tensor& frame) { return shrunk(frame, miniature_factor(size_of(frame))); }

int least_shrink(Size size) {
  int factor = 1;
  const int64_t most = int64_t{size.width} * size.height > 16'000'000 ? 1'000'000 : 4'200'000;
  while (int64_t{size.width / factor} * (size.height / factor) > most) factor *= 2;
  return factor;
}

Tensor Survey::start(Interpolation& running, const Tensor& first, const Tensor& last, Size size) {
  const auto work = [&](const Replay::Tensors& in) {
    const Tensor found = zeros({numbers}, running.stream());
    const Tensor both = concat({thumbnail(in[0]), thumbnail(in[1])}, 0);
    const Tensor brightness = mean(both, {1, 2, 3});
    const Tensor spread = mean_magnitude(both - brightness);
    const Tensor lights = concat({brightness, spread, mean_magnitude(both - mean(both, {1, 2}))}, 0);
    assign(found.slice(0, lights_place, shares_place), lights.reshape({6}));
    const Tensor levelled = (both - brightness) / (spread + 0.004F);
    const auto versions = [&](int i) { return concat({both.slice(0, i, i + 1), levelled.slice(0, i, i + 1)}, 0); };
    const Tensor ours = versions(0);
    const Tensor theirs = versions(1);
    Op("match_blocks", {ours, theirs}).run(MatchBlocks{read(ours), read(theirs), write(found)});
    if (!running.chooses_scale() || !can_shrink(size, 2)) return Replay::Tensors{found};

    const Tensor flow = pitched(running.network().interpolate(in[0], in[1], full({1}, 0.5F, running.stream())).flow);
    Op("count_fast_pixels", {flow})
        .run(kernels::CountFastPixels{read(flow), longest_motion / static_cast<float>(miniature_factor(size)), halvings,
                                      write(found.slice(0, shares_place, numbers))});
    return Replay::Tensors{found};
  };
  return running.replay().run(kind_at(Interpolation::surveying, size), {first, last}, work)[0];
}

Survey::Survey(const Interpolation& running, const float* found, Size size) {
  const float* brightness = found + lights_place;
  const float* spread = brightness + 2;
  const float* contrast = spread + 2;
  // The constant keeps noise in a flat picture from counting as a cut.
  constexpr float flat = 0.06F;
  change = matched_difference(found) / (flat + (contrast[0] + contrast[1]) / 2);
  const float weaker = std::min(spread[0], spread[1]);
  const bool gentle = std::abs(brightness[0] - brightness[1]) + std::abs(spread[0] - spread[1]) < 0.25F;
  change_beside_light = gentle ? matched_difference(found + costs_of_pair) * weaker / (flat + weaker) : change;

  if (!running.chooses_scale()) return;
  for (int i = 0; i < halvings && found[shares_place + i] > allowed_share && can_shrink(size, 2 * shrink); ++i)
    shrink *= 2;
  shrink = std::max(shrink, least_shrink(size));
}

}  // namespace kinet::interpolating
