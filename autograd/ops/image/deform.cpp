#include <kinet/autograd/fusion.h>
#include <kinet/autograd/operand.h>
#include <kinet/autograd/ops/arithmetic.h>
#include <kinet/autograd/ops/image/deform.h>
#include <kinet/autograd/ops/image/epilogue.h>
#include <kinet/autograd/ops/image/weight.h>
#include <kinet/autograd/profiler.h>
#include <kinet/autograd/tuner.h>
#include <kinet/core/stream_backend.h>
#include <kinet/kernels/deform.h>
#include <kinet/kernels/matmul.h>

namespace kinet {
namespace {

using kernels::Deformation;
using Matrix = kernels::Matrices<const float>;

struct DeformBackward {
  kernels::Window window;
  int dilation, groups;
  int64_t most_columns;
  Saved x, offset, mask, weight;
  EpilogueBackward epilogue;

  void operator()(Backward& b) const {
    epilogue(b);
    const Deformation deformation{b.read(x), b.read(offset), b.read(mask), window, dilation, groups};
    const DType type = deformation.x.type;
    const Tensor d_sums = is_half(type) ? operand(b.d_out(), type) : to_float32(b.d_out());
    const kernels::Activations<const float> d_out = read(d_sums);
    const Tensor filters = is_half(type) ? working_copy(b.value(weight), type, false) : b.value(weight);
    const int depth = deformation.depth();
    const Scratch<std::byte> scratch(b.stream().pool(), std::min(most_columns, d_out.count()) * depth * size_of(type));
    auto* const columns = reinterpret_cast<float*>(scratch.data());
    const std::array gradients{b.accumulate_into(x), b.accumulate_into(offset), b.accumulate_into(mask),
                               b.accumulate_into(weight)};
    kernels::for_column_runs(d_out, most_columns, [&](int64_t first, int64_t count) {
      const auto& [d_x, d_offset, d_mask, d_weight] = gradients;
      const auto rows = static_cast<int>(count);
      const auto matrix = [&]<class T>(T* data, int height, int width, int64_t pitch) {
        return kernels::Matrices<T>{.data = data, .rows = height, .columns = width, .pitch = pitch, .type = type};
      };
      const Matrix d_part =
          matrix(kernels::advance(d_out.data, type, first * d_out.pitch), rows, d_out.channels, d_out.pitch);
      if (d_weight.defined()) {
        b.run(kernels::SampleColumns{deformation, {columns, first, count}});
        b.run(kernels::Matmul{1,
                              d_part.transpose(),
                              matrix(static_cast<const float*>(columns), rows, depth, depth),
                              {write(d_weight), d_out.channels, depth, depth},
                              true});
      }
      if (!d_x.defined() && !d_offset.defined() && !d_mask.defined()) return;
      const kernels::Activations<const float> values = read(filters);
      b.run(kernels::Matmul{1, d_part, matrix(values.data, d_out.channels, depth, depth),
                            matrix(columns, rows, depth, depth)});
      const kernels::Columns<const float> d_columns{columns, first, count};
      b.run(kernels::DeformationBackward{deformation, d_columns, write(d_x), write(d_offset), write(d_mask)});
    });
  }
};

Tensor deform(const Tensor& x, const Tensor& offset, const Tensor& mask, const Tensor& weight, const Tensor& bias,
              const DeformOptions& options, const Fused& fused, bool in_tiles) {
  const bool keeps_logits = options.mask_is_logits && in_tiles &&
                            !any_needs_grad({x, offset, mask, weight, bias, fused.residual, fused.activation.slope()});
  // Columns have no gaps, so in 16 bits each tap's channels must be whole vec8s.
  const bool rounds =
      x.rank() == 4 && x.device().is_cuda() && is_half(x.dtype()) && x.size(3) % kernels::vec8_size == 0;
  const Tensor input = in_tiles ? operand(x, x.dtype()) : rounds ? pitched(x) : pitched_float32(x);
  const Tensor offsets = pitched_float32(offset);
  const Tensor gains = pitched_float32(options.mask_is_logits && !keeps_logits ? sigmoid(mask) : mask);
  const Tensor filters = rounds ? copyable_weight(dense_weight(weight)) : dense_weight(weight);
  Epilogue epilogue(bias, fused);
  Op op("deform_conv2d", epilogue.after({input, offsets, gains, filters}));
  op.require_image(x);
  op.require_image(mask);
  ConvGeometry geometry = options.geometry;
  op.require(geometry.groups == 1 && geometry.dilation == 1 && geometry.stride.y == geometry.stride.x,
             "its geometry takes one stride and no groups. Give a dilation in its options.");
  geometry.dilation = options.dilation;
  const Shape shape = conv_output_shape(op, x.shape(), weight.shape(), geometry);
  const int64_t taps = weight.size(1) * weight.size(2);
  const int64_t groups = std::max<int64_t>(mask.size(3) / taps, 1);
  op.require(
      mask.shape() == shape.with_channels(groups * taps) && offset.shape() == shape.with_channels(2 * groups * taps),
      "a result of ", shape, " from ", taps, " taps needs a mask of ", shape.with_channels(groups * taps),
      " and offsets of twice the channels, got ", mask.shape(), " and ", offset.shape());
  op.require(x.size(3) % groups == 0, "cannot make ", groups, " equal groups of ", x.size(3), " channels");

  const int64_t usual = x.device().is_cuda() ? 1 << 25 : 1 << 22;
  const int64_t most_columns =
      std::max<int64_t>((options.most_values > 0 ? options.most_values : usual) / (taps * x.size(3)), 1);
  const kernels::Window window = window_of(weight.shape(), options.geometry);
  Tensor out = epilogue.output(op, shape, x, input.dtype());
  Profiler::count_products(shape.numel() * taps * x.size(3));
  const Deformation deformation{read(input), read(offsets),    read(gains),
                                window,      options.dilation, static_cast<int>(groups)};
  if (in_tiles) {
    const Tensor packed =
        packed_copy(filters, x.dtype(),
                    kernels::DeformInTiles::packing(window, deformation.x.channels, static_cast<int>(shape[3])));
    op.run(kernels::DeformInTiles{deformation, keeps_logits, read(packed), epilogue.tensors().arguments(), write(out)});
  } else {
    op.run(kernels::DeformConv{deformation, read(filters), epilogue.tensors().arguments(), write(out), most_columns,
                               packing_of(filters, op.recording()),
                               read(rounds ? working_copy(filters, x.dtype(), false) : filters)});
  }
  if (op.recording()) {
    op.record(out, DeformBackward{window, options.dilation, static_cast<int>(groups), most_columns,
                                  Op::save("input", input), Op::save("offsets", offsets), Op::save("mask", gains),
                                  Op::save("weight", filters), epilogue.backward()});
  }
  return out;
}

bool fits_tiles(const Tensor& x, const Tensor& mask, const Tensor& weight) {
  if (!fuses(x) || !is_half(x.dtype()) || x.rank() != 4 || mask.rank() != 4 || weight.rank() != 4 ||
      weight.numel() == 0)
    return false;
  const int64_t groups = std::max<int64_t>(mask.size(3) / (weight.size(1) * weight.size(2)), 1);
  return x.size(3) % (groups * kernels::vec8_size) == 0 && weight.numel() <= INT32_MAX / 8 &&
         kernels::DeformInTiles::shared_bytes(weight.size(0), mask.size(3)) <= x.stream().backend().gpu().shared_bytes;
}

}  // namespace

Tensor deform_conv2d(const Tensor& x, const Tensor& offset, const Tensor& mask, const Tensor& weight,
                     const Tensor& bias, const DeformOptions& options, const Fused& fused, SourceLine where) {
  const CalledFrom line(where);
  if (!fits_tiles(x, mask, weight)) return deform(x, offset, mask, weight, bias, options, fused, false);
  const auto run = [&](size_t form, const std::vector<Tensor>& in) {
    return std::vector{deform(in[0], in[1], in[2], in[3], bias, options, with_tensors(fused, in[4], in[5]), form == 0)};
  };
  return run_tuned("deformable convolution", {x, offset, mask, weight, fused.residual, fused.into},
                   {{"fused", "composed"}, run})[0];
}

}  // namespace kinet
