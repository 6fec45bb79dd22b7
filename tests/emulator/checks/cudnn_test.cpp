#include <kinet/autograd/ops.h>
#include <kinet/kernels/cuda/vendor/conv_plan.h>
#include <kinet/models/catalogue.h>
#include <kinet/tests/emulator/emulator.h>
#include <kinet/tests/support/support.h>
#include <kinet/train/recipes/recipes.h>

namespace kinet::testing {
namespace {

using emulator::Reconfigured;
using emulator::Settings;

class CudnnPlans : public ::testing::TestWithParam<int> {
 protected:
  const Reconfigured machine{[](Settings& settings) {
    settings.architecture = GetParam();
    settings.dry_run = true;
  }};
};

void plan(const ModelInfo& info, Precision precision) {
  const Stream stream = Stream::create(tested().device(), {.precision = precision});
  const std::unique_ptr<Model> model = info.make(stream, 1);
  // The recipes differ only in their sizes, so one architecture stands for the others after the first.
  const std::vector<Recipe> recipes = recipes_of(info);
  for (const Recipe& recipe : std::span(recipes).first(emulator::settings().architecture == 90 ? recipes.size() : 1)) {
    backward(model->loss(info.example_batch(recipe.per_device, recipe.crop, stream)).total);
  }
  const NoGrad unrecorded;
  info.infer(*model, info.example_batch(1, {1920, 1080}, stream));
}

TEST_P(CudnnPlans, EveryConvolutionOfEveryModel) {
  for (const Precision precision : {Precision::fp32, Precision::tf32}) {
    for (const ModelInfo& info : models()) {
      SCOPED_TRACE(info.name);
      const int64_t before = emulator::statistics().convolutions;
      plan(info, precision);
      EXPECT_GT(emulator::statistics().convolutions, before);
    }
    const bool has_tf32 = precision == Precision::tf32 && GetParam() >= 80;
    EXPECT_EQ(emulator::statistics().tensor_core_convolutions > 0, has_tf32);
    EXPECT_TRUE(precision != Precision::fp32 || emulator::statistics().transformed_convolutions == 0);
  }
  EXPECT_EQ(emulator::statistics().unrepeatable_convolutions, 0);
  EXPECT_LE(emulator::statistics().largest_workspace, cudnn::workspace_limit);
}

TEST_P(CudnnPlans, TheWorkspaceIsCappedByTheSizeOfTheCard) {
  const Reconfigured small([](Settings& settings) { settings.memory_bytes = int64_t{2} << 30; });
  const Stream stream = Stream::create(tested().device(), {.precision = Precision::tf32});
  const Tensor x = require_grad(Tensor::empty({1, 1024, 1024, 51}, stream));
  backward(sum(conv2d(x, require_grad(Tensor::empty({37, 3, 3, 51}, stream)), {})));
  EXPECT_EQ(emulator::statistics().convolutions, 3);
  EXPECT_LE(emulator::statistics().largest_workspace, 128 << 20);
}

INSTANTIATE_TEST_SUITE_P(Sm, CudnnPlans, ::testing::Values(75, 80, 86, 89, 90, 120),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace kinet::testing
