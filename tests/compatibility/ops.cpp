// The ops, the tape and the layers.
#include "program.h"

namespace compatibility {
namespace {

using namespace kinet;

/// A 4x4 image with one value throughout.
Tensor flat(float value, int channels = 2) { return full({1, 4, 4, channels}, value); }

void use_arithmetic() {
  const Tensor x = flat(4);
  const Tensor y = flat(2);
  check(all_near(x + y, 6) && all_near(x - y, 2) && all_near(x * y, 8) && all_near(x / y, 2) && all_near(-x, -4));
  check(all_near(x + 1, 5) && all_near(1 + x, 5) && all_near(x - 1, 3) && all_near(1 - x, -3));
  check(all_near(x * 2, 8) && all_near(2 * x, 8) && all_near(x / 2, 2) && all_near(affine(x, 2, 1), 9));
  check(all_near(multiply_add(x, y, y), 10) && all_near(inverse_root(x), 0.5) && all_near(inverse_root(y, 2), 0.5));
  check(all_near(sigmoid(flat(0)), 0.5) && all_near(tanh(y), std::tanh(2.0)) && all_near(gelu(flat(1)), 0.841345));
  check(all_near(leaky_relu(-x, 0.5), -2) && all_near(relu(-x), 0) && all_near(clamp(x, 0, 1), 1));
  check(all_near(prelu(-x, full({2}, 0.25)), -1));
  check(all_near(sum(x), 128) && all_near(mean(x), 4) && all_near(sum(x, {3}), 8) && all_near(mean(x, {1, 2}), 4));
  check(all_near(matmul(full({2, 3}, 1), full({3, 2}, 2)), 6));
  check(all_near(attention(x, x, y), 2) && all_near(attention(x, x, y, 64), 2));
}

void use_copies() {
  const Tensor x = zeros({1, 4, 4, 2}, Stream());
  fill(x, 1);
  accumulate(x, full({}, 2, Stream()));
  assign(x.channels(0, 1), flat(3, 1));
  check(all_near(x, 3) && !overlaps(x, clone(x)) && overlaps(x, dense(x)) && overlaps(x, pitched(x.channels(0, 1))));
  check(cast(x, DType::uint8).dtype() == DType::uint8 && concat({x, x}).size(3) == 4 && concat({x, x}, 0).size(0) == 2);
  const Padding padding{.top = 1, .bottom = 1, .left = 2, .right = 2, .border = Border::replicate};
  check(all_near(pad(x, padding), 3) && unpad(pad(x, padding), padding).shape() == x.shape());
  check(all_near(pad(x, {.top = 1, .border = Border::zeros}).select(1, 0), 0));
}

void use_convolutions() {
  const Tensor x = flat(1);
  const Tensor weight = full({2, 1, 1, 2}, 1);
  const Tensor bias = full({2}, 1);
  const ConvGeometry geometry{.stride = 1, .pad_y = 0, .pad_x = 0};
  const Fused fused{.residual = flat(-7), .activation = Activation::prelu(full({2}, 0.5)), .into = flat(0)};
  check(!Activation().slope().defined() && all_near(fused.activation.slope(), 0.5));
  check(all_near(conv2d(x, weight, bias), 3) && all_near(conv_transpose2d(x, weight, bias), 3));
  conv2d(x, weight, bias, geometry, fused, SourceLine::here());
  check(all_near(fused.into, -2) && all_near(conv_transpose2d(x, weight, bias, geometry, fused), -2));
  const DeformOptions options{.geometry = geometry, .dilation = 1, .most_values = 0};
  check(all_near(deform_conv2d(x, flat(0), flat(1, 1), weight, bias, options, fused), -2));

  const Tensor filters = full({2, 1, 1, 1}, 2);
  check(all_near(depthwise_conv2d(x, filters, bias, x), 4));
  check(all_near(depthwise_conv2d_gelu(x, filters, bias), 2.99595));
  check(all_near(depthwise_conv_transpose2d(x, filters, 1, 0, x), 3));
}

void use_image_ops() {
  const Tensor x = flat(1);
  const Tensor still = flat(0);
  check(all_near(correlate(x, x, 0), 2) && all_near(Correlation(x, x, 0)(still), std::sqrt(2.0)));
  for (const CorrelationMode mode : {CorrelationMode::local, CorrelationMode::all_pairs})
    check(Correlation(x, x, 1, mode)(still).size(3) == 9);
  check(all_near(mean(pixel_grid(4, 4, Stream())), 1.5) && convex_upsample(still, flat(0, 576)).size(1) == 32);
  check(all_near(resize(x, ResizeOptions{.size = {2, 2}, .scale = 0, .gain = 3, .align_corners = true}), 3));
  check(size_of(repeat_pixels(x, 2)) == Size{8, 8} && size_of(max_pool(x), 2) == Size{4, 4});
  check(all_near(warp(x, still), 1) && all_near(warp(x, still, flat(0)), 1) && all_near(warp_with_zeros(x, still), 1));
  check(all_near(pick_pixels(x, flat(3, 1)), 1) && all_near(splat(x, still), 1));
  for (const char* mode : {"linear", "soft", "soft-zeroeps", "soft-clipeps"})
    check(all_near(splat(x, still, flat(1, 1), mode), 1));
}

void use_norms() {
  const Tensor x = flat(3);
  check(all_near(softmax(x), 0.5) && all_near(softmax(x, 2), 0.5) && all_near(layer_norm(x, 1), 0));
  for (const Normalised& result :
       {group_norm(x, 1, 1, full({2}, 1), full({2}, 2)), batch_norm(x, 1, full({2}, 1), full({2}, 2))})
    check(all_near(result.out, 2) && all_near(result.mean, 3) && all_near(result.variance, 0));
  const Tensor running = zeros({2});
  move_towards(running, full({2}, 4), 0.5, 2);
  check(all_near(running, 4));
}

void use_losses() {
  const Tensor x = flat(1);
  const Tensor zero = flat(0);
  check(all_near(charbonnier_loss(x, zero), 1) && all_near(charbonnier_loss(x, x, 0.5), 0.5));
  check(all_near(flow_loss(x, zero, flat(1, 1), 400), 1) && all_near(census_loss(x, x, 1), 0));
  check(all_near(distillation_loss(x, x, x, full({1}, 1)), 1e-3) && all_near(weighted_l1_loss(x, zero, x), 32));
  check(all_near(background_focal_loss(zero, x), 0) && all_near(centre_focal_loss(zero, x), 8 * std::log(2.0)));
}

Tensor own_square(const Tensor& x) {
  const CustomForward forward = [](const std::vector<Tensor>& inputs) { return inputs[0] * inputs[0]; };
  const CustomBackward gradient = [](const CustomContext& context) {
    check(context.wants(0) && context.output().shape() == context.input(0).shape());
    return std::vector{2 * context.input(0) * context.d_output()};
  };
  return custom_op("square", {x}, forward, gradient, SourceLine::here());
}

void use_the_tape() {
  const Tensor x = require_grad(flat(3));
  int passed = 0;
  const Tensor loss = sum(own_square(x));
  check(needs_grad(x) && !grad_is_final(x));
  backward(loss, [&] { ++passed; });
  check(all_near(grad(x), 6) && passed > 0);
  zero_grad(x);
  backward(x * 2, flat(4));
  check(all_near(grad(x), 8) && needs_grad(x * 2));
  clear_tape();
  check_gradients([&] { return own_square(x); }, {x},
                  GradientCheckOptions{.step = 1e-2F, .tolerance = 1e-2, .samples = 2, .seed = 1});

  const NoGrad unrecorded;
  const DetectAnomalies detecting;
  check(!needs_grad(x * 2) && throws<NonFinite>([] { inverse_root(flat(-1)); }));
}

void use_parameters() {
  Parameters parameters(Stream(), 1);
  const Scope scope = Scope(parameters) / "net";
  const Init counting{.center = 0, .spread = 0, .pattern = [](const Shape&, int64_t i) { return 1.0F * i; }};
  const Tensor weight = scope.parameter("weight", {1, 2, 2, 3}, counting);
  scope.buffer("mean", {1}, {.center = 1});
  parameters.add("bias", {2}, {.spread = 1});
  parameters.add_buffer("variance", {1}, {});
  const Parameter& first = parameters.list().front();
  check(scope.name() == "net" && first.name == "net.weight" && overlaps(first.value, weight));
  check(parameters.stream() == Stream() && parameters.buffers().size() == 2 && parameters.count() == 14);
  check(in_file_order(weight).shape() == Shape{1, 3, 2, 2} && in_file_order(weight).to_vector()[5] == 5);

  const NamedTensors state = parameters.state();
  check(state.at("bias").to_vector() == seeded_uniform("bias", {2}, {.spread = 1}, 1).to_vector());
  load_from_file_order(weight, zeros({1, 3, 2, 2}));
  check(all_near(weight, 0) && parameters.mismatch(state).empty() && !parameters.mismatch({}).empty());
  parameters.load(state);
  check(all_near(sum(weight), 66));
}

}  // namespace

void use_ops() {
  use_arithmetic();
  use_copies();
  use_convolutions();
  use_image_ops();
  use_norms();
  use_losses();
  use_the_tape();
}

void use_layers() {
  const NoGrad unrecorded;
  use_parameters();
  Parameters parameters(Stream(), 1);
  const Scope root(parameters);
  const Tensor x = flat(1);

  const Conv2d conv(root / "conv", 2, 2,
                    {.kernel = 1,
                     .stride = 1,
                     .padding = 0,
                     .bias = true,
                     .xavier = false,
                     .leak = 0.5F,
                     .first_weight = Init{.center = -1},
                     .first_bias = Init{}});
  check(all_near(conv(x), -1) && all_near(conv.partial(x, 1, {}, 0), -1));
  check(all_near(conv(x, {.activation = make_prelu(root / "prelu", 2)}, SourceLine::here()), -0.5));
  check(padded(5, 0.1F).padding == 2);
  check(ConvTranspose2d(root / "up", 2, 3, ConvOptions{.kernel = 4, .stride = 2, .padding = 1})(x, {}).size(1) == 8);
  const DepthwiseConv2d depthwise(root / "depthwise", 2, {3, 3});
  check(depthwise(x, x).shape() == x.shape() && depthwise.then_gelu(x).shape() == x.shape());
  check(Linear(root / "linear", 2, 3, false)(x).size(3) == 3 && ConvPrelu(root / "unit", 2, 3, 2, 3)(x).size(1) == 2);

  const BatchNorm norm(root / "norm", 2, 1e-5F, true);
  const BatchNorm::Filters folded = norm.fold({.weight = conv.weight(), .bias = conv.bias()});
  check(all_near(folded.weight, -1) && all_near(folded.bias, 0) && all_near(norm(x, Phase::inference), 1));
  check(all_near(norm(x, Phase::training, 2), 0) && all_near(LayerNorm(root / "layer_norm", 2, 1)(x), 0));
  check(ConvNorm(root / "a", root / "b", 2, 2, 3, 1, Rectify::no)(x, Phase::training, x).shape() == x.shape());
  check(ConvNorm(root / "c", 2, 3, 3, 2, Rectify::yes)(x, Phase::inference).size(1) == 2);
  check(DeformNorm(root / "d", root / "e", 2, 3)(x, Phase::inference).size(3) == 3);
}

}  // namespace compatibility
