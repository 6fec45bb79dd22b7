#include <kinet/autograd/fusion.h>
#include <kinet/autograd/op.h>
#include <kinet/autograd/operand.h>
#include <kinet/autograd/ops/arithmetic.h>
#include <kinet/autograd/ops/image/epilogue.h>
#include <kinet/autograd/ops/image/sampling.h>
#include <kinet/autograd/ops/image/warp_gradient.h>
#include <kinet/autograd/ops/indexing.h>
#include <kinet/autograd/tuner.h>
#include <kinet/kernels/resample.h>
#include <kinet/kernels/resize.h>
#include <kinet/kernels/warp.h>

namespace kinet {

namespace {

Shape resized_shape(const Op& op, const Tensor& x, const ResizeOptions& options) {
  op.require_image(x);
  op.require(options.scale >= 0 && options.scale <= 65536, "the scale cannot be ", options.scale);
  const auto length = [&](int axis, int64_t given) {
    return options.size == Size() ? static_cast<int64_t>(static_cast<double>(x.size(axis)) * options.scale) : given;
  };
  const Shape shape{x.size(0), length(1, options.size.height), length(2, options.size.width), x.size(3)};
  op.require(shape[1] > 0 && shape[2] > 0, "the result for ", x.shape(), " would be ", shape,
             ". Give a larger size or scale.");
  op.require(!options.residual.defined() || options.residual.shape() == shape, "its residual must be ", shape, ", got ",
             options.residual.shape());
  return shape;
}

kernels::ResizeAxis resize_axis(int64_t inputs, int64_t outputs, double scale, bool align_corners) {
  if (align_corners) return {outputs > 1 ? static_cast<float>(inputs - 1) / static_cast<float>(outputs - 1) : 0, 0};
  return {static_cast<float>(scale > 0 ? 1 / scale : static_cast<double>(inputs) / static_cast<double>(outputs)), 0.5F};
}

// Both tensors are dense. They are `transposed` in backward, which adds to `to`.
void multiply_by_band(const OpHalf& op, const kernels::AxisFilter& filter, bool transposed, int axis,
                      const Tensor& from, const Tensor& to) {
  const auto lines = [&](const Tensor& x) {
    return x.reshape({axis == 1 ? x.size(0) : x.size(0) * x.size(1), 1, x.size(axis), -1});
  };
  const Tensor band = op.empty({1, 1, to.size(axis), 1 + filter.taps(transposed)});
  op.run(kernels::FilterBand{filter, transposed, write(band)});
  op.run(kernels::Resample{read(band), read(lines(from)), write(lines(to)), transposed});
}

Tensor filter_axis(const Tensor& x, int axis, int64_t length, const ResizeOptions& options) {
  const Op op("resize", {x});
  const auto [step, centre] =
      resize_axis(x.size(axis), length, options.size == Size() ? options.scale : 0, options.align_corners);
  // With antialiasing, PyTorch aligns the corners in the step alone.
  const kernels::AxisFilter filter{
      static_cast<int>(x.size(axis)),      static_cast<int>(length), step, options.antialias ? 0.5F : centre,
      options.mode == ResizeMode::bicubic, options.antialias};
  Tensor out = op.empty(x.shape().with(axis, length));
  multiply_by_band(op, filter, false, axis, x, out);
  if (op.recording()) {
    op.record(out, [input = Op::target(x), filter, axis](Backward& b) {
      multiply_by_band(b, filter, true, axis, b.d_out(), b.accumulate_into(input));
    });
  }
  return out;
}

Tensor resize_by_filter(const Tensor& x, const ResizeOptions& options) {
  const Shape shape = resized_shape(Op("resize", {x}), x, options);
  Tensor out = dense_float32(x);
  // Mixing columns is the slower pass, so it gets the image with fewer rows.
  for (const int axis : shape[1] < x.size(1) ? std::array{1, 2} : std::array{2, 1})
    out = filter_axis(out, axis, shape[axis], options);
  if (options.gain != 1) out = options.gain * out;
  if (is_half(x.dtype())) out = copy_into("cast", out, empty_padded(shape, x.stream(), x.dtype()));
  return options.residual.defined() ? options.residual + out : out;
}

Tensor resize_onto(const Tensor& x, const ResizeOptions& options, const Tensor& added) {
  const Tensor input = pitched(x);
  const Tensor residual = pitched(added);
  const Op op("resize", {input, residual});
  const Shape shape = resized_shape(op, x, options);
  const auto sampling = [&](int axis) {
    return resize_axis(x.size(axis), shape[axis], options.scale, options.align_corners);
  };
  Tensor out = op.result(shape, x.dtype());
  op.run(kernels::Resize{.x = read(input),
                         .rows = sampling(1),
                         .columns = sampling(2),
                         .gain = options.gain,
                         .out = write(out),
                         .residual = read(residual)});
  if (op.recording()) {
    op.record(out, [input = Op::target(input), residual = Op::target(residual), rows = sampling(1),
                    columns = sampling(2), gain = options.gain](Backward& b) {
      b.pass_on(residual);
      if (!input.wanted()) return;
      b.run(kernels::ResizeBackward{.d_out = read(b.d_out()),
                                    .rows = rows,
                                    .columns = columns,
                                    .gain = gain,
                                    .d_x = write(b.write_or_accumulate(input))});
    });
  }
  return out;
}

// From -1..1 to pixels, and then into the image as the padding says.
Tensor position_along(const Tensor& coordinate, int64_t size, const GridSampleOptions& options) {
  const auto length = static_cast<float>(size);
  const float span = options.align_corners ? length - 1 : length;
  Tensor place = affine(coordinate, span / 2, (length - 1) / 2);
  if (options.padding == Border::reflect && span > 0) {
    const float edge = (length - 1 - span) / 2;
    const Tensor distance = abs(place - edge);
    place = span + edge - abs(distance - 2 * span * floor(distance / (2 * span)) - span);
  }
  return options.padding == Border::zeros ? place : where(place <= 0, 0, where(place >= length - 1, length - 1, place));
}

}  // namespace

Tensor resize(const Traced& x, const ResizeOptions& options) {
  const CalledFrom line(x.where);
  if (options.mode != ResizeMode::bilinear || options.antialias) return resize_by_filter(x, options);
  const Tensor& residual = options.residual;
  if (!residual.defined()) return resize_onto(x, options, {});
  const auto fused = [&](const Tensor& image, const Tensor& added) { return resize_onto(image, options, added); };
  const auto composed = [&](const Tensor& image, const Tensor& added) { return added + fused(image, {}); };
  if (!fuses_on_its_device(x) || residual.dtype() != x.dtype() || residual.rank() != 4) return composed(x, residual);
  return fused_or_composed("resize and add", fused, composed, x, residual);
}

Tensor repeat_pixels(const Traced& x, int factor) {
  const CalledFrom line(x.where);
  Op("repeat_pixels", {x}).require_image(x);
  const Tensor out = empty_padded({x.size(0), x.size(1), factor, x.size(2), factor, x.size(3)}, x.stream(), x.dtype());
  assign(out, pitched(x).reshape(out.shape().with(2, 1).with(4, 1)));
  return out.reshape({x.size(0), x.size(1) * factor, x.size(2) * factor, x.size(3)});
}

Tensor warp(const Tensor& image, const Tensor& flow, const Tensor& into, SourceLine where) {
  const Tensor source = pitched(image);
  const Tensor shifts = pitched_float32(flow);
  Op op("warp", {source, shifts}, where);
  op.require_flow(image, flow);
  Tensor out = op.output(image.shape(), image.dtype(), into);
  op.run(kernels::Warp{.image = read(source), .flow = read(shifts), .out = write(out)});
  if (op.recording()) op.record(out, WarpGradient(source, shifts));
  return out;
}

Tensor pixel_shuffle(const Traced& x, int factor) {
  const CalledFrom line(x.where);
  if (x.rank() != 4 || factor < 1 || x.size(3) % (int64_t{factor} * factor) != 0)
    fail("pixel_shuffle: the channels of ", x.shape(), " do not make squares of ", factor);
  const Tensor split = reshape(x, {x.size(0), x.size(1), x.size(2), -1, factor, factor});
  return clone(split.permute({0, 1, 4, 2, 5, 3})).reshape({x.size(0), x.size(1) * factor, x.size(2) * factor, -1});
}

Tensor pixel_unshuffle(const Traced& x, int factor) {
  const CalledFrom line(x.where);
  if (x.rank() != 4 || factor < 1 || x.size(1) % factor != 0 || x.size(2) % factor != 0)
    fail("pixel_unshuffle: ", x.shape(), " does not divide into squares of ", factor);
  const Tensor split = reshape(x, {x.size(0), x.size(1) / factor, factor, -1, factor, x.size(3)});
  return clone(split.permute({0, 1, 3, 5, 2, 4})).reshape({x.size(0), x.size(1) / factor, x.size(2) / factor, -1});
}

Tensor unfold(const Traced& x, YX kernel, const UnfoldOptions& options) {
  const CalledFrom line(x.where);
  const auto [stride, padding, dilation] = options;
  Op("unfold", {x}).require_image(x);
  const Shape shape = conv_output_shape(Op("unfold", {x}), x.shape(), {x.size(3), kernel.y, kernel.x, x.size(3)},
                                        {stride, padding.y, padding.x, dilation}, false);
  // The padding after the image makes room for whole strides.
  const Tensor padded = pad(x, {padding.y, padding.y + stride.y - 1, padding.x, padding.x + stride.x - 1});
  std::vector<Tensor> taps;
  for (int64_t top = 0; top < int64_t{kernel.y} * dilation.y; top += dilation.y) {
    for (int64_t left = 0; left < int64_t{kernel.x} * dilation.x; left += dilation.x) {
      const Tensor part = padded.slice(1, top, top + shape[1] * stride.y).slice(2, left, left + shape[2] * stride.x);
      taps.push_back(
          reshape(part, {shape[0], shape[1], stride.y, shape[2], stride.x, shape[3]}).select(4, 0).select(2, 0));
    }
  }
  return reshape(stack(taps, -1), shape.with_channels(-1));
}

Tensor grid_sample(const Traced& x, const Tensor& grid, const GridSampleOptions& options) {
  const CalledFrom line(x.where);
  if (x.rank() != 4 || grid.rank() != 4 || grid.size(0) != x.size(0) || grid.size(3) != 2)
    fail("grid_sample: the image ", x.shape(), " needs an [N, height, width, 2] grid, got ", grid.shape());
  const Tensor image = pitched_float32(x);
  const Tensor across = position_along(to_float32(grid).channels(0, 1), x.size(2), options);
  const Tensor down = position_along(to_float32(grid).channels(1, 2), x.size(1), options);
  const auto width = static_cast<float>(x.size(2));
  const auto pixels_at = [&](const Tensor& row, const Tensor& column) {
    return pick_pixels(image, where((column >= 0) * (column < width), width * row + column, -1));
  };
  if (options.nearest) {
    const auto rounded = [](const Tensor& place) {
      return place.detach() + 0x1.8p23F - 0x1.8p23F;
    };  // Ties go to even.
    return pixels_at(rounded(down), rounded(across));
  }
  const Tensor left = floor(across);
  const Tensor top = floor(down);
  const auto mix = [](const Tensor& from, const Tensor& to, const Tensor& share) {
    return multiply_add(to - from, share, from);
  };
  const auto row_at = [&](const Tensor& row) {
    return mix(pixels_at(row, left), pixels_at(row, left + 1), across - left);
  };
  return mix(row_at(top), row_at(top + 1), down - top);
}

}  // namespace kinet
