#include <kinet/autograd/op.h>
#include <kinet/autograd/ops/copy.h>
#include <kinet/autograd/ops/sampling.h>
#include <kinet/kernels/resize.h>
#include <kinet/kernels/warp.h>

namespace kinet {
namespace {

void require_image(const Op& op, const Tensor& x) {
  op.require(x.rank() == 4 && x.numel() > 0, "needs an [N, H, W, C] image, got ", x.shape());
}

}  // namespace

Tensor resize(const Tensor& x, const ResizeOptions& options) {
  const Tensor input = pitched(x);
  const Op op("resize", {input});
  require_image(op, x);
  op.require(options.scale >= 0 && options.scale <= 65536, "the scale cannot be ", options.scale);
  const auto length = [&](int axis, int64_t given) {
    return options.size == Size() ? static_cast<int64_t>(static_cast<double>(x.size(axis)) * options.scale) : given;
  };
  const Shape shape{x.size(0), length(1, options.size.height), length(2, options.size.width), x.size(3)};
  op.require(shape[1] > 0 && shape[2] > 0, "the result for ", x.shape(), " would be ", shape,
             ". Give a larger size or scale.");
  const auto sampling = [&](int axis) {
    const double step =
        options.scale > 0 ? 1 / options.scale : static_cast<double>(x.size(axis)) / static_cast<double>(shape[axis]);
    return kernels::ResizeAxis{static_cast<float>(step)};
  };
  Tensor out = op.empty(shape);
  op.run(kernels::Resize{
      .x = read(input), .rows = sampling(1), .columns = sampling(2), .gain = options.gain, .out = write(out)});
  if (op.recording()) {
    op.record(out,
              [input = Op::target(input), rows = sampling(1), columns = sampling(2), gain = options.gain](Backward& b) {
                b.run(kernels::ResizeBackward{
                    .d_out = read(b.d_out()), .rows = rows, .columns = columns, .gain = gain, .d_x = b.add_to(input)});
              });
  }
  return out;
}

Tensor warp(const Tensor& image, const Tensor& flow, const Tensor& into, SourceLine where) {
  const Tensor source = pitched(image);
  const Tensor shifts = pitched(flow);
  Op op("warp", {source, shifts}, where);
  require_image(op, image);
  op.require(flow.shape() == image.shape().with_channels(2), "image ", image.shape(),
             " needs a 2-channel flow of its size, got ", flow.shape());
  Tensor out = op.output(image.shape(), into);
  op.run(kernels::Warp{.image = read(source), .flow = read(shifts), .out = write(out)});
  if (op.recording()) {
    op.record(out, [target = Op::target(source), source = Op::save_if(needs_grad(shifts), "image", source),
                    shifts = Op::save("flow", shifts)](Backward& b) {
      b.run(kernels::WarpBackward{.image = b.read(source),
                                  .flow = b.read(shifts),
                                  .d_out = read(b.d_out()),
                                  .d_image = b.add_to(target),
                                  .d_flow = b.add_to(shifts)});
    });
  }
  return out;
}

}  // namespace kinet
