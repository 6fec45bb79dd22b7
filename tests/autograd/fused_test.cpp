// Each fused kernel beside its twin, on odd sizes, channel slices and batches.

#include <kinet/autograd/fusion.h>
#include <kinet/autograd/ops.h>
#include <kinet/autograd/ops/image/frames.h>
#include <kinet/core/tuning.h>
#include <kinet/layers/slk_fused.h>
#include <kinet/models/catalogue.h>
#include <kinet/tests/support/support.h>

#include <algorithm>

namespace kinet::testing {
namespace {

class FusedOps : public ::testing::TestWithParam<Precision> {
 protected:
  using Results = std::vector<Tensor>;

  void SetUp() override {
    if (!tested().device().is_cuda() || gpu_info(tested().device()).architecture < 80)
      GTEST_SKIP() << "needs sm_80 or later";
    stream = Stream::create(tested().device(), {.precision = GetParam()});
  }

  Tensor values(const Shape& shape, double spread = 1, double centre = 0) {
    return leaves.emplace_back(
        require_grad(seeded_uniform("fused", shape, {centre, spread}, leaves.size()).copy_to(stream)));
  }

  /// `x` in 16 bits, as a slice among NaN.
  Tensor slice_of(const Tensor& x, int64_t margin = 8) const {
    const Tensor whole = empty_padded(x.shape().with_channels(round_up<int64_t>(x.size(3) + margin + 1, 8)), stream,
                                      activation_type(stream));
    fill(whole, NAN);
    assign(whole.channels(margin, margin + x.size(3)), x);
    return whole.channels(margin, margin + x.size(3));
  }

  enum Mode : uint8_t { inference, training };

  /// Expects the same results from both forms, and in training the same gradients. Returns the launches that the fused
  /// one saves. It must use `kernel`.
  int64_t expect_twins(Mode mode, std::string_view kernel, const std::function<Results()>& work) {
    const auto outcome = [&] {
      const auto unrecorded = mode == training ? nullptr : std::make_unique<NoGrad>();
      Results all = work();
      if (mode == inference) return all;
      for (const Tensor& leaf : leaves) zero_grad(leaf);
      backward(all[0], seeded_uniform("probe", all[0].shape(), {0.5, 1}, 1).copy_to(stream));
      for (const Tensor& leaf : leaves) all.push_back(clone(grad(leaf)));
      return all;
    };
    const auto twin = [&] {
      const Unfused plain;
      return outcome();
    };
    const int64_t used = stream.tally_by_kernel()[kernel].launches;
    const int64_t start = stream.tally().launches;
    const Results ours = outcome();
    EXPECT_GT(stream.tally_by_kernel()[kernel].launches, used) << kernel;
    const int64_t middle = stream.tally().launches;
    const Results expected = twin();
    const int64_t saved = stream.tally().launches - middle - (middle - start);
    const double unit = GetParam() == Precision::fp16 ? 0x1p-11 : 0x1p-8;
    for (size_t i = 0; i < expected.size(); ++i) {
      const std::vector<float> actual = ours.at(i).to_vector();
      const std::vector<float> wanted = expected[i].to_vector();
      EXPECT_EQ(ours[i].shape(), expected[i].shape());
      const auto [low, high] = std::minmax_element(wanted.begin(), wanted.end());
      const double limit = 8 * unit * std::max(-*low, *high);
      size_t wrong = 0;
      for (size_t k = 0; k < wanted.size(); ++k) wrong += std::abs(actual.at(k) - wanted[k]) <= limit ? 0 : 1;
      EXPECT_EQ(wrong, 0) << "result " << i << " of " << wanted.size() << " values is out by "
                          << relative_error(ours[i], expected[i]);
    }
    return saved;
  }

  Stream stream;
  std::vector<Tensor> leaves;
};

TEST_P(FusedOps, AConvolutionReadsItsPartsInPlaceOrGathersThem) {
  const Tensor a = values({2, 6, 10, 13}), b = values({2, 6, 10, 3}), c = values({2, 3, 5, 9}),
               d = values({2, 6, 10, 16});
  const Tensor weight = values({37, 3, 3, 44}, 0.1), bias = values({37});
  for (const int stride : {1, 2}) {
    const auto work = [&] {
      const Cat parts = cat({slice_of(a), b, repeat_pixels(slice_of(c, 1), 2).channels(1, 9), b.channels(0, 1),
                             slice_of(d), slice_of(b, 1)});
      return Results{conv2d(parts, weight, bias, {stride, 1, 1}, {.activation = Activation::gelu()})};
    };
    expect_twins(inference, "convolution", work);
    const NoGrad unrecorded;
    EXPECT_EQ(cat({slice_of(a), b, b, slice_of(d), slice_of(b, 1)}).parts.size(), 4U);
  }
}

TEST_P(FusedOps, ADepthwiseConvolutionMakesBothGradientsAtOnce) {
  const Tensor x = values({2, 7, 9, 16}), taps = values({16, 3, 3, 1}), bias = values({16});
  expect_twins(training, "depthwise_gradient", [&] { return Results{depthwise_conv2d_gelu(slice_of(x), taps, bias)}; });
}

TEST_P(FusedOps, FeaturesAreWarpedAndJoined) {
  const Tensor both = values({4, 5, 7, 11}), flow = values({2, 5, 7, 4}, 3), other = values({2, 5, 7, 9});
  for (const Mode mode : {inference, training}) {
    for (const int margin : {8, 1})
      expect_twins(mode, "warp_and_concat",
                   [&] { return Results{warp_and_concat(other, slice_of(both, margin), flow)}; });
  }
}

TEST_P(FusedOps, ADeformableConvolutionNeedsNoColumns) {
  const Tensor x = values({2, 19, 15, 48}), offsets = values({2, 10, 8, 54}, 4);
  for (const int64_t outputs : {13, 70, 261}) {
    const Tensor weight = values({outputs, 3, 3, 48}, 0.1), bias = values({outputs});
    expect_twins(outputs == 70 ? training : inference, "deformable_convolution", [&] {
      return Results{deform_conv2d(slice_of(x), offsets.channels(0, 36), offsets.channels(36, 54), weight, bias,
                                   {.geometry = {2, 1, 1}, .mask_is_logits = true},
                                   {.activation = Activation::tanh()})};
    });
  }
}

TEST_P(FusedOps, ACorrelationIsLookedUp) {
  const Tensor a = values({2, 5, 7, 75}), b = values({2, 5, 7, 75}), flow = values({2, 5, 7, 2}, 6);
  expect_twins(inference, "correlation_lookup", [&] {
    return Results{Correlation(slice_of(a), slice_of(b), 4)(flow), correlate(slice_of(a, 1), slice_of(b), 3)};
  });
}

TEST_P(FusedOps, WindowsThatOverlapOrLieApartMatchTheCpus) {
  for (const auto& [radius, spread] : {std::pair{4, 0.7}, {4, 9.0}, {7, 2.0}}) {
    const auto outcome = [&, radius = radius, spread = spread](const Stream& on) {
      const auto map = [&](const char* name) {
        return require_grad(
            cast(cast(seeded_uniform(name, {2, 9, 11, 133}, {0, 1}, 1), activation_type(stream)), DType::float32)
                .copy_to(on));
      };
      const Tensor a = map("a"), b = map("b");
      const Tensor flow = seeded_uniform("flow", {2, 9, 11, 2}, {1, spread}, 1).copy_to(on);
      const Tensor out = Correlation(a, b, radius)(flow);
      backward(out, seeded_uniform("probe", out.shape(), {0, 1}, 1).copy_to(on));
      const NoGrad unrecorded;
      return std::array{out, grad(a), grad(b), Correlation(to_activations(a), to_activations(b), radius)(flow)};
    };
    const auto actual = outcome(stream);
    const auto expected = outcome(Device::cpu());
    for (int i = 0; i < 4; ++i)
      EXPECT_LT(relative_error(actual.at(i), expected.at(i)), i < 3                           ? 1e-5
                                                              : GetParam() == Precision::fp16 ? 0x1p-11
                                                                                              : 0x1p-8)
          << i << " at " << spread;
  }
}

TEST_P(FusedOps, FramesAreRead) {
  const Tensor frames = values({2, 7, 9, 4}).channels(1, 4), gains = values({3}), offsets = values({3});
  const Padding padding{1, 2, 0, 3, Border::replicate};
  expect_twins(inference, "read_frames", [&] {
    const auto [exact, rounded, means] = subtract_mean(frames, clone(2 + frames), padding);
    return Results{exact, rounded, means,
                   network_input({frames, 2 * frames}, {.reversed = true, .gain = 2, .offset = -1, .padding = padding}),
                   network_input({frames}, {.gains = gains, .offsets = offsets, .size = {16, 5}})};
  });
}

TEST_P(FusedOps, FramesAreBlended) {
  const Tensor frames = values({4, 6, 10, 3}, 0.5).detach(), means = values({2, 1, 1, 1}, 0.1, 0.5).detach();
  const Tensor decoded = values({2, 6, 10, 8}), flow = values({2, 6, 10, 4}, 2);
  for (const Mode mode : {inference, training}) {
    expect_twins(mode, mode == training ? "blend_frames_backward" : "blend_frames", [&] {
      return Results{warp_and_blend(frames, flow, sigmoid(decoded.channels(4, 5)), means, decoded.channels(5, 8))};
    });
  }
}

TEST_P(FusedOps, TheCensusOfFeaturesReadsThemInPlace) {
  const Tensor a = values({2, 5, 7, 17}), b = values({2, 5, 7, 13});
  expect_twins(training, "feature_census",
               [&] { return Results{4096 * census_loss(a.last_channels(13), slice_of(b), 1)}; });
}

TEST_P(FusedOps, RpknetsStagesRunInPasses) {
  Parameters parameters(stream, 1);
  const SlkStage stage(Scope(parameters) / "first", 16, 96, padded(1));
  const SlkGru gru(Scope(parameters) / "second", 80, 64);
  for (const auto& [name, value] : parameters.list()) {
    const NoGrad unrecorded;
    if (name.find("layer_scale") != std::string::npos) assign(value, values(value.shape()));
  }
  for (const auto& [width, groups] : {std::pair{64, 0}, {64, 8}, {96, 8}}) {
    const Tensor x = values({2, 5, 7, 11}), h = values({2, 5, 7, width});
    expect_twins(inference, "stage", [&, width = width, groups = groups] {
      return Results{groups > 0 ? stage(slice_of(x), width, {groups}) : gru(slice_of(h), slice_of(x))};
    });
  }
}

TEST_P(FusedOps, AStageWithLayerNormsTrainsInPasses) {
  for (const int width : {64, 96}) {
    leaves.clear();
    Parameters parameters(stream, 1);
    const SlkStage stage(Scope(parameters), 16, 96, padded(1));
    for (const auto& [name, value] : parameters.list()) {
      const NoGrad unrecorded;
      if (name.find("layer_scale") != std::string::npos)
        assign(value, seeded_uniform(name, value.shape(), {0, 1}, 1).copy_to(stream));
      leaves.push_back(value);
    }
    const Tensor x = values({2, 5, 11, 11});
    // The second call adds to the gradients of the first.
    EXPECT_GT(expect_twins(training, "stage_backward",
                           [&] { return Results{stage(slice_of(x), width, {}) + stage(slice_of(-x), width, {})}; }),
              50);
  }
}

INSTANTIATE_TEST_SUITE_P(Gpus, FusedOps, ::testing::Values(Precision::fp16, Precision::bf16),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace kinet::testing
