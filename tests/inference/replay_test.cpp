#include <kinet/autograd/execution/replay.h>
#include <kinet/tests/inference/on_gpu.h>
#include <kinet/tests/support/metrics_log.h>
#include <kinet/tests/support/numbers.h>

namespace kinet::testing {
namespace {

class GpuReplay : public OnGpu {
 protected:
  using Tensors = Replay::Tensors;

  template <class Task, class Call>
  static void expect_graphs(int64_t graphs, const Task& task, const Call& call) {
    const int64_t before = task.workload().graphs;
    const int64_t allocations = task.memory().system_allocations;
    call();
    EXPECT_EQ(task.workload().graphs, before + graphs);
    EXPECT_EQ(task.memory().system_allocations, allocations);
  }

  const Stream stream = Stream::create(device);
  Replay replay{stream};
};

TEST_F(GpuReplay, AGraphCountsAsWhatItHoldsAndCapturingAsNothing) {
  const Tensor from = full({250}, 1, stream);
  const Tensor to = zeros({250}, stream);
  for (int call = 1; call <= 4; ++call) {
    const LaunchTally before = stream.tally();
    replay.run(0, {}, [&](const Tensors&) {
      for (int i = 0; i < 3; ++i) stream.copy(to.write_bytes(), from.read_bytes(), 1000);
      return Tensors();
    });
    EXPECT_EQ(stream.tally() - before, (LaunchTally{3, 6000})) << call;
  }
  EXPECT_EQ(graph_log(stream).launches, 2);
  const LaunchTally before = stream.tally();
  EXPECT_EQ(to.to_vector().back(), 1);
  EXPECT_EQ(stream.tally() - before, (LaunchTally{1, 1000}));
}

TEST_F(GpuReplay, AnInputKeepsItsTypeAndItsPitch) {
  const Tensor values = random_tensor({1, 3, 5, 8}, 1).copy_to(stream);
  const Tensor halves = cast(values, DType::float16);
  for (int call = 0; call < 4; ++call) {
    for (const Tensor& input :
         {values.channels(0, 5), halves.channels(0, 5), halves.channels(3, 8), clone(values.channels(0, 5))}) {
      const Tensors made = replay.run(0, {input}, [&](const Tensors& in) {
        EXPECT_EQ(in[0].dtype(), input.dtype());
        EXPECT_EQ(in[0].layout(), input.layout());
        return Tensors{cast(in[0], DType::float32)};
      });
      EXPECT_EQ(made[0].to_vector(), input.to_vector());
    }
  }
  EXPECT_EQ(graph_log(stream).launches, 8);
}

TEST_F(GpuReplay, AnInputIsCopiedAgainOnlyIfEitherSideWasWritten) {
  const Tensor x = full({4}, 1, stream);
  const auto doubled = [&] { return replay.run(0, {x}, [](const Tensors& in) { return Tensors{2 * in[0]}; })[0]; };
  for (int call = 0; call < 3; ++call) doubled();
  const int64_t before = stream.tally().launches;
  doubled();
  EXPECT_EQ(stream.tally().launches, before + 1);
  fill(x, 3);
  EXPECT_EQ(sum(doubled()).item(), 24);

  const auto spoiling = [](const Tensors& in) {
    Tensor result = 2 * in[0];
    fill(in[0], 0);
    return Tensors{result};
  };
  for (int call = 0; call < 2; ++call) replay.run(1, {clone(x)}, spoiling);
  for (int call = 0; call < 2; ++call) EXPECT_EQ(sum(replay.run(1, {x}, spoiling)[0]).item(), 24);
}

TEST_F(GpuReplay, GraphsShareTheirScratchMemoryButNotTheirResults) {
  const auto run = [&](int megabytes) {
    return replay.run(megabytes, {}, [&](const Tensors&) {
      Tensor x = full({250'000 * megabytes}, static_cast<float>(megabytes), stream);
      for (int i = 0; i < 4; ++i) x = x + 1;
      return Tensors{clone(x.slice(0, 0, 1))};
    })[0];
  };
  for (int round = 0; round < 5; ++round) {  // Each needs more than those before it, which must then move.
    const Tensors made{run(2), run(3), run(4)};
    for (int i = 0; i < 3; ++i) EXPECT_EQ(made[i].item(), i + 6);
  }
  EXPECT_EQ(graph_log(stream).launches, 9);
  EXPECT_LT(stream.pool().usage().in_use, 8'100'000);  // Two tensors of the largest.
}

TEST_F(GpuReplay, WorkThatReadsOnTheHostIsTriedThreeTimesAndThenRunsAsUsual) {
  int calls = 0;
  for (int call = 1; call <= 7; ++call) {
    const auto value = static_cast<float>(call);
    const Tensors squared = replay.run(0, {full({1}, value, stream)}, [&](const Tensors& in) {
      ++calls;
      return Tensors{in[0].item() * in[0]};
    });
    EXPECT_EQ(squared[0].item(), value * value);
    EXPECT_EQ(graph_log(stream).failure.empty(), call < 5);
  }
  EXPECT_EQ(calls, 7 + 3);
  EXPECT_TRUE(mentions(graph_log(stream).failure, {"No CUDA graph", "waited for the GPU"}));
}

TEST_F(GpuReplay, WorkThatLeavesItsPlanIsPlannedAgain) {
  for (int call = 1; call <= 5; ++call) {
    const Tensors made = replay.run(0, {}, [&](const Tensors&) {
      Tensor early = full({64}, 1, stream);
      if (call < 3) early = {};  // Its place goes to the next tensor.
      const Tensor late = full({64}, 2, stream);
      return Tensors{sum(early.defined() ? early + late : late + 1)};
    });
    EXPECT_EQ(made[0].item(), 192);
  }
  EXPECT_EQ(graph_log(stream).launches, 2);
  EXPECT_EQ(graph_log(stream).failure, "");
}

TEST_F(GpuReplay, APreparedInterpolationIsOneGraphUnlessTheOptionForbidsIt) {
  for (const bool graphs : {true, false}) {
    const Interpolator model(fresh("ifrnet-s"), {.device = device, .graphs = graphs});
    const Image expected = model.interpolate(first, last, 0.3F);
    model.prepare(size);
    expect_graphs(graphs ? 1 : 0, model, [&] { EXPECT_TRUE(same(model.interpolate(first, last, 0.3F), expected)); });
  }
}

TEST_F(GpuReplay, SeveralTimesShareOneEncoding) {
  const Interpolator model(fresh("ifrnet-s", {{"times", "any"}}), {.device = device});
  const std::vector<float> times{0.25F, 0.75F};
  const std::vector<Image> expected{model.interpolate(first, last, times[0]), model.interpolate(first, last, times[1])};
  const auto check = [&](const std::function<void()>& meanwhile) {
    size_t index = 0;
    model.interpolate_all(first, last, times, [&](const Image& frame) {
      EXPECT_TRUE(same(frame, expected.at(index++)));
      meanwhile();
    });
    EXPECT_EQ(index, 2);
  };
  for (int pair = 0; pair < 3; ++pair) model.interpolate_all(last, first, times, [](const Image&) {});
  expect_graphs(3, model, [&] { check([] {}); });
  check([&] { model.interpolate_all(last, first, times, [](const Image&) {}); });
}

TEST_F(GpuReplay, FlowIsThatOfAnOrdinaryRun) {
  FlowEstimator flow(fresh("neuflow"), {.device = device});
  const FlowField expected = flow.estimate(first, last);
  flow.prepare(size);
  expect_graphs(1, flow, [&] { EXPECT_TRUE(same(flow.estimate(first, last).vectors, expected.vectors)); });
  flow.next(first);
  expect_graphs(2, flow, [&] { EXPECT_TRUE(same(flow.next(last).value().vectors, expected.vectors)); });
}

TEST_F(GpuReplay, AWarmStartIsThatOfAnOrdinaryRun) {
  const Scene wider{{40, 33}, Random(2), 2};  // The coarsest map then has a cell that can stay inside it.
  const Weights weights = fresh("rpknet", {{"iters", "3"}});
  FlowEstimator replayed(weights, {.device = device, .warm_start = true});
  FlowEstimator ordinary(weights, {.device = device, .warm_start = true, .graphs = false});
  for (FlowEstimator* model : {&replayed, &ordinary}) model->next(wider.draw(0));
  for (int i = 1; i <= 4; ++i) {
    const Image frame = wider.draw(0.25F * static_cast<float>(i));
    EXPECT_TRUE(same(replayed.next(frame).value().vectors, ordinary.next(frame).value().vectors, 1e-3));
  }
  EXPECT_EQ(replayed.workload().graphs, 3 + 1);  // The last three encodings, and the third warm pair.
  EXPECT_EQ(replayed.workload().kernels["carry_forward"].launches, 3);
}

TEST_F(GpuReplay, TracksAreThoseOfAnOrdinaryRun) {
  const auto numbers = [](const std::vector<Track>& tracks) {
    std::vector<float> all;
    for (const Track& track : tracks)
      all.insert(all.end(), {static_cast<float>(track.id), track.score, track.box.left, track.box.top, track.box.right,
                             track.box.bottom});
    return all;
  };
  Tracker tracker(fresh("dla"), {.device = device, .settings = {{"input-size", "32x32"}, {"threshold", "0.005"}}});
  const std::vector<Track> tracks = tracker.next(first);
  ASSERT_FALSE(tracks.empty());
  tracker.prepare(size);
  expect_graphs(1, tracker, [&] { EXPECT_TRUE(same(numbers(tracker.next(first)), numbers(tracks))); });
}

TEST_F(GpuReplay, TrainingFollowsAnOrdinaryRunAsTheRateAndTheBatchesChange) {
  const TemporaryFolder folder;
  TrainSettings settings{.model = "neuflow",
                         .crop = Size{16, 16},
                         .batch_size = 4,
                         .steps = 7,
                         .optimizer = "adamw",
                         .lr = 1e-3,
                         .warmup = 7,
                         .gpus = find_gpus().count > 1 ? "2" : "1",
                         .log_every = 1};
  for (const bool graphs : {false, true}) {
    settings.no_graphs = !graphs;
    settings.out = folder / (graphs ? "replayed" : "ordinary");
    EXPECT_EQ(train(new_job(settings)).replayed_steps, graphs ? 5 : 0);
  }
  const MetricsLog log(folder / "replayed");
  EXPECT_EQ(log["replayed"], (std::vector<double>{0, 0, 1, 1, 1, 1, 1}));
  EXPECT_TRUE(log.follows(MetricsLog(folder / "ordinary"), "loss", 1e-2));
  if (!repeats_exactly()) return;
  EXPECT_TRUE(read_file(folder / "ordinary/weights.safetensors") == read_file(folder / "replayed/weights.safetensors"));
}

class Scaler final : public Model {
 public:
  Scaler(const Stream& stream, std::optional<uint64_t> seed, bool peeks) : Model(stream, seed), peeks_(peeks) {}

  Losses loss(const NamedTensors& batch) const override {
    const Tensor loss = charbonnier_loss(gain_ * batch.at("x"), batch.at("x"));
    return {peeks_ && loss.item() < 0 ? 2 * loss : loss};
  }

 private:
  bool peeks_;
  Tensor gain_ = root().parameter("gain", {1}, {3, 0});
};

TEST_F(GpuReplay, AModelOfOnesOwnIsReplayedOnRequestAndAFailureIsToldOnce) {
  const TemporaryFolder folder;
  int notices = 0;
  const auto replayed_steps = [&](const char* name, bool replayable, bool peeks) {
    const OwnParts own{.model = [=](const Stream& on, auto seed) { return std::make_unique<Scaler>(on, seed, peeks); },
                       .data = Numbers::mix(80),
                       .replayable = replayable};
    const TrainSettings settings{
        .model = "scaler", .out = folder / name, .steps = 8, .lr = 0.1, .device = text(device), .log_every = 1};
    const auto count = [&](const std::string& line) { notices += line.starts_with("No CUDA graph") ? 1 : 0; };
    return train(new_job(settings, own), {.notice = count}).replayed_steps;
  };
  EXPECT_EQ(replayed_steps("unasked", false, false), 0);
  EXPECT_EQ(replayed_steps("asked", true, false), 6);
  EXPECT_EQ(notices, 0);
  EXPECT_EQ(replayed_steps("failing", true, true), 0);
  EXPECT_EQ(notices, 1);
  for (const char* name : {"asked", "failing"})
    EXPECT_TRUE(MetricsLog(folder / name).follows(MetricsLog(folder / "unasked"), "loss", 1e-5));
}

}  // namespace
}  // namespace kinet::testing
