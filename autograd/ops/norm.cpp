#include <kinet/autograd/broadcast.h>
#include <kinet/autograd/operand.h>
#include <kinet/autograd/ops/arithmetic.h>
#include <kinet/autograd/ops/indexing.h>
#include <kinet/autograd/ops/norm.h>
#include <kinet/kernels/norm.h>

namespace kinet {
namespace {

// Each of `samples` parts of the image as one long row of pixels.
Tensor in_rows(const Tensor& image, int64_t samples) {
  return image.reshape({samples, 1, image.numel() / image.size(3) / samples, image.size(3)});
}

Tensor sum_channels(const OpHalf& op, const Tensor& x, const Tensor& centre, const Tensor& d_out) {
  // A GPU gives each piece a block, and then adds up the pieces in one.
  const int64_t piece = x.device().is_cuda() ? std::max<int64_t>(ceil_div<int64_t>(x.size(2), 256), 32) : 128;
  Tensor sums = op.empty({x.size(0), ceil_div(x.size(2), piece), 2, x.size(3)});
  op.run(kernels::ChannelSums{static_cast<int>(piece), read(x), read(centre), read(d_out), write(sums)});
  return sums;
}

Normalised normalise(const char* name, const Tensor& x, bool over_batch, int64_t groups, float epsilon,
                     const Tensor& scale, const Tensor& shift) {
  const Tensor image = pitched(x);
  const Tensor scales = dense_float32(scale);
  const Tensor shifts = dense_float32(shift);
  const Op op(name, {image, scales, shifts});
  op.require_image(x);
  const int64_t channels = x.size(3);
  op.require(groups > 0 && channels % groups == 0, "cannot make ", groups, " equal groups of ", channels, " channels");
  op.require_per_channel("scale", scale, channels);
  op.require_per_channel("shift", shift, channels);

  const int64_t samples = over_batch ? 1 : x.size(0);
  const Tensor input = in_rows(image, samples);
  const Tensor centre = input.slice(2, 0, 1);
  const Tensor sums = sum_channels(op, input, centre, {});
  const Tensor moments = op.empty({samples, 1, kernels::moment_rows, channels});
  const kernels::ChannelGroups norm{static_cast<int>(groups), input.size(2), epsilon};
  const auto with_scale = [norm](const float* values) {
    return kernels::ChannelGroups{norm.groups, norm.pixels, norm.epsilon, values};
  };
  op.run(kernels::GroupMoments{.norm = with_scale(read(scales)),
                               .sums = read(sums),
                               .centre = read(centre),
                               .shift = read(shifts),
                               .moments = write(moments)});
  const Tensor out = op.result(x.shape(), x.dtype());
  op.run(kernels::ApplyMoments{.x = read(input), .table = read(moments), .out = write(in_rows(out, samples))});
  if (op.recording()) {
    op.record(out, [input = Op::save("input", input), scales = Op::save("scale", scales), shifts = Op::target(shifts),
                    moments = Op::save("moments", moments), with_scale](Backward& b) {
      const Tensor table = b.value(moments);
      const Tensor d_out = in_rows(b.d_out(), table.size(0));
      const Tensor means = table.slice(2, kernels::mean_row, kernels::mean_row + 1);
      const Tensor products = sum_channels(b, b.value(input), means, d_out);
      const Tensor through = b.empty(table.shape());
      b.run(kernels::GroupMomentsBackward{.norm = with_scale(b.read(scales)),
                                          .sums = read(products),
                                          .moments = read(table),
                                          .through = write(through),
                                          .d_scale = write(b.accumulate_into(scales)),
                                          .d_shift = write(b.accumulate_into(shifts))});
      if (!input.wanted()) return;
      b.run(kernels::ApplyMoments{.x = b.read(input),
                                  .table = read(through),
                                  .d_out = read(d_out),
                                  .out = write(b.write_or_accumulate(input))});
    });
    op.recompute(out, input,
                 [input = Op::save("input", input), moments = Op::save("moments", moments), samples](
                     const Recomputation& again, const Tensor& values) {
                   again.run(kernels::ApplyMoments{
                       .x = again.read(input), .table = again.read(moments), .out = write(in_rows(values, samples))});
                 });
  }
  const Tensor table = moments.select(1, 0);
  return {out, table.select(1, kernels::mean_row), table.select(1, kernels::variance_row)};
}

}  // namespace

Tensor softmax(const Traced& x, float scale) {
  const CalledFrom line(x.where);
  if (x.rank() > 4) return softmax(reshape(x, {-1, x.size(-1)}), scale).reshape(x.shape());
  const Tensor input = pitched(x);
  const Op op("softmax", {input});
  op.require(scale > 0, "the scale must be positive, not ", scale);
  Tensor out = op.result(x.shape(), x.dtype());
  op.run(kernels::Softmax{.x = read(input), .scale = scale, .out = write(out)});
  if (op.recording()) {
    op.record(out, [input = Op::target(input), y = Op::save("output", out), scale](Backward& b) {
      b.run(kernels::SoftmaxBackward{
          .out = b.read(y), .d_out = read(b.d_out()), .scale = scale, .d_x = write(b.write_or_accumulate(input))});
    });
  }
  return out;
}

Tensor layer_norm(const Traced& x, float epsilon) {
  const CalledFrom line(x.where);
  return layer_norm(x, epsilon, {}, {});
}

Tensor layer_norm(const Traced& x, float epsilon, const Tensor& scale, const Tensor& shift) {
  const CalledFrom line(x.where);
  if (x.rank() > 4) return layer_norm(reshape(x, {-1, x.size(-1)}), epsilon, scale, shift).reshape(x.shape());
  if (scale.defined() != shift.defined()) fail("layer_norm: needs both a scale and a shift, or neither");
  if (scale.defined() && (needs_grad(x) || needs_grad(scale) || needs_grad(shift)))
    return multiply_add(layer_norm(x, epsilon), scale, shift);
  const Tensor input = pitched(x);
  const Tensor scales = dense_float32(scale);
  const Tensor shifts = dense_float32(shift);
  const Op op("layer_norm", {input, scales, shifts});
  if (scale.defined()) op.require_per_channel("scale", scale, x.size(-1));
  if (shift.defined()) op.require_per_channel("shift", shift, x.size(-1));
  Tensor out = op.result(x.shape(), x.dtype());
  op.run(kernels::LayerNorm{
      .x = read(input), .epsilon = epsilon, .scale = read(scales), .shift = read(shifts), .out = write(out)});
  if (op.recording()) {
    op.record(out, [input = Op::save("input", input), epsilon](Backward& b) {
      b.run(kernels::LayerNorm{.x = b.read(input),
                               .epsilon = epsilon,
                               .d_out = read(b.d_out()),
                               .out = write(b.write_or_accumulate(input))});
    });
    op.recompute(out, input,
                 [input = Op::save("input", input), epsilon](const Recomputation& again, const Tensor& values) {
                   again.run(kernels::LayerNorm{.x = again.read(input), .epsilon = epsilon, .out = write(values)});
                 });
  }
  return out;
}

Normalised group_norm(const Traced& x, int groups, float epsilon, const Tensor& scale, const Tensor& shift) {
  const CalledFrom line(x.where);
  return normalise("group_norm", x, false, groups, epsilon, scale, shift);
}

Normalised batch_norm(const Traced& x, float epsilon, const Tensor& scale, const Tensor& shift) {
  const CalledFrom line(x.where);
  return normalise("batch_norm", x, true, x.size(-1), epsilon, scale, shift);
}

Tensor instance_norm(const Traced& x, float epsilon, const Tensor& scale, const Tensor& shift) {
  const CalledFrom line(x.where);
  return normalise("instance_norm", x, false, x.size(-1), epsilon, scale, shift).out;
}

Tensor normalize(const Traced& x, int axis, float epsilon) {
  const CalledFrom line(x.where);
  const Tensor wide = to_float32(x);  // Neither the squares nor 1 / epsilon fit in float16.
  const Tensor out = wide / sqrt(clamp(sum(wide * wide, {axis}), epsilon * epsilon, INFINITY));
  return is_half(x.dtype()) ? cast(out, x.dtype()) : out;
}

void move_towards(const Tensor& running, const Tensor& value, float share, float gain) {
  const Op op("move_towards", {running, value});
  evaluate(op, {.formula = kernels::Formula::move_towards, .a = running, .b = value, .p = share, .q = gain}, running);
}

}  // namespace kinet
