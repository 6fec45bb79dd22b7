#include <kinet/autograd/ops.h>
#include <kinet/autograd/ops/image/frames.h>
#include <kinet/inference/flow_estimator.h>
#include <kinet/inference/interpolation/interpolator.h>
#include <kinet/inference/weights/weights.h>
#include <kinet/models/rpknet/rpknet.h>
#include <kinet/tests/models/reference.h>
#include <kinet/tests/support/support.h>
#include <kinet/train/optim/optimizer.h>

namespace kinet::testing {
namespace {

// The limits that come with the vectors.
double flow_limit(const std::string& model, Phase phase = Phase::inference) {
  return limit_for(model == "rpknet" ? 3e-6 : model == "neuflow" ? 2e-5 : 1e-5, phase == Phase::training ? 1e-4 : 2e-5);
}
double flow_loss_limit() { return limit_for(1e-5, 2e-5); }

void expect_case(const Model& model, const std::string& name, const std::string& case_name) {
  SCOPED_TRACE(case_name);
  const NoGrad unrecorded;
  const ReferenceCase vectors(name, case_name);
  const Tensor previous = vectors.has("in.prev_flow_small") ? vectors["in.prev_flow_small"] : Tensor();
  const auto prediction =
      model.as_flow_model().predict(vectors["in.img0"], vectors["in.img1"], Phase::inference, previous);
  ASSERT_EQ(prediction.flows.size(), 1);
  EXPECT_LE(relative_error(prediction.flows[0], vectors["out.flow"]), flow_limit(name));
  if (vectors.has("out.flow_small")) {
    EXPECT_LE(relative_error(prediction.coarse, vectors["out.flow_small"]), flow_limit(name));
  }
}

class FlowVectors : public ::testing::TestWithParam<std::string> {};

TEST_P(FlowVectors, Inference) {
  const auto model = reference_model(GetParam());
  for (const char* name : {"infer", "infer-odd"}) expect_case(*model, GetParam(), name);
}

void expect_first_step(const Model& model, const FlowModel::Prediction& prediction, const NamedTensors& batch,
                       const ReferenceCase& vectors, double limit) {
  const NoGrad unrecorded;
  EXPECT_FALSE(vectors.has(text("loss.l1.", prediction.flows.size())));
  for (size_t i = 0; i < prediction.flows.size(); ++i) {
    const float expected = vectors[text("loss.l1.", i)].item();
    EXPECT_NEAR(flow_loss(prediction.flows[i], batch.at("flow"), batch.at("valid")).item(), expected,
                flow_loss_limit() * expected)
        << i;
  }
  const bool whole = vectors.has("out.flow");
  EXPECT_LE(relative_error(whole ? prediction.flows.back() : prediction.coarse,
                           vectors[whole ? "out.flow" : "out.flow_small"]),
            limit);
  for (const auto& [name, value] : model.parameters().buffers())
    EXPECT_LE(relative_error(value, vectors["out." + name]), limit_for(1e-5, 2e-5)) << name;
  vectors.expect_gradients(model.parameters(), limit_for(3e-2, 5e-2), 2e-3);
}

TEST_P(FlowVectors, Training) {
  const auto model = reference_model(GetParam());
  const ReferenceCase vectors(GetParam(), "train");
  const NamedTensors batch = vectors.batch();
  const Optimizer optimizer(model->parameters(), {.weight_decay = 1e-4, .max_norm = 1});
  const std::vector<float> step_losses = vectors["steps.loss"].to_vector();
  ASSERT_EQ(step_losses.size(), 5);
  for (size_t step = 0; step < step_losses.size(); ++step) {
    optimizer.zero_grad();
    const auto prediction = model->as_flow_model().predict(batch.at("first"), batch.at("last"), Phase::training);
    const Tensor loss = model->as_flow_model().loss_of(prediction, batch).total;
    EXPECT_NEAR(loss.item(), step_losses[step],
                (step == 0 ? flow_loss_limit() : limit_for(1e-4, 5e-3)) * step_losses[step])
        << "step " << step;
    if (step + 1 == step_losses.size()) return clear_tape();
    backward(loss);
    if (step == 0) expect_first_step(*model, prediction, batch, vectors, flow_limit(GetParam(), Phase::training));
    optimizer.step(5e-6);
  }
}

TEST_P(FlowVectors, AnySizeGivesAFiniteFlowOfThatSize) {
  const auto model = reference_model(GetParam());
  const NoGrad unrecorded;
  for (const Shape& shape : {Shape{1, 1, 1, 3}, Shape{2, 33, 2, 3}}) {
    const Tensor flow =
        model->as_flow_model().predict(random_tensor(shape, 1, 0, 1), random_tensor(shape, 2, 0, 1)).flows.back();
    EXPECT_EQ(flow.shape(), shape.with_channels(2));
    EXPECT_TRUE(all_finite(flow));
  }
}

INSTANTIATE_TEST_SUITE_P(Models, FlowVectors, ::testing::Values("rpknet", "neuflow", "neuflow2"),
                         [](const auto& model) { return model.param; });

TEST(RpknetModel, StartsWarmWithMoreIterationsAndPaddingBelow) {
  expect_case(*reference_model("rpknet", {{"iters", "32"}, {"padding", "bottom"}}), "rpknet", "infer-warm");
}

TEST(RpknetModel, GivesTheSameFromAllPairs) {
  expect_case(*reference_model("rpknet", {{"corr-mode", "allpairs"}}), "rpknet", "infer");
}

TEST(RpknetModel, StartsColdIfEveryCellLeaves) {
  EXPECT_EQ(sum(carry_forward(full({1, 2, 3, 2}, 9, tested()))).item(), 0);
}

TEST(Neuflow2Model, ClampsItsState) {
  const auto model = reference_model("neuflow2");
  const NoGrad unrecorded;
  for (const auto& [name, value] : model->parameters().list()) {
    if (name == "refine_s8.conv3.weight") assign(value.slice(0, 2, 66), 32 * value.slice(0, 2, 66));
    if (name == "refine_s8.conv1.conv.weight") assign(value.channels(145, 209), value.channels(145, 209) / 16);
  }
  expect_case(*model, "neuflow2", "infer-clamp");
}

TEST(Neuflow2Model, TheAuthorsConventionIsRgbAndPads) {
  const NoGrad unrecorded;
  const Tensor first = random_tensor({1, 27, 20, 3}, 1, 0, 1);
  const Tensor last = random_tensor({1, 27, 20, 3}, 2, 0, 1);
  const Padding padding{2, 3, 6, 6, Border::replicate};
  const Tensor whole = reference_model("neuflow2")
                           ->as_flow_model()
                           .predict(network_input({first}, {.reversed = true, .padding = padding}),
                                    network_input({last}, {.reversed = true, .padding = padding}))
                           .flows[0];
  const Tensor flow =
      reference_model("neuflow2", {{"convention", "authors"}})->as_flow_model().predict(first, last).flows[0];
  EXPECT_LE(relative_error(flow, unpad(whole, padding)), 1e-6);
}

TEST(WeightsFiles, KeepTheSettingsThatNoShapeReveals) {
  const TemporaryFolder folder;
  write_weights(folder / "w", "rpknet", reference_weights("rpknet"), {{"norm-groups", "4"}, {"iters", "3"}});
  EXPECT_EQ(read_weights(folder / "w").settings, (ModelSettings{{"norm-groups", "4"}}));
  EXPECT_EQ(FlowEstimator(folder / "w").settings().at("norm-groups"), "4");
  EXPECT_EQ(FlowEstimator(folder / "w", {.settings = {{"norm-groups", "2"}}}).settings().at("norm-groups"), "2");
  EXPECT_TRUE(fails_with<UsageError>(
      [&] {
        FlowEstimator(folder / "w", {.settings = {{"norm-groups", "3"}}});
      },
      {"'3'", "8 or 16"}));
  EXPECT_TRUE(fails_with([&] { Interpolator(folder / "w"); }, {folder / "w", "rpknet", "ifrnet"}));
}

TEST(WeightsFiles, MayHoldPyTorchsBatchCountersAndAreComparedWithTheLikeliestModel) {
  const TemporaryFolder folder;
  NamedTensors state = reference_weights("neuflow2");
  state["conv_s8.norm1.num_batches_tracked"] = cast(zeros({}), DType::int64);
  write_safetensors(folder / "w", {state});
  EXPECT_EQ(read_weights(folder / "w").model->name, "neuflow2");
  state.erase("conv_s8.norm1.running_var");
  write_safetensors(folder / "w", {state});
  EXPECT_TRUE(fails_with([&] { read_weights(folder / "w"); },
                         {"For neuflow2", "1 tensor is missing (conv_s8.norm1.running_var)"}));
}

}  // namespace
}  // namespace kinet::testing
