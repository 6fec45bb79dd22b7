#include <kinet/autograd/ops.h>
#include <kinet/models/neuflow/parts.h>

namespace kinet::neuflow {

std::vector<Tensor> pyramid(const Tensor& image, int levels) {
  std::vector<Tensor> images{image};
  while (std::ssize(images) < levels) images.push_back(resize(images.back(), {.scale = 0.5}));
  return images;
}

Tensor with_positions(const Tensor& features, std::array<float, 2> scales, std::array<float, 2> shifts) {
  const Tensor grid = pixel_grid(features.size(1), features.size(2), features.stream());
  const auto position = [&](int i) { return affine(grid.channels(1 - i, 2 - i), scales.at(i), shifts.at(i)); };
  return concat_activations({features, expand(concat({position(0), position(1)}), features.shape().with_channels(2))});
}

CrossAttention::Layer::Layer(const Scope& scope, int width)
    : query_(scope / "q_proj", width, width),
      key_(scope / "k_proj", width, width),
      value_(scope / "v_proj", width, width),
      merge_(scope / "merge", width, width),
      norm1_(scope / "norm1", width),
      mlp1_(scope / "mlp.0", 2 * width, 2 * width, false),
      mlp2_(scope / "mlp.2", 2 * width, width, false),
      norm2_(scope / "norm2", width) {}

Tensor CrossAttention::Layer::operator()(const Tensor& x) const {
  const Tensor other = concat({of_last(x), of_first(x)}, 0);
  const Tensor message = norm1_(merge_(attention(query_(x), key_(other), value_(other))));
  return x + norm2_(mlp2_(mlp1_(cat({x, message}), {.activation = Activation::gelu()})));
}

Tensor match(const Tensor& both) {
  // The flow is a small difference of large coordinates. Counting from the middle keeps a bit more of it.
  const Tensor corner = pixel_grid(both.size(1), both.size(2), both.stream());
  const Tensor grid = corner - mean(corner, {1, 2});
  return attention(of_first(both), of_last(both), grid) - grid;
}

Upsampler::Upsampler(const Scope& scope, int features)
    : conv1_(make_conv(scope / "conv1", 2 + features, 256, {}, Bias::with, 0)),
      conv2_(make_conv(scope / "conv2", 256, 512, {}, Bias::with, 0)),
      conv3_(make_conv(scope / "conv3", 512, 576, {1, 1, 0}, Bias::with)) {}

Tensor Upsampler::operator()(const Tensor& flow, const Tensor& features) const {
  return convex_upsample(flow, conv3_(conv2_(conv1_(cat({flow, features})))));
}

}  // namespace kinet::neuflow
