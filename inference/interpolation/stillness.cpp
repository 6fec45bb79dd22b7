#include <kinet/autograd/op.h>
#include <kinet/inference/interpolation/pair_analysis.h>
#include <kinet/inference/interpolation/stillness.h>
#include <kinet/kernels/interpolation/still_pixels.h>

namespace kinet {

Tensor Stillness::input(const Tensor& frame) {
  const int shrink = least_shrink(size_of(frame));
  return shrink == 1 ? frame : shrink_frame(frame, shrink);
}

Stillness Stillness::of(const NeighbourFrames& frames, Size size, const Levels& levels) {
  using kernels::CompareFrames;
  const Op op("compare_frames", {frames.first, frames.last});
  const Tensor evidence = op.empty(frames.first.shape().with_channels(CompareFrames::channels));
  op.run(CompareFrames{{read(frames.before), read(frames.first), read(frames.last), read(frames.after)},
                       levels.gain,
                       write(evidence),
                       {K(0, 2), K(1, 20), K(2, 1.5)}});
  Tensor a = shrink_frame(evidence.channels(0, CompareFrames::range), kernels::Stillness::cell);
  for (int i = 0; i < K(5, 2); ++i) a = low_pass(a);
  return {evidence.channels(CompareFrames::range, CompareFrames::channels), a, least_shrink(size)};
}

}  // namespace kinet
