// What only the CPU's kernels do: their own GELU, RPKNet's stage in float32, and the division of work among threads.
#include <kinet/autograd/fusion.h>
#include <kinet/autograd/ops/attention.h>
#include <kinet/core/cpu_stream.h>
#include <kinet/layers/slk_fused.h>
#include <kinet/tests/autograd/op_harness.h>

#include <cmath>

namespace kinet::testing {
namespace {

Tensor host_values(const Shape& shape, uint64_t seed) { return seeded_uniform("values", shape, {0, 1}, seed); }

TEST(CpuKernels, GeluAndItsSlopeKeepFloat32sDigits) {
  std::vector<float> inputs{-1e30F, 1e30F, INFINITY, NAN};
  for (int i = -1200; i <= 1200; ++i) inputs.push_back(static_cast<float>(i) / 100);
  for_instruction_sets([&] {
    const Tensor x = require_grad(Tensor::from(inputs, {std::ssize(inputs)}));
    const Tensor y = gelu(x);
    const std::vector<float> values = y.to_vector();
    backward(y, full(y.shape(), 1, y.stream()));
    const std::vector<float> slopes = grad(x).to_vector();
    EXPECT_NEAR(values[0], 0, 1e-20);
    EXPECT_TRUE(values[1] == 1e30F && values[2] == INFINITY && std::isnan(values[3]) && std::isnan(slopes[3]));
    for (size_t i = 4; i < inputs.size(); ++i) {
      const double at = inputs[i];
      const double share = std::erfc(-at / std::sqrt(2)) / 2;
      EXPECT_NEAR(values[i], at * share, 2e-7 * std::max(1.0, at)) << at;
      EXPECT_NEAR(slopes[i], share + at * 0.3989422804014327 * std::exp(-at * at / 2), 3e-7) << at;
    }
  });
}

TEST(CpuKernels, RpknetsStagesEqualTheirComposedForm) {
  Parameters parameters(Stream::create(Device::cpu(), {.threads = 2}), 1);
  const SlkStage stage(Scope(parameters) / "first", 16, 96, padded(1));
  const SlkGru gru(Scope(parameters) / "second", 80, 64);
  const NoGrad unrecorded;
  for (const auto& [name, value] : parameters.list()) {
    if (name.find("layer_scale") != std::string::npos) assign(value, host_values(value.shape(), name.size()));
  }
  for (const auto& [width, groups] : {std::pair{64, 0}, {64, 8}, {96, 4}}) {
    const Tensor x = host_values({2, 5, 13, 11}, 1) + 3.0F;
    const Tensor h = host_values({2, 5, 13, width + 3}, 2).last_channels(width);
    const auto run = [&, width = width, groups = groups] { return groups > 0 ? stage(x, width, {groups}) : gru(h, x); };
    const Tensor composed = (Unfused(), run());
    for_instruction_sets([&] {
      const double error = relative_error(run(), composed);
      EXPECT_TRUE(error > 0 && error < 2e-6) << error;
    });
  }
}

TEST(CpuKernels, AStageWhoseProjectionIsFrozenStillLearns) {
  Parameters parameters(Stream::create(Device::cpu()), 1);
  const SlkStage stage(Scope(parameters), 8, 64, padded(1));
  for (const Tensor& part : {stage.projection.weight(), stage.projection.bias()}) freeze(part);
  const Tensor y = stage(host_values({1, 3, 3, 8}, 1), 64, {});
  backward(y, host_values(y.shape(), 2));
  EXPECT_GT(sum(abs(grad(stage.blocks[1].narrow.weight()))).item(), 0);
}

// Of the jobs that make one result, the last does most of the work.
TEST(CpuKernels, SmallLayersGiveEachOfManyThreadsATask) {
  if (KINET_SANITIZED != 0) GTEST_SKIP() << "it only counts";
  const NoGrad unrecorded;
  for (const int threads : {16, 64}) {
    const Stream stream = Stream::create(Device::cpu(), {.threads = threads});
    int64_t tasks = 0;
    static_cast<CpuStream&>(stream.backend()).threads().inspect([&](int64_t count, const auto& /*call*/) {
      tasks = count;
    });
    const auto blank = [&](const Shape& shape) { return Tensor::empty(shape, stream); };
    const auto tasks_of = [&](const Tensor& /*result*/) { return tasks; };
    const Tensor map = blank({1, 28, 64, 128});
    EXPECT_GE(tasks_of(conv2d(map, blank({128, 1, 1, 128}), {})), threads);
    EXPECT_GE(tasks_of(conv2d(map, blank({128, 3, 3, 128}), {}, {1, 1, 1})), threads);
    EXPECT_GE(tasks_of(conv2d(blank({1, 28, 28, 16}), blank({512, 3, 3, 16}), {}, {2, 1, 1})), threads);
    EXPECT_GE(tasks_of(depthwise_conv2d(map, blank({128, 23, 1, 1}), {})), threads / 4);
    EXPECT_GE(tasks_of(matmul(blank({192, 4096}), blank({4096, 576}))), threads);
    EXPECT_GE(tasks_of(attention(map, map, map)), threads / 4);
  }
}

}  // namespace
}  // namespace kinet::testing
