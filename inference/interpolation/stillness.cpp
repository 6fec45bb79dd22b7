#include <kinet/autograd/op.h>
#include <kinet/autograd/ops.h>
#include <kinet/autograd/profiler.h>
#include <kinet/inference/interpolation/pair_analysis.h>
#include <kinet/inference/interpolation/stillness.h>
#include <kinet/kernels/interpolation.h>

namespace kinet {
namespace {

Tensor ramp(const Tensor& map, float low, float high) {
  return clamp(affine(map, 1 / (high - low), low / (low - high)), 0, 1);
}

}  // namespace

Tensor Stillness::input(const Tensor& frame) {
  const int shrink = least_shrink(size_of(frame));
  return shrink == 1 ? frame : shrink_frame(frame, shrink);
}

Stillness Stillness::of(const NeighbourFrames& frames, Size size, const ContrastStretch& levels) {
  using kernels::CompareFrames;
  const auto slight = KernelHook::with_share(0);
  const Op op("compare_frames", {frames.first, frames.last});
  const Tensor evidence = op.empty(frames.first.shape().with_channels(CompareFrames::channels));
  op.run(CompareFrames{
      {read(frames.before), read(frames.first), read(frames.last), read(frames.after)}, levels.gain, write(evidence)});
  const auto channel = [](const Tensor& map, int which) { return map.channels(which, which + 1); };
  const Tensor near =
      low_pass(low_pass(shrink_frame(evidence.channels(0, CompareFrames::range), kernels::Stillness::cell)));
  // An overlay lies on a picture that moves far around it. A still scene that a limb crosses does not.
  const Size cells = size_of(near);
  const Tensor wide = low_pass(shrink_frame(near, ceil_div(std::max(cells.width, cells.height), 16)));
  const Tensor overlay = ramp(channel(near, CompareFrames::edge), 0.005F, 0.015F) *
                         resize(ramp(channel(wide, CompareFrames::restless), 0.2F, 0.4F), {.size = cells});
  return {evidence, concat({channel(near, CompareFrames::change), overlay}), least_shrink(size)};
}

Tensor Stillness::regions_for(const Tensor& first, const Tensor& last, const Tensor& flow, int flow_shrink) const {
  if (!regions.defined()) return {};
  const auto slight = KernelHook::with_share(0);
  const Op op("check_flow", {first, last, flow});
  const Tensor errors = op.empty(regions.shape());
  op.run(kernels::CheckFlow{
      {read(first), read(last), read(flow), flow_shrink}, kernels::Stillness::cell * shrink, write(errors)});
  const Tensor near = low_pass(low_pass(errors));
  // Sampling between pixels smooths noise, and so explains a little of any change.
  const Tensor share_left = (near.channels(0, 1) + 0.125F) / (near.channels(1, 2) + 1e-3F);
  return concat({regions, ramp(share_left, 0.6F, 1.1F)});
}

}  // namespace kinet
