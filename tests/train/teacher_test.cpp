#include <kinet/autograd/ops.h>
#include <kinet/models/flow_model.h>
#include <kinet/tests/support/data_sets.h>
#include <kinet/tests/support/metrics_log.h>
#include <kinet/tests/support/support.h>
#include <kinet/train/teacher.h>
#include <kinet/train/trainer.h>

namespace kinet::testing {
namespace {

TEST(Teaching, GivesTheFlowsFromTheMiddleToSamplesThatHaveNone) {
  const ModelInfo& info = find_model("neuflow");
  const Weights weights{&info, info.make({}, 1)->parameters().state()};
  const std::unique_ptr<Model> model = weights.instantiate(tested());
  Teacher teacher(weights, tested(), true);
  const Shape frames{3, 16, 32, 3};
  for (uint64_t seed = 0; seed < 8; seed += 4) {  // A GPU replays the second.
    const Tensor known = random_tensor(frames.with_channels(4), seed);
    NamedTensors batch{{"first", random_tensor(frames, seed + 1, 0, 1)},
                       {"middle", random_tensor(frames, seed + 2, 0, 1)},
                       {"last", random_tensor(frames, seed + 3, 0, 1)},
                       {"flow", known},
                       {"has_flow", Tensor::from(std::vector<float>{1, 0, 0}, {3}, tested())}};
    teacher.label(batch, 3);
    EXPECT_FALSE(batch.contains("has_flow"));
    EXPECT_EQ(batch.at("flow").select(0, 0).to_vector(), known.select(0, 0).to_vector());
    const NoGrad unrecorded;
    const auto rest = [&](const char* name) { return batch.at(name).slice(0, 1, 3); };
    const auto flow_to = [&](const char* end) {
      return model->as_flow_model().predict(rest("middle"), rest(end)).flows.back();
    };
    EXPECT_LT(relative_error(rest("flow"), concat({flow_to("first"), flow_to("last")})), 1e-4);
  }
}

TEST(TeachingOnCpu, AddsTheDistillationLossToFootageAndIsKeptOnResuming) {
  const TemporaryFolder folder;
  write_video(folder / "frames", 4, {32, 32});
  TrainSettings settings{.model = "ifrnet-s",
                         .out = folder / "run",
                         .data = {{"frames", folder / "frames"}},
                         .crop = Size{32, 32},
                         .batch_size = 1,
                         .steps = 1,
                         .device = "cpu",
                         .log_every = 1,
                         .teacher = write_fresh_weights(folder, "neuflow")};
  train(new_job(settings));
  Checkpoint checkpoint = read_checkpoint(folder / "run");
  checkpoint.settings.steps = 2;
  train(resumed_job(checkpoint, checkpoint.settings));
  const std::vector<double> distillation = MetricsLog(folder / "run")["dis"];
  ASSERT_EQ(distillation.size(), 2);
  EXPECT_GT(distillation[1], 0);

  settings.data = {{"synthetic"}};
  EXPECT_EQ(new_job(settings).teacher, nullptr);
  settings.teacher = folder / "run";
  EXPECT_TRUE(fails_with([&] { new_job(settings); }, {"teacher", "weights of ifrnet-s", "rpknet"}));
  settings.model = "rpknet";
  EXPECT_TRUE(fails_with<UsageError>([&] { new_job(settings); }, {"teacher", "rpknet is none"}));
}

}  // namespace
}  // namespace kinet::testing
