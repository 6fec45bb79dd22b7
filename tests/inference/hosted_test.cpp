// What an application needs of a library that lives in its process.
#include <kinet/autograd/execution/replay.h>
#include <kinet/data/synthetic/scene.h>
#include <kinet/inference/weights/shared_models.h>
#include <kinet/runtime.h>
#include <kinet/tests/support/support.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

namespace kinet::testing {
namespace {

class Hosted : public ::testing::Test {
 protected:
  SharedWeights weights_of(const std::string& model, const ModelSettings& settings = {}) const {
    return SharedWeights(write_fresh_weights(folder, model, settings));
  }

  static double distance(const FlowField& a, const FlowField& b) {
    const auto tensor = [](const FlowField& flow) { return Tensor::from(flow.vectors, {std::ssize(flow.vectors)}); };
    return relative_error(tensor(a), tensor(b));
  }
  static double distance(const Image& a, const Image& b) { return relative_error(to_tensor(a), to_tensor(b)); }

  static constexpr Size size{19, 13};
  const TemporaryFolder folder;
  const Scene scene{size, Random(1), 2};
  const Image first = scene.draw(0);
  const Image last = scene.draw(1);
  const Device device = tested().device();
  // A real GPU's atomic sums have no fixed order, and it may take another plan for a batch.
  const double rounding = device.is_cuda() ? 1e-3 : 0;
};

using HostedOnCpu = Hosted;

TEST_F(Hosted, WeightsComeFromMemory) {
  const Path file = write_fresh_weights(folder, "ifrnet-s");
  std::string bytes = read_file(file);
  const SharedWeights weights = SharedWeights::from_memory(bytes.data(), bytes.size());
  EXPECT_TRUE(fails_with([&] { SharedWeights::from_memory(bytes.data(), 5000); }, {"the file in memory"}));
  bytes.assign(bytes.size(), 0);
  EXPECT_LE(distance(Interpolator(weights, {.device = device}).interpolate(first, last),
                     Interpolator(file, {.device = device}).interpolate(first, last)),
            rounding);
  EXPECT_TRUE(fails_with([&] { FlowEstimator{weights}; }, {"the file in memory", "ifrnet-s, which cannot"}));
  EXPECT_TRUE(fails_with([&] { Interpolator(weights, {.model = "ifrnet"}); }, {"not of ifrnet"}));
}

TEST_F(Hosted, InstancesShareOneCopyAndOutliveItsHandle) {
  const Path file = write_fresh_weights(folder, "neuflow");
  const FlowEstimatorOptions options{.device = device, .threads = 2};
  FlowEstimator apart(file, options);
  std::optional<SharedWeights> weights(file);
  FlowEstimator one(*weights, options);
  FlowEstimator two(*weights, options);
  const Weights& inside = *weights;
  const auto address = [&] {
    return inside.shared->get(inside, Stream::create(device), one.settings())
        ->parameters()
        .list()[0]
        .value.read_bytes();
  };
  EXPECT_EQ(address(), address());
  EXPECT_GT(apart.memory().in_use, 10'000'000U);
  EXPECT_LT(two.memory().in_use, 100'000U);
  weights.reset();
  const FlowField expected = apart.estimate(first, last);
  std::thread other([&] { EXPECT_LE(distance(two.estimate(first, last), expected), rounding); });
  EXPECT_LE(distance(one.estimate(first, last), expected), rounding);
  other.join();
}

// An op that took its stream from a shared weight would run on one thread, and leave its result in that stream's pool.
TEST_F(HostedOnCpu, NoWorkRunsOnTheStreamOfSharedWeights) {
  for (const ModelInfo& info : models()) {
    if (info.name == "ifrnet" || info.name == "ifrnet-l") continue;
    const auto model = info.make(Stream::create(Device::cpu(), {.threads = 1}), 1, {});
    const NoGrad unrecorded;
    const Stream own = Stream::create(Device::cpu());
    EXPECT_TRUE(info.infer(*model, info.example_batch(1, {32, 32}, own)).stream() == own) << info.name;
  }
}

TEST_F(Hosted, ABatchGivesTheResultsOfItsPairs) {
  const Image other({8, 9}, 4);
  const std::vector<ImagePair> pairs{{first, last}, {last, first}, {other, other}};
  for (const bool keep_still : {false, true}) {
    const Interpolator model(weights_of("ifrnet-s"), {.device = device, .keep_still = keep_still});
    const std::vector<Image> frames = model.interpolate_batch(pairs, 0.25F);
    for (size_t i = 0; i < 2; ++i)
      EXPECT_LE(distance(frames.at(i), model.interpolate(pairs[i].first, pairs[i].last, 0.25F)), rounding);
    EXPECT_EQ(frames.at(2).channels(), 4);
    EXPECT_TRUE(model.interpolate_batch({}).empty());
    EXPECT_TRUE(fails_with([&] { model.interpolate_batch({{{first, last}, {first, other}}}); }, {"index 1", "8x9"}));
    EXPECT_TRUE(fails_with<UsageError>([&] { model.interpolate_batch(pairs, 0.5F, {}); }, {"3 pairs"}));
  }
  FlowEstimator model(weights_of("neuflow"), {.device = device});
  const std::vector<FlowField> flows = model.estimate_batch(std::span(pairs).first(2));
  for (size_t i = 0; i < 2; ++i)
    EXPECT_LE(distance(flows.at(i), model.estimate(pairs[i].first, pairs[i].last)), rounding);
}

TEST_F(Hosted, ProgressRisesToOne) {
  std::vector<double> shares;
  const Interpolator model(weights_of("ifrnet-s"),
                           {.device = device, .progress = [&](double done) { shares.push_back(done); }});
  model.interpolate_all(first, last, {0.25F, 0.5F}, [](const Image&) {});
  EXPECT_TRUE(std::is_sorted(shares.begin(), shares.end()));
  EXPECT_EQ(std::pair(shares.front(), shares.back()), std::pair(0.0, 1.0));
  EXPECT_EQ(std::count(shares.begin(), shares.end(), 1.0), 1);
  if (device.is_cuda()) return;
  shares.clear();
  model.interpolate(first, last);
  for (size_t i = 1; i < shares.size(); ++i) EXPECT_LT(shares[i] - shares[i - 1], 0.1) << i;
}

// `should_stop` is asked before every kernel, so it tells how many are left when the progress has all but ended.
template <class Runner, class Options, class Call>
void expect_progress_to_last(const SharedWeights& weights, Options options, const Call& call) {
  double done = 0;
  int kernels = 0;
  int late = 0;
  options.progress = [&](double share) { done = share; };
  options.should_stop = [&] {
    ++kernels;
    late += done >= 0.99 ? 1 : 0;
    return false;
  };
  Runner runner(weights, options);
  call(runner);
  EXPECT_LT(late, kernels / 5);
}

TEST_F(HostedOnCpu, ProgressAllowsForTrialsOnSmallCopies) {
  const Image blank({256, 128});
  expect_progress_to_last<Interpolator>(weights_of("ifrnet-s"),
                                        InterpolatorOptions{.choose_scale = true, .keep_still = true},
                                        [&](Interpolator& model) { model.interpolate(blank, blank); });
  expect_progress_to_last<FlowEstimator>(weights_of("neuflow"), FlowEstimatorOptions{.choose_scale = true},
                                         [&](FlowEstimator& model) { model.estimate(blank, blank); });
}

TEST_F(HostedOnCpu, ProgressAllowsForStrips) {
  if (KINET_SANITIZED != 0) GTEST_SKIP() << "is for the CPU at its full speed";
  const Image blank({480, 2880});
  expect_progress_to_last<Interpolator>(weights_of("ifrnet-s"), InterpolatorOptions(),
                                        [&](Interpolator& model) { model.interpolate(blank, blank); });
}

TEST_F(Hosted, ACancelledCallLeavesItsSequenceAsItWas) {
  int patience = INT_MAX;
  FlowEstimator model(weights_of("neuflow"), {.device = device, .should_stop = [&] { return patience-- <= 0; }});
  const FlowField expected = model.estimate(first, last);
  model.next(first);
  for (const int asked : {0, 3, 60}) {
    patience = device.is_cuda() ? 0 : asked;
    EXPECT_THROW(model.next(last), Cancelled);
  }
  patience = INT_MAX;
  EXPECT_LE(distance(model.next(last).value(), expected), rounding);
}

// NOLINTBEGIN(bugprone-use-after-move)
template <class Object, class Use>
void expect_refusal_after_move(Object object, const Use& use) {
  Object heir = std::move(object);
  EXPECT_THROW(use(object), Error);
  object = std::move(heir);
  use(object);
}
// NOLINTEND(bugprone-use-after-move)

TEST_F(HostedOnCpu, AnObjectThatWasMovedFromThrows) {
  const SharedWeights weights = weights_of("ifrnet-s");
  expect_refusal_after_move(weights, [](auto& moved) { Interpolator{moved}; });
  expect_refusal_after_move(Interpolator(weights), [&](auto& moved) { moved.interpolate(first, last); });
  expect_refusal_after_move(VideoInterpolator(weights, {25}), [&](auto& moved) { moved.push(first); });
  expect_refusal_after_move(FlowEstimator(weights_of("neuflow")), [](auto& moved) { moved.reset(); });
  expect_refusal_after_move(Tracker(weights_of("dla")), [](auto& moved) { moved.class_names(); });
  expect_refusal_after_move(first, [&](auto& moved) { write_image(folder / "a.png", moved); });
  expect_refusal_after_move(first, [&](auto& moved) { draw_tracks(moved, {}); });
  expect_refusal_after_move(Stream(), [](auto& moved) { zeros({1}, moved); });
  expect_refusal_after_move(FlowField(size), [&](auto& moved) { occlusion_mask(FlowField(size), moved); });
}

TEST_F(HostedOnCpu, AForkedChildWorksAndEnds) {
  const SharedWeights weights = weights_of("ifrnet-s");
  std::optional<Interpolator> used(std::in_place, weights, InterpolatorOptions{.threads = 2});
  std::optional<Interpolator> idle(std::in_place, weights, InterpolatorOptions{.threads = 2});
  const Image expected = used->interpolate(first, last);
  idle->interpolate(first, last);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));  // Their threads are then asleep.
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    const bool same = used->interpolate(first, last) == expected;
    used.reset();
    idle.reset();
    _exit(same ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(Hosted, ATensorBorrowsMemoryAndSeesItChange) {
  const Tensor memory = full({1, 2, 2, 1}, 1, Stream::create(device));
  const Tensor borrowed = Tensor::borrow(memory.write_bytes(), memory.shape(), DType::float32, tested());
  memory.stream().synchronize();
  Replay replay(tested());
  const NoGrad unrecorded;
  for (int i = 1; i < 6; ++i) {
    fill(memory, static_cast<float>(i));
    memory.stream().synchronize();
    const auto work = [](const Replay::Tensors& in) { return Replay::Tensors{sum(in[0])}; };
    EXPECT_EQ(replay.run(0, {borrowed}, work)[0].item(), 4 * i);
    EXPECT_EQ(conv2d(full({1, 2, 2, 1}, 1, tested()), borrowed, {}, {}).item(), 4 * i);
  }
  fill(borrowed, 7);
  tested().synchronize();
  EXPECT_EQ(memory.to_vector(), std::vector<float>(4, 7));
  EXPECT_TRUE(
      fails_with([&] { Tensor::borrow(static_cast<char*>(memory.write_bytes()) + 2, {1}, DType::float32, tested()); },
                 {"multiple of"}));
  alignas(16) std::array<float, 4> host{};
  if (device.is_cuda()) {
    EXPECT_TRUE(
        fails_with([&] { Tensor::borrow(host.data(), {4}, DType::float32, tested()); }, {"not in the memory of"}));
  }
}

}  // namespace
}  // namespace kinet::testing
