#include <kinet/autograd/ops.h>
#include <kinet/autograd/ops/image/variational.h>
#include <kinet/inference/bend.h>
#include <kinet/inference/interpolation.h>
#include <kinet/inference/survey.h>

namespace kinet::interpolating {
namespace {

Tensor softened(const Tensor& map) {
  const Size size = size_of(map);
  return resize(resize(map, {.size = {ceil_div(size.width, 2), ceil_div(size.height, 2)}}), {.size = size});
}

// From 1 to 0, for each picture of the batch. Across a scene cut no pixel is found again, however well some seem to
// match.
Tensor is_same_scene(const Tensor& error, const Tensor& seen) {
  const Tensor contrast = mean(abs(seen - mean(seen, {1, 2})), {1, 2, 3}) + 0.03F;
  return clamp(3.0F - mean(error, {1, 2}) / (0.12F * contrast), 0, 1);
}

Tensor on_both_sides(const Tensor& sides) { return sides.slice(0, 0, 1) * sides.slice(0, 1, 2); }
Tensor squared_length(const Tensor& vectors) { return sum(vectors * vectors, {0, 3}); }

// 1 where the flow leads to a place in the picture, and 0 from a pixel beyond it.
Tensor stays_inside(const Tensor& flow) {
  const Tensor grid = pixel_grid(flow.size(1), flow.size(2), flow.stream());
  const Tensor grids = concat({grid, grid}, 0);
  return clamp(1.0F - sum(abs(grids + flow - warp(grids, flow)), {3}), 0, 1);
}

// The two sides are one batch. `flow` is in pixels of the miniatures, each of which is `cell` of the frame's.
Tensor bend_from(const Tensor& inner, const Tensor& outer, const Tensor& flow, const Tensor& shares, float cell) {
  constexpr RefinementEffort effort{.levels = 3, .warps = 2, .finest_warps = 1, .sweeps = 4};
  const Tensor motion = flow.channels(2, 4) - flow.channels(0, 2);
  const Tensor to_inner = concat({flow.channels(0, 2), flow.channels(2, 4)}, 0);
  const Tensor straight = to_inner + concat({-motion, motion}, 0);
  const Tensor seen = warp(inner, to_inner);
  const Tensor expected = warp(outer, straight);
  const Tensor miss = refine_flow(seen, expected, zeros(straight.shape(), straight.stream()), effort);
  const Tensor acceleration = cell * miss;
  const Tensor error = mean(abs(warp(expected, miss) - seen), {3});
  const Tensor in_view = is_same_scene(error, seen) * stays_inside(straight);
  const Tensor trust = in_view / (1.0F + pow(softened(error) / 0.14F, 4));
  const Tensor followed = on_both_sides(trust);
  // Where the motion is erratic, the place stays in doubt, and a sharper picture would only be more wrong.
  const Tensor steadiness = followed / (1.0F + squared_length(acceleration));
  const Tensor jerk = squared_length(acceleration.slice(0, 0, 1) - acceleration.slice(0, 1, 2));
  const Tensor jerkiness = jerk / (jerk + 1.0F + 0.1F * cell * cell * squared_length(motion));
  const Tensor doubt = on_both_sides(in_view) * clamp(2 * (1.0F - followed) + 0.3F * jerkiness, 0, 0.8F);
  return softened(concat({sum(shares * trust * acceleration, {0}), steadiness, doubt}));
}

}  // namespace

Tensor find_bend(Interpolation& running, const Surroundings& frames, Size size, const Tensor& flow, int shrink,
                 float time) {
  const Stream& stream = running.stream();
  // No picture is like this, so it counts as another scene.
  const auto or_unlike = [&](const Tensor& frame) {
    return frame.defined() ? frame : full(frames.first.shape(), -1, stream);
  };
  // How far Lagrange's cubic lies from the straight line, for each unit of acceleration at a frame so far away. Real
  // clips score a little higher with this gain than with 1.
  constexpr float gain = 1.15F;
  const auto share = [&](float distance) {
    return full({1, 1, 1, 1}, gain * time * (1 - time) * (2 - distance) / 6, stream);
  };
  const auto cell = static_cast<float>(miniature_factor(size));
  const Replay::Tensors inputs{concat({frames.first, frames.last}, 0),
                               concat({or_unlike(frames.before), or_unlike(frames.after)}, 0),
                               resize(flow, {.size = size_of(frames.first), .gain = static_cast<float>(shrink) / cell}),
                               concat({share(time), share(1 - time)}, 0)};
  return running.replay().run(kind_at(Interpolation::bending, size), inputs, [&](const Replay::Tensors& in) {
    return Replay::Tensors{bend_from(in[0], in[1], in[2], in[3], cell)};
  })[0];
}

}  // namespace kinet::interpolating
