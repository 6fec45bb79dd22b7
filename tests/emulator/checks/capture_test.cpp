#include <kinet/autograd/execution/replay.h>
#include <kinet/runtime.h>
#include <kinet/tests/emulator/emulator.h>
#include <kinet/tests/support/support.h>

#include <algorithm>

namespace kinet::testing {
namespace {

class Captured : public ::testing::TestWithParam<std::string> {
 protected:
  const emulator::Reconfigured machine{[](emulator::Settings& settings) {
    settings.architecture = 90;
    settings.dry_run = true;
  }};
};

TEST_P(Captured, AtTheThirdCallInEveryPrecision) {
  const ModelInfo& info = find_model(GetParam());
  for (const Precision precision : {Precision::fp32, Precision::tf32, Precision::fp16, Precision::bf16}) {
    const Stream stream = Stream::create(tested().device(), {.precision = precision});
    const std::unique_ptr<Model> model = info.make(stream, 1);
    const NamedTensors batch = info.example_batch(2, {64, 64}, stream);
    Replay replay(stream);
    for (int call = 0; call < Replay::warmup_calls; ++call) {
      const NoGrad unrecorded;
      replay.run(0, {}, [&](const Replay::Tensors&) { return Replay::Tensors{info.infer(*model, batch)}; });
    }
    EXPECT_EQ(graph_log(stream).launches, 1) << "inference in " << precision;

    const Optimizer optimizer(model->parameters(), {});
    for (int step = 0; step < Replay::warmup_calls; ++step) {
      replay.run(1, {}, [&](const Replay::Tensors&) {
        optimizer.zero_grad();
        backward(model->loss(batch).total);
        return Replay::Tensors();
      });
      optimizer.step(1e-4);
    }
    EXPECT_EQ(graph_log(stream).launches, 3) << "training in " << precision;
  }
}

std::vector<std::string> names_of_models() {
  std::vector<std::string> names;
  for (const ModelInfo& info : models()) names.push_back(info.name);
  return names;
}

INSTANTIATE_TEST_SUITE_P(Models, Captured, ::testing::ValuesIn(names_of_models()), [](const auto& model) {
  std::string name = model.param;
  std::replace(name.begin(), name.end(), '-', '_');
  return name;
});

}  // namespace
}  // namespace kinet::testing
