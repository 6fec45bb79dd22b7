#include <kinet/autograd/op.h>
#include <kinet/autograd/operand.h>
#include <kinet/autograd/ops/elementwise.h>
#include <kinet/autograd/ops/general/images.h>
#include <kinet/autograd/ops/image/conv.h>
#include <kinet/autograd/ops/image/depthwise.h>
#include <kinet/autograd/ops/image/select.h>
#include <kinet/autograd/ops/indexing.h>
#include <kinet/autograd/ops/random.h>
#include <kinet/autograd/ops/shaping.h>
#include <kinet/core/base/host_device.h>

#include <algorithm>
#include <numeric>

namespace kinet {
namespace {

Tensor every(const Tensor& x, int axis, int step, int64_t count) {
  return step == 1 ? x.slice(axis, 0, count)
                   : index_select(x, axis, arange(0, static_cast<double>(count * step), step, x.stream()));
}

Tensor convolve_groups(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvGeometry& geometry,
                       int groups) {
  if (groups == 1) return conv2d(x, weight, bias, geometry);
  if (groups == x.size(3) && groups == weight.size(0)) {
    // Its own kernel keeps the size, with odd sides.
    const int64_t height = weight.size(1) | 1;
    const int64_t width = weight.size(2) | 1;
    const auto extra = [](int64_t side, int padding) { return std::max<int64_t>(padding - side / 2, 0); };
    const Padding more{extra(height, geometry.pad_y), extra(height, geometry.pad_y) + height - weight.size(1),
                       extra(width, geometry.pad_x), extra(width, geometry.pad_x) + width - weight.size(2)};
    Tensor out =
        depthwise_conv2d(pad(x, more), pad(weight, {0, height - weight.size(1), 0, width - weight.size(2)}), bias);
    for (const int axis : {1, 2}) {
      const int padding = axis == 1 ? geometry.pad_y : geometry.pad_x;
      const int64_t count = (x.size(axis) + 2 * int64_t{padding} - weight.size(axis)) / geometry.stride + 1;
      out = every(out.slice(axis, std::max<int64_t>((weight.size(axis) | 1) / 2 - padding, 0), out.size(axis)), axis,
                  geometry.stride, count);
    }
    return out;
  }
  const auto share = [&](const Tensor& whole, int axis, int group) {
    return whole.defined()
               ? whole.slice(axis, whole.size(axis) / groups * group, whole.size(axis) / groups * (group + 1))
               : whole;
  };
  std::vector<Tensor> parts;
  parts.reserve(groups);
  for (int i = 0; i < groups; ++i)
    parts.push_back(conv2d(share(x, 3, i), share(weight, 0, i), share(bias, 0, i), geometry));
  return concat(parts);
}

// The pixels that a dilated window meets are an ordinary image, so each phase becomes an image of the batch.
Tensor convolve_phases(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvolutionOptions& options) {
  const auto [down, across] = options.dilation;
  const int64_t rows = ceil_div<int64_t>(x.size(1) + 2 * int64_t{options.padding.y}, down);
  const int64_t columns = ceil_div<int64_t>(x.size(2) + 2 * int64_t{options.padding.x}, across);
  const Tensor padded = pad(x, {options.padding.y, rows * down - x.size(1) - options.padding.y, options.padding.x,
                                columns * across - x.size(2) - options.padding.x});
  const Tensor phases =
      reshape(reshape(padded, {-1, rows, down, columns, across, x.size(3)}).permute({0, 2, 4, 1, 3, 5}),
              {-1, rows, columns, x.size(3)});
  const Tensor y = convolve_groups(phases, weight, bias, {}, options.groups);
  return reshape(reshape(y, {-1, down, across, y.size(1), y.size(2), y.size(3)}).permute({0, 3, 1, 4, 2, 5}),
                 {-1, y.size(1) * down, y.size(2) * across, y.size(3)});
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

Tensor convolution(const Traced& x, const Tensor& weight, const Tensor& bias, const ConvolutionOptions& options) {
  const CalledFrom line(x.where);
  const auto& [stride, padding, dilation, groups] = options;
  Shape size{0, 0, 0};
  {
    const Op op("convolution", {x, weight, bias});
    op.require_image(x);
    op.require(std::min({stride.y, stride.x, dilation.y, dilation.x, groups, padding.y + 1, padding.x + 1}) > 0,
               "the stride, dilation and groups must be positive, and the padding not negative");
    op.require(weight.rank() == 4 && weight.size(3) * groups == x.size(3) && weight.size(0) % groups == 0, "in ",
               groups, " groups, the image ", x.shape(), " does not fit the weight ", weight.shape(),
               ". Images are [N, H, W, C].");
    op.require_per_channel("bias", bias, weight.size(0));
    size[1] = (x.size(1) + 2 * int64_t{padding.y} - (weight.size(1) - 1) * dilation.y - 1 + stride.y) / stride.y;
    size[2] = (x.size(2) + 2 * int64_t{padding.x} - (weight.size(2) - 1) * dilation.x - 1 + stride.x) / stride.x;
    op.require(size[1] > 0 && size[2] > 0, "the image ", x.shape(), " is too small for the weight ", weight.shape());
  }
  const bool dilates = dilation.y > 1 || dilation.x > 1;
  const int step = dilates ? 1 : std::gcd(stride.y, stride.x);
  const Tensor out = dilates ? convolve_phases(x, weight, bias, options)
                             : convolve_groups(x, weight, bias, {step, padding.y, padding.x}, groups);
  return pitched(every(every(out, 1, stride.y / step, size[1]), 2, stride.x / step, size[2]));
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
