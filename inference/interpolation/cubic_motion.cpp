#include <kinet/autograd/ops.h>
#include <kinet/autograd/ops/image/variational.h>
#include <kinet/inference/interpolation/cubic_motion.h>
#include <kinet/models/model.h>

namespace kinet {
namespace {

// An error is the mean absolute difference, on a scale of 0 to 1, between a pixel and its match in an outer frame.
struct CubicMotionConstants {
  static constexpr RefinementEffort effort{.levels = 3, .warps = 2, .finest_warps = 1, .sweeps = 4};
  static constexpr float half_trust_error = 0.14F;  // At this error, a pixel's correction counts half.
  static constexpr float trust_exponent = 4;        // How steeply it falls off around that error.
  // An outer frame fades out as its mean error rises from twice to three times this share of the contrast.
  static constexpr float cut_error_share = 0.12F;
  static constexpr float contrast_floor = 0.03F;  // It keeps noise in a flat image from counting as a cut.
  // Of the sampling, as `Taps::sharp` counts it. A new frame that is softer than its neighbours flickers.
  static constexpr float least_sharpness = 1;
  static constexpr float steady_sharpness = 0.2F;  // Steady motion gets so much more.
};

// From 1 to 0, for each image of the batch. Across a scene cut no pixel is found again, however well some seem to
// match.
Tensor is_same_scene(const Tensor& error, const Tensor& image) {
  const Tensor contrast = mean(abs(image - mean(image, {1, 2})), {1, 2, 3}) + CubicMotionConstants::contrast_floor;
  return clamp(3.0F - mean(error, {1, 2}) / (CubicMotionConstants::cut_error_share * contrast), 0, 1);
}

// 1 where the flow leads to a place in the image, and 0 from a pixel beyond it.
Tensor stays_inside(const Tensor& flow) {
  const Tensor grid = pixel_grid(flow.size(1), flow.size(2), flow.stream());
  const Tensor grids = concat({grid, grid}, 0);
  return clamp(1.0F - sum(abs(grids + flow - warp(grids, flow)), {3}), 0, 1);
}

// The earlier and the later side are one batch of two. `flow` is in pixels of the downscaled frames.
Tensor path_corrections(const Tensor& inner, const Tensor& outer, const Tensor& flow, const Tensor& weights,
                        float cell) {
  using Constants = CubicMotionConstants;
  const Tensor motion = flow.channels(2, 4) - flow.channels(0, 2);
  const Tensor to_inner = concat({flow.channels(0, 2), flow.channels(2, 4)}, 0);
  const Tensor to_outer = to_inner + concat({-motion, motion}, 0);  // If the motion were even.
  const Tensor seen = warp(inner, to_inner);
  const Tensor expected = warp(outer, to_outer);
  const Tensor residual = refine_flow(seen, expected, zeros(to_outer.shape(), to_outer.stream()), Constants::effort);
  const Tensor acceleration = cell * residual;
  const Tensor error = mean(abs(warp(expected, residual) - seen), {3});
  const Tensor same_scene = is_same_scene(error, seen);
  const Tensor trust = same_scene * stays_inside(to_outer) /
                       (1.0F + pow(low_pass(error) / Constants::half_trust_error, Constants::trust_exponent));
  // Where the motion is erratic, the position stays uncertain, and a sharper image would only be more wrong.
  const Tensor steady = trust.slice(0, 0, 1) * trust.slice(0, 1, 2) / (1.0F + sum(acceleration * acceleration, {0, 3}));
  const Tensor sharpness =
      Constants::least_sharpness * clamp(sum(same_scene, {0}), 0, 1) + Constants::steady_sharpness * steady;
  return low_pass(concat({sum(weights * trust * acceleration, {0}), sharpness}));
}

}  // namespace

Tensor low_pass(const Tensor& map) {
  const Size size = size_of(map);
  return resize(resize(map, {.size = {ceil_div(size.width, 2), ceil_div(size.height, 2)}}), {.size = size});
}

Tensor estimate_cubic_motion(Replay& replay, int64_t kind, const NeighbourFrames& frames, int cell, const Tensor& flow,
                             int shrink, float time) {
  // A missing frame is filled with -1. That matches nothing, so it is ignored like one across a scene cut.
  const auto or_blank = [&](const Tensor& frame) {
    return frame.defined() ? frame : full(frames.first.shape(), -1, flow.stream());
  };
  // How far Lagrange's cubic lies from the straight line, for each unit of acceleration at a frame so far away.
  const auto weight = [&](float distance) {
    return full({1, 1, 1, 1}, time * (1 - time) * (2 - distance) / 6, flow.stream());
  };
  const auto side = static_cast<float>(cell);
  const Replay::Tensors inputs{concat({frames.first, frames.last}, 0),
                               concat({or_blank(frames.before), or_blank(frames.after)}, 0),
                               resize(flow, {.size = size_of(frames.first), .gain = static_cast<float>(shrink) / side}),
                               concat({weight(time), weight(1 - time)}, 0)};
  return replay.run(kind, inputs, [&](const Replay::Tensors& in) {
    return Replay::Tensors{path_corrections(in[0], in[1], in[2], in[3], side)};
  })[0];
}

}  // namespace kinet
