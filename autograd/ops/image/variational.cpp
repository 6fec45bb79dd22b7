#include <kinet/autograd/copy.h>
#include <kinet/autograd/op.h>
#include <kinet/autograd/ops/arithmetic.h>
#include <kinet/autograd/ops/image/sampling.h>
#include <kinet/autograd/ops/image/variational.h>
#include <kinet/kernels/variational.h>

namespace kinet {
namespace {

// In place.
void solve_for_flow(const Tensor& first, const Tensor& last, const Tensor& flow, int warps, int sweeps) {
  const Op op("refine_flow", {first, last});
  const Tensor blurred = op.empty(first.shape());
  const Tensor warped = op.empty(first.shape());
  const Tensor equations = op.empty(first.shape().with_channels(kernels::FlowEquations::floats));
  op.run(kernels::WarpSmoothly{read(first), {}, write(blurred)});
  for (int i = 0; i < warps; ++i) {
    op.run(kernels::WarpSmoothly{read(last), read(flow), write(warped)});
    op.run(kernels::LineariseFlow{read(blurred), read(warped), read(flow), write(equations)});
    for (int half = 0; half < 2 * sweeps; ++half) op.run(kernels::RelaxFlow{read(equations), half % 2, write(flow)});
  }
}

// A coarser level hands on only its change, so the estimate keeps its fine detail.
Tensor refined_from(int level, const Tensor& first, const Tensor& last, const Tensor& estimate,
                    const RefinementEffort& effort) {
  const Size size{static_cast<int>(estimate.size(2)), static_cast<int>(estimate.size(1))};
  Tensor flow;
  if (level + 1 < effort.levels && std::min(size.width, size.height) >= 16) {
    const Size half{ceil_div(size.width, 2), ceil_div(size.height, 2)};
    const Tensor coarse = resize(estimate, {.size = half, .gain = 0.5F});
    const Tensor better =
        refined_from(level + 1, resize(first, {.size = half}), resize(last, {.size = half}), coarse, effort);
    flow = resize(better - coarse, {.size = size, .gain = 2, .residual = estimate});
  } else {
    flow = clone(estimate);
  }
  solve_for_flow(first, last, flow, level == 0 ? effort.finest_warps : effort.warps, effort.sweeps);
  return flow;
}

}  // namespace

Tensor refine_flow(const Tensor& first, const Tensor& last, const Tensor& flow, const RefinementEffort& effort) {
  const NoGrad unrecorded;
  const Op op("refine_flow", {first, last, flow});
  op.require_flow(first, flow);
  op.require(first.size(3) == 3 && last.shape() == first.shape(), "it needs two [N, H, W, 3] frames of one size, got ",
             first.shape(), " and ", last.shape());
  return refined_from(0, pitched(to_float32(first)), pitched(to_float32(last)), to_float32(flow), effort);
}

}  // namespace kinet
