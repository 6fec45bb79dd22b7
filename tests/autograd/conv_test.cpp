#include <kinet/tests/autograd/op_harness.h>

namespace kinet::testing {
namespace {

struct Case {
  Shape image;
  int64_t out_channels;
  int64_t kernel_height;
  int64_t kernel_width;
  ConvGeometry geometry;
};

// Calls `visit(element of the output, element of the input, weight)` for each product of a convolution.
template <class Visit>
void for_products(const Array& output, const Array& input, const Array& weight, const ConvGeometry& g,
                  const Visit& visit) {
  output.for_each([&](int64_t n, int64_t y, int64_t x, int64_t o) {
    const int64_t channels = weight.size(3);
    const double* taps = &weight.values[o * weight.size(1) * weight.size(2) * channels];
    for (int64_t tap = 0; tap < weight.size(1) * weight.size(2); ++tap) {
      const int64_t i = y * g.stride.y - g.pad_y + tap / weight.size(2) * g.dilation.y;
      const int64_t j = x * g.stride.x - g.pad_x + tap % weight.size(2) * g.dilation.x;
      if (i < 0 || i >= input.size(1) || j < 0 || j >= input.size(2)) continue;
      const int64_t at = ((n * output.size(1) + y) * output.size(2) + x) * output.size(3) + o;
      const int64_t first =
          ((n * input.size(1) + i) * input.size(2) + j) * input.size(3) + o * g.groups / output.size(3) * channels;
      for (int64_t c = 0; c < channels; ++c) visit(at, first + c, taps[tap * channels + c]);
    }
  });
}

Array naive_conv(const Array& x, const Array& weight, const Array& bias, const ConvGeometry& g) {
  const auto length = [&](int axis, int64_t pad, int YX::*along) {
    return (x.size(axis) + 2 * pad - (weight.size(axis) - 1) * (g.dilation.*along) - 1) / (g.stride.*along) + 1;
  };
  Array out = Array::of({x.size(0), length(1, g.pad_y, &YX::y), length(2, g.pad_x, &YX::x), weight.size(0)}, bias);
  for_products(out, x, weight, g,
               [&](int64_t output, int64_t input, double w) { out.values[output] += w * x.values[input]; });
  return out;
}

Array naive_conv_transposed(const Array& x, const Array& weight, const Array& bias, const ConvGeometry& g) {
  const auto length = [&](int axis, int64_t pad, int YX::*along) {
    return (x.size(axis) - 1) * (g.stride.*along) - 2 * pad + (weight.size(axis) - 1) * (g.dilation.*along) + 1;
  };
  Array out =
      Array::of({x.size(0), length(1, g.pad_y, &YX::y), length(2, g.pad_x, &YX::x), weight.size(3) * g.groups}, bias);
  for_products(x, out, weight, g,
               [&](int64_t output, int64_t input, double w) { out.values[input] += w * x.values[output]; });
  return out;
}

Array naive_prelu(const Array& x, const Array& slope) {
  return Array::of(x.shape, [&](auto... at) { return x(at...) > 0 ? x(at...) : slope(at...) * x(at...); });
}

TEST(Ops, Convolution) {
  for (const Case& c : std::vector<Case>{{{2, 7, 5, 3}, 5, 3, 3, {1, 1, 1}},
                                         {{1, 9, 11, 3}, 17, 7, 7, {2, 3, 3}},
                                         {{1, 6, 8, 19}, 70, 3, 3, {2, 1, 1}},
                                         {{3, 4, 3, 37}, 2, 1, 1, {1, 0, 0}},
                                         {{1, 8, 9, 2}, 3, 1, 2, {3, 0, 0}},
                                         {{1, 23, 53, 2}, 3, 5, 1, {1, 2, 0}},
                                         {{1, 1, 1, 4}, 33, 3, 3, {1, 1, 1}}}) {
    check_op(
        {{c.image}, {{c.out_channels, c.kernel_height, c.kernel_width, c.image[3]}}, {{c.out_channels}}},
        [&](const Tensors& in) { return conv2d(in[0], in[1], in[2], c.geometry); },
        [&](const Arrays& in) { return naive_conv(in[0], in[1], in[2], c.geometry); });
  }
}

TEST(Ops, TransposedConvolution) {
  for (const Case& c : std::vector<Case>{{{2, 3, 5, 7}, 9, 4, 4, {2, 1, 1}},
                                         {{1, 4, 3, 18}, 35, 3, 3, {1, 1, 1}},
                                         {{1, 3, 4, 3}, 2, 2, 5, {3, 0, 1}},
                                         {{1, 1, 1, 5}, 3, 4, 4, {2, 1, 1}}}) {
    check_op(
        {{c.image}, {{c.image[3], c.kernel_height, c.kernel_width, c.out_channels}}, {{c.out_channels}}},
        [&](const Tensors& in) { return conv_transpose2d(in[0], in[1], in[2], c.geometry); },
        [&](const Arrays& in) { return naive_conv_transposed(in[0], in[1], in[2], c.geometry); });
  }
}

TEST(Ops, ConvolutionsWithGroupsDilationAndAStrideForEachAxis) {
  for (const Case& c : std::vector<Case>{{{2, 7, 9, 6}, 9, 3, 3, {1, 1, 1, 1, 3}},
                                         {{1, 9, 53, 5}, 7, 3, 2, {1, 2, 0, {2, 3}}},
                                         {{1, 11, 8, 4}, 6, 3, 3, {{2, 3}, 1, 2, 2, 2}},
                                         {{1, 5, 6, 3}, 4, 1, 1, {{1, 2}}},
                                         {{2, 8, 7, 35}, 35, 3, 2, {2, 1, 0, {1, 2}, 35}},
                                         {{1, 5, 6, 4}, 4, 3, 3, {1, 1, 1, 1, 4}}}) {
    const int64_t in = c.image[3];
    const int groups = c.geometry.groups;
    check_op(
        {{c.image}, {{c.out_channels, c.kernel_height, c.kernel_width, in / groups}}, {{c.out_channels}}},
        [&](const Tensors& t) { return conv2d(t[0], t[1], t[2], c.geometry); },
        [&](const Arrays& t) { return naive_conv(t[0], t[1], t[2], c.geometry); });
    check_op(
        {{c.image}, {{in, c.kernel_height, c.kernel_width, c.out_channels / groups}}, {{c.out_channels}}},
        [&](const Tensors& t) { return conv_transpose2d(t[0], t[1], t[2], c.geometry); },
        [&](const Arrays& t) { return naive_conv_transposed(t[0], t[1], t[2], c.geometry); });
  }
}

TEST(Ops, EachGroupOfAConvolutionGetsItsPartOfTheEpilogue) {
  const auto values = [](const Shape& shape) { return random_tensor(shape, shape.numel()); };
  const Tensor x = values({1, 5, 4, 6}), bias = values({6}), slope = values({6}) - 1, residual = 2 * x;
  for (const int groups : {2, 6}) {
    const Tensor weight = values({6, 3, 3, 6 / groups});
    const ConvGeometry geometry{1, 2, 2, 2, groups};
    EXPECT_LT(relative_error(conv2d(x, weight, bias, geometry, {residual, Activation::prelu(slope)}),
                             prelu(conv2d(x, weight, {}, geometry) + bias + residual, slope)),
              1e-6);
  }
}

TEST(Ops, ConvolutionWithResidualAndPreluIntoASlice) {
  const ConvGeometry geometry{1, 1, 1};
  check_op(
      {{{2, 5, 7, 6}}, {{19, 3, 3, 6}}, {{19}}, {{2, 5, 7, 19}}, {{19}}},
      [&](const Tensors& in) {
        const Tensor wide = zeros({2, 5, 7, 23}, tested());
        conv2d(in[0], in[1], in[2], geometry, {in[3], Activation::prelu(in[4]), wide.channels(3, 22)});
        return wide.channels(3, 22) + sum(wide.channels(0, 3)) + sum(wide.last_channels(1));
      },
      [&](const Arrays& in) {
        const Array sums = naive_conv(in[0], in[1], in[2], geometry);
        return naive_prelu(Array::of(sums.shape, [&](auto... at) { return sums(at...) + in[3](at...); }), in[4]);
      });
}

TEST(Ops, ConvolutionWithEachActivation) {
  using Naive = double (*)(double);
  for (const std::pair<Activation, Naive>& each : std::vector<std::pair<Activation, Naive>>{
           {Activation::relu(), [](double x) { return std::max(x, 0.0); }},
           {Activation::leaky_relu(0.1F), [](double x) { return x > 0 ? x : 0.1F * x; }},
           {Activation::gelu(), [](double x) { return x * std::erfc(-x / std::sqrt(2)) / 2; }},
           {Activation::sigmoid(), [](double x) { return 1 / (1 + std::exp(-x)); }},
           {Activation::tanh(), [](double x) { return std::tanh(x); }}}) {
    check_op(
        {{{1, 3, 5, 4}}, {{19, 1, 1, 4}}, {{19}}},
        [&](const Tensors& in) { return conv2d(in[0], in[1], in[2], {}, {.activation = each.first}); },
        [&](const Arrays& in) {
          const Array sums = naive_conv(in[0], in[1], in[2], {});
          return Array::of(sums.shape, [&](auto... at) { return each.second(sums(at...)); });
        });
  }
}

TEST(Ops, ConvolutionWhoseResidualIsItsInput) {
  const ConvGeometry geometry{1, 1, 1};
  check_op(
      {{{1, 4, 5, 3}}, {{3, 3, 3, 3}}},
      [&](const Tensors& in) { return conv2d(in[0], in[1], {}, geometry, {.residual = in[0]}); },
      [&](const Arrays& in) { return naive_conv(in[0], in[1], in[0], geometry); });
}

TEST(Ops, Prelu) {
  for (const Shape& shape : {Shape{2, 3, 5, 7}, Shape{1, 23, 25, 1}, Shape{3, 41}}) {
    check_op(
        {{shape}, {{shape[-1]}}}, [](const Tensors& in) { return prelu(in[0], in[1]); },
        [](const Arrays& in) { return naive_prelu(in[0], in[1]); });
  }
}

TEST(Ops, PreluAtZeroHasItsSlopeAsDerivative) {
  const Tensor x = require_grad(zeros({1, 1, 1, 1}, tested()));
  backward(prelu(x, full({1}, 0.25F, tested())));
  EXPECT_EQ(grad(x).item(), 0.25F);
}

TEST(Ops, ConvolutionRefusesChannelsFirst) {
  EXPECT_TRUE(fails_with(
      [] {
        conv2d(zeros({1, 3, 8, 8}, tested()), zeros({4, 3, 3, 3}, tested()), {});
      },
      {"conv2d", "takes 3 channels", "[1, 3, 8, 8]", "[N, H, W, C]"}));
}

}  // namespace
}  // namespace kinet::testing
