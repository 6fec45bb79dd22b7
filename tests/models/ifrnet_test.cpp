#include <kinet/autograd/fusion.h>
#include <kinet/autograd/ops.h>
#include <kinet/models/interpolation_model.h>
#include <kinet/tests/models/reference.h>
#include <kinet/tests/support/support.h>
#include <kinet/train/optim/optimizer.h>

#include <algorithm>

namespace kinet::testing {
namespace {

constexpr double output_limit = 2e-5;  // All limits are those that come with the vectors.

Tensor times(const ReferenceCase& vectors) { return vectors["in.t"].reshape({vectors["in.t"].numel()}); }

TEST(Ifrnet, ALargeFrameIsTheSameInStripsAndTakesLessMemory) {
  if (KINET_SANITIZED != 0 || tested().device().is_cuda()) GTEST_SKIP() << "is for the CPU at its full speed";
  const NoGrad unrecorded;
  const auto middle = [](size_t& bytes) {
    const Stream stream = Stream::create(Device::cpu());
    const std::unique_ptr<Model> model = find_model("ifrnet-s").make(stream, std::nullopt);
    model->parameters().load(reference_weights("ifrnet-s"));
    const auto frame = [&](uint64_t seed) {
      return resize(random_tensor({1, 200, 20, 3}, seed, 0, 1).copy_to(stream), {.size = {480, 2880}});
    };
    Tensor made = model->as_interpolation_model().interpolate(frame(1), frame(2), full({1}, 0.5F, stream)).frame;
    bytes = stream.pool().usage().peak_reserved;
    return made;
  };
  size_t in_strips = 0;
  size_t whole = 0;
  const Tensor frame = middle(in_strips);
  EXPECT_LT(relative_error(frame, (Unfused(), middle(whole))), output_limit);
  EXPECT_LT(in_strips, whole * 3 / 4);
}

class IfrnetVectors : public ::testing::TestWithParam<std::string> {};

TEST_P(IfrnetVectors, Inference) {
  const auto model = reference_model(GetParam());
  const NoGrad unrecorded;
  for (const char* name : {"infer", "infer-t", "infer-snu"}) {
    SCOPED_TRACE(name);
    const ReferenceCase vectors(GetParam(), name);
    const auto [frame, flow, mask] = model->as_interpolation_model().interpolate(
        vectors["in.img0"], vectors["in.img1"], times(vectors), std::stod(vectors.setting("scale_factor")));
    EXPECT_LE(relative_error(frame, vectors["out.image"]), output_limit);
    EXPECT_LE(relative_error(flow.channels(0, 2), vectors["out.flow0"]), output_limit);
    EXPECT_LE(relative_error(flow.channels(2, 4), vectors["out.flow1"]), output_limit);
    EXPECT_LE(relative_error(mask, vectors["out.mask"]), output_limit);
  }
}

TEST_P(IfrnetVectors, Training) {
  const auto model = reference_model(GetParam());
  const ReferenceCase vectors(GetParam(), "train");
  const NamedTensors batch = vectors.batch();
  const Tensor frame =
      model->as_interpolation_model().interpolate(batch.at("first"), batch.at("last"), batch.at("time")).frame;
  EXPECT_LE(relative_error(frame, vectors["out.image"]), output_limit);
  clear_tape();

  const Optimizer optimizer(model->parameters(), {});
  const std::vector<float> step_losses = vectors["steps.loss"].to_vector();
  ASSERT_EQ(step_losses.size(), 5);
  for (size_t step = 0; step < step_losses.size(); ++step) {
    optimizer.zero_grad();
    Losses losses = model->loss(batch);
    backward(losses.total);
    EXPECT_NEAR(losses.total.item(), step_losses[step], limit_for(2e-3, 5e-3) * step_losses[step]) << "step " << step;
    if (step == 0) {
      losses.terms["total"] = losses.total;
      for (const std::string term : {"charbonnier", "census", "geo", "dis", "total"}) {
        const float expected = vectors["loss." + term].item();
        EXPECT_NEAR(losses.terms.at(term).item(), expected, limit_for(1e-5, 2e-5) * expected) << term;
      }
      vectors.expect_gradients(model->parameters(), limit_for(2e-3, 5e-2), 2e-3);
    }
    optimizer.step(1e-4);
  }
}

INSTANTIATE_TEST_SUITE_P(Sizes, IfrnetVectors, ::testing::Values("ifrnet-s", "ifrnet", "ifrnet-l"),
                         [](const auto& size) { return size.param == "ifrnet" ? "base" : size.param.substr(7); });

TEST(IfrnetModel, PadsAsTheAuthorsDoAndCropsBack) {
  const auto model = reference_model("ifrnet-s");
  const NoGrad unrecorded;
  const Tensor first = random_tensor({1, 27, 41, 3}, 1, 0, 1);
  const Tensor last = random_tensor({1, 27, 41, 3}, 2, 0, 1);
  const Tensor time = full({1}, 0.5F, tested());
  for (const auto& [scale, padding] :
       {std::pair{1.0, Padding{2, 3, 3, 4, Border::replicate}}, {0.8, Padding{6, 7, 9, 10, Border::replicate}}}) {
    const Tensor whole =
        model->as_interpolation_model().interpolate(pad(first, padding), pad(last, padding), time, scale).frame;
    const Tensor expected = whole.slice(1, padding.top, padding.top + 27).slice(2, padding.left, padding.left + 41);
    EXPECT_EQ(relative_error(model->as_interpolation_model().interpolate(first, last, time, scale).frame, expected), 0)
        << scale;
  }
}

TEST(IfrnetModel, TakesAnySizeAtAnyScale) {
  const auto model = reference_model("ifrnet-s");
  const NoGrad unrecorded;
  for (const Shape& shape : {Shape{1, 1, 1, 3}, Shape{2, 17, 2, 3}}) {
    for (const double scale : {0.3, 1.0, 1.5}) {
      const Tensor frame = random_tensor(shape, 1, 0, 1);
      const Tensor out =
          model->as_interpolation_model().interpolate(frame, frame, full({shape[0]}, 0.5F, tested()), scale).frame;
      EXPECT_EQ(out.shape(), shape);
      EXPECT_TRUE(all_finite(out));
    }
  }
}

TEST(IfrnetModel, StartsFromPyTorchsDefaults) {
  const auto model = find_model("ifrnet").make(tested(), 1);
  EXPECT_EQ(model->parameters().count(), 4959692);
  const NamedTensors state = model->parameters().state();
  const auto largest = [&](const char* name) {
    const std::vector<float> values = state.at(name).to_vector();
    return *std::max_element(values.begin(), values.end());
  };
  EXPECT_NEAR(largest("encoder.pyramid2.0.0.weight"), 1 / std::sqrt(32 * 9), 1e-4);
  EXPECT_NEAR(largest("decoder1.convblock.2.weight"), 1 / std::sqrt(8 * 16), 1e-4);
  EXPECT_EQ(largest("decoder3.convblock.1.prelu.weight"), 0.25F);
}

TEST(IfrnetModel, AllocatesNothingAfterWarmUp) {
  const ModelInfo& info = find_model("ifrnet-s");
  const Stream stream = Stream::create(tested().device());
  const auto model = info.make(stream, 1);
  const Optimizer optimizer(model->parameters(), {});
  const NamedTensors batch = info.example_batch(1, {32, 32}, stream);
  std::vector<int64_t> allocations;
  for (int step = 0; step < 6; ++step) {
    optimizer.zero_grad();
    backward(model->loss(batch).total);
    optimizer.step(1e-4);
    allocations.push_back(stream.pool().usage().system_allocations);
  }
  EXPECT_EQ(allocations[5], allocations[stream.device().is_cuda() ? 3 : 1]);  // A GPU captures the third update.
}

}  // namespace
}  // namespace kinet::testing
