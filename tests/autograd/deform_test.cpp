#include <kinet/data/formats/tensors/safetensors.h>
#include <kinet/tests/autograd/op_harness.h>

#include <algorithm>
#include <cmath>

namespace kinet::testing {
namespace {

// Image, offsets, mask, weight, bias.
Array naive_deform(const Arrays& in, const DeformOptions& options) {
  const Array& weight = in[3];
  const int64_t taps = weight.size(1) * weight.size(2);
  const int64_t per_group = in[0].size(3) * taps / in[2].size(3);
  return Array::of(in[2].shape.with_channels(weight.size(0)), [&](int64_t n, int64_t y, int64_t x, int64_t o) {
    double sum = in[4](0, 0, 0, o);
    for (int64_t i = 0; i < in[0].size(3) * taps; ++i) {
      const int64_t c = i / taps;
      const int64_t a = i % taps / weight.size(2);
      const int64_t b = i % weight.size(2);
      const int64_t k = c / per_group * taps + i % taps;
      const double down =
          static_cast<double>(y * options.geometry.stride.y - options.geometry.pad_y + a * options.dilation) +
          in[1](n, y, x, 2 * k);
      const double across =
          static_cast<double>(x * options.geometry.stride.y - options.geometry.pad_x + b * options.dilation) +
          in[1](n, y, x, 2 * k + 1);
      for (const double row : {std::floor(down), std::floor(down) + 1}) {
        for (const double column : {std::floor(across), std::floor(across) + 1}) {
          sum += weight(o, a, b, c) * in[2](n, y, x, k) * (1 - std::abs(row - down)) * (1 - std::abs(column - across)) *
                 in[0].or_zero(n, std::llround(row), std::llround(column), c);
        }
      }
    }
    return sum;
  });
}

TEST(Ops, DeformableConvolution) {
  const auto check = [](const Shape& image, const Shape& mask, const Shape& weight, const DeformOptions& options) {
    check_op(
        {{image}, {mask.with_channels(2 * mask[3]), -2, 2}, {mask, 0, 1}, {weight}, {{weight[0]}}},
        [&](const Tensors& in) { return deform_conv2d(in[0], in[1], in[2], in[3], in[4], options); },
        [&](const Arrays& in) { return naive_deform(in, options); });
  };
  check({2, 3, 4, 17}, {2, 3, 4, 9}, {5, 3, 3, 17}, {.geometry = {1, 1, 1}, .most_values = 800});
  check({1, 6, 5, 4}, {1, 3, 3, 12}, {18, 3, 2, 4}, {.geometry = {2, 2, 1}, .dilation = 2});
}

TEST(Ops, DeformableConvolutionGivesTheAuthorsResults) {
  const NamedTensors stored = read_safetensors(vector_file("ops/deform_conv.safetensors")).tensors;
  for (const std::string name : {"plain", "strided", "integer"}) {
    const auto load = [&](const std::string& key) {
      const Tensor& value = stored.at(text(name, ".", key));
      return (value.rank() == 4 ? value.permute({0, 2, 3, 1}) : value).copy_to(tested());
    };
    NamedTensors in;
    for (const std::string role : {"input", "offset", "mask", "weight", "bias"})
      in[role] = require_grad(load("in." + role));
    const int step = name == "strided" ? 2 : 1;
    const Tensor out =
        deform_conv2d(in["input"], in["offset"], in["mask"], in["weight"], in["bias"], {{step, step, step}, step});
    backward(out, load("in.grad_output"));
    EXPECT_LE(relative_error(out, load("out.output")), 1e-5) << name;
    for (const auto& [role, tensor] : in)
      EXPECT_LE(relative_error(grad(tensor), load("grad." + role)), 1e-5) << name << " " << role;
  }
}

TEST(Ops, DeformableConvolutionTakesAWildOffsetForOutside) {
  const Tensor x = require_grad(random_tensor({1, 2, 2, 3}, 1));
  for (const float wild : {NAN, INFINITY, -1e30F, 3e9F}) {
    const Tensor out = deform_conv2d(x, full({1, 2, 2, 18}, wild, tested()), full({1, 2, 2, 9}, 1, tested()),
                                     random_tensor({2, 3, 3, 3}, 2), {}, {{1, 1, 1}});
    backward(sum(out));
    EXPECT_EQ(out.to_vector(), std::vector<float>(8));
    EXPECT_EQ(grad(x).to_vector(), std::vector<float>(12));
  }
}

TEST(Ops, MaxPool) {
  check_op(
      {{{2, 5, 6, 19}}}, [](const Tensors& in) { return max_pool(in[0]); },
      [](const Arrays& in) {
        return Array::of({2, 2, 3, 19}, [&](int64_t n, int64_t y, int64_t x, int64_t c) {
          return std::max({in[0](n, 2 * y, 2 * x, c), in[0](n, 2 * y, 2 * x + 1, c), in[0](n, 2 * y + 1, 2 * x, c),
                           in[0](n, 2 * y + 1, 2 * x + 1, c)});
        });
      });
}

TEST(Ops, PickPixels) {
  const std::vector<float> places{5, 0, 5, 6, -1, 2};
  check_op(
      {{{2, 2, 3, 5}}},
      [&](const Tensors& in) {
        return pick_pixels(in[0], Tensor::from(places, {2, 1, 3, 1}, tested()));
      },
      [&](const Arrays& in) {
        return Array::of({2, 1, 3, 5}, [&](int64_t n, int64_t, int64_t slot, int64_t c) {
          const auto place = static_cast<int64_t>(places[3 * n + slot]);
          return in[0].or_zero(n, place / 3, place % 3, c);
        });
      });
}

}  // namespace
}  // namespace kinet::testing
