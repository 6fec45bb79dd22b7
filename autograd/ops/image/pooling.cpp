#include <kinet/autograd/op.h>
#include <kinet/autograd/operand.h>
#include <kinet/autograd/ops/image/pooling.h>
#include <kinet/kernels/select.h>

namespace kinet {
namespace {

// For adaptive pooling, `size` is the result's.
Tensor pool(const char* name, const Traced& x, YX size, const std::optional<PoolOptions>& options, bool averages) {
  const Tensor input = pitched(x);
  const Op op(name, {input}, x.where);
  op.require_image(x);
  const auto axis = [&](int64_t length, int YX::*along) {
    const auto inputs = static_cast<int>(length);
    op.require(size.*along > 0, "its size must be positive");
    if (!options) return kernels::PoolAxis{0, 0, 0, inputs, size.*along};
    const int kernel = size.*along;
    const int stride = options->stride.value_or(size).*along;
    const int padding = options->padding.*along;
    op.require(stride > 0 && padding >= 0 && padding <= kernel / 2,
               "the stride must be positive, and the padding from 0 to half the kernel");
    const int room = inputs + 2 * padding - kernel + (options->ceil_mode ? stride - 1 : 0);
    op.require(room >= 0, "the image ", x.shape(), " is smaller than its kernel");
    return kernels::PoolAxis{kernel, stride, padding, inputs, std::min(room, inputs + padding - 1) / stride + 1};
  };
  kernels::Pool kernel{axis(x.size(1), &YX::y), axis(x.size(2), &YX::x), averages,
                       options && options->count_include_pad};
  const kernels::Pool windows = kernel;
  const Tensor out = op.empty({x.size(0), kernel.down.outputs, kernel.across.outputs, x.size(3)});
  const Tensor winners = op.recording() && !averages ? op.empty(out.shape()) : Tensor();
  kernel.from = read(input);
  kernel.winners = write(winners);
  kernel.to = write(out);
  op.run(kernel);
  if (op.recording()) {
    op.record(out, [windows, input = Op::target(input), winners = Op::save("winners", winners)](Backward& b) {
      b.run(kernels::Pool{windows.down,
                          windows.across,
                          windows.averages,
                          windows.counts_padding,
                          read(b.d_out()),
                          {},
                          write(b.accumulate_into(input)),
                          true,
                          b.read(winners)});
    });
  }
  return is_half(x.dtype()) ? copy_into("cast", out, op.result(out.shape(), x.dtype())) : out;
}

// It needs no map of winners, and keeps a 16-bit type.
Tensor max_pool_2x2(const Traced& x) {
  const Tensor input = pitched(x);
  const Op op("max_pool2d", {input}, x.where);
  op.require_image(x);
  op.require(x.size(1) > 1 && x.size(2) > 1, "the image ", x.shape(), " is smaller than 2x2");
  Tensor out = op.result({x.size(0), x.size(1) / 2, x.size(2) / 2, x.size(3)}, x.dtype());
  op.run(kernels::MaxPool{.input = read(input), .output = write(out)});
  if (op.recording()) {
    op.record(out, [input = Op::save("input", input)](Backward& b) {
      const bool all_pixels = input.shape()[1] % 2 == 0 && input.shape()[2] % 2 == 0;
      b.run(kernels::MaxPool{
          .input = b.read(input),
          .d_output = read(b.d_out()),
          .d_input = all_pixels ? write(b.write_or_accumulate(input)) : write(b.accumulate_into(input))});
    });
  }
  return out;
}

}  // namespace

Tensor max_pool2d(const Traced& x, YX kernel, const PoolOptions& options) {
  if (kernel == 2 && options.stride.value_or(2) == 2 && options.padding == 0 && !options.ceil_mode)
    return max_pool_2x2(x);
  return pool("max_pool2d", x, kernel, options, false);
}
Tensor avg_pool2d(const Traced& x, YX kernel, const PoolOptions& options) {
  return pool("avg_pool2d", x, kernel, options, true);
}
Tensor adaptive_max_pool2d(const Traced& x, YX size) {
  return pool("adaptive_max_pool2d", x, size, std::nullopt, false);
}
Tensor adaptive_avg_pool2d(const Traced& x, YX size) {
  return pool("adaptive_avg_pool2d", x, size, std::nullopt, true);
}

}  // namespace kinet
