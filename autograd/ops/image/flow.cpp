#include <kinet/autograd/op.h>
#include <kinet/autograd/operand.h>
#include <kinet/autograd/ops/image/flow.h>
#include <kinet/kernels/flow.h>

namespace kinet {

Tensor pixel_grid(int64_t height, int64_t width, const Stream& stream) {
  const Op op("pixel_grid", stream);
  Tensor out = op.empty({1, height, width, 2});
  op.run(kernels::PixelGrid{write(out)});
  return out;
}

Tensor convex_upsample(const Traced& flow, const Tensor& mask) {
  const CalledFrom line(flow.where);
  using Cell = kernels::ConvexShape;
  const Tensor coarse = pitched_float32(flow);
  const Tensor logits = pitched(mask);
  const Op op("convex_upsample", {coarse, logits});
  op.require_flow(mask, flow);
  op.require(mask.size(3) == int64_t{Cell::neighbours} * Cell::pixels, "its mask needs 576 channels, got ",
             mask.shape());
  Tensor out = op.empty({flow.size(0), Cell::factor * flow.size(1), Cell::factor * flow.size(2), 2});
  op.run(kernels::ConvexUpsample{read(coarse), read(logits), write(out)});
  if (op.recording()) {
    op.record(out, [coarse = Op::save("flow", coarse), logits = Op::save("mask", logits)](Backward& b) {
      b.run(kernels::ConvexUpsampleBackward{b.read(coarse), b.read(logits), read(b.d_out()),
                                            write(b.accumulate_into(coarse)), write(b.write_or_accumulate(logits))});
    });
  }
  return out;
}

Tensor carry_forward(const Tensor& flow) {
  const Tensor from = dense(flow.detach());
  const Op op("carry_forward", {from});
  op.require(from.rank() == 4 && from.size(3) == 2 && from.dtype() == DType::float32,
             "it needs a float32 [N, H, W, 2] flow, got ", from.dtype(), " ", from.shape());
  Tensor out = op.empty(from.shape());
  op.run(kernels::CarryForward{read(from), write(out), from.size(0), static_cast<int>(from.size(1)),
                               static_cast<int>(from.size(2))});
  return out;
}

}  // namespace kinet
