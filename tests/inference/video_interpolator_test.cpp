#include <kinet/data/synthetic/scene.h>
#include <kinet/tests/inference/buffers.h>

#include <algorithm>

namespace kinet::testing {
namespace {

class VideoClass : public ::testing::Test {
 protected:
  struct Output {
    std::vector<double> times;
    std::vector<Image> frames;
  };

  static Output drive(VideoInterpolator& video, const std::vector<Image>& frames,
                      const std::vector<double>& times = {}) {
    Output output;
    const auto drain = [&] {
      for (Image frame(size); const std::optional<double> time = video.pull(frame.view());) {
        output.times.push_back(std::round(*time * 1000));
        output.frames.push_back(frame);
      }
    };
    for (size_t i = 0; i < frames.size(); ++i) {
      video.push(frames[i], times.empty() ? std::nullopt : std::optional(times[i]));
      drain();
    }
    video.finish();
    drain();
    return output;
  }

  VideoInterpolator open(const VideoOptions& video) const { return {weights, video, {.device = device}}; }

  static constexpr Size size{32, 24};
  const TemporaryFolder folder;
  const SharedWeights weights{write_fresh_weights(folder, "ifrnet-s")};
  const Scene scene{size, Random(1), 2};
  const Image first = scene.draw(0);
  const Image last = scene.draw(1);
  const Device device = tested().device();
};

using VideoClassOnCpu = VideoClass;
using Times = std::vector<double>;

TEST_F(VideoClass, PutsNewFramesBetweenTheOriginals) {
  VideoInterpolator video = open({.input_fps = 10, .scene_threshold = {}});
  const Output output = drive(video, {first, last});
  EXPECT_EQ(output.times, (Times{0, 50, 100, 150}));
  const Image middle =
      Interpolator(weights, {.device = device, .choose_scale = true, .keep_still = true}).interpolate(first, last);
  EXPECT_TRUE(output.frames.at(0) == first && output.frames.at(2) == last && output.frames.at(3) == last);
  EXPECT_LE(relative_error(to_tensor(output.frames.at(1)), to_tensor(middle)), device.is_cuda() ? 1e-3 : 0);
  EXPECT_TRUE(fails_with<UsageError>([&] { video.push(first); }, {"reset()"}));
}

TEST_F(VideoClass, RefusesABadFrameOnceAndGoesOn) {
  VideoInterpolator video = open({.input_fps = 10, .fps = 20, .scene_threshold = {}});
  std::vector<float> floats(size_t{3} * size.width * size.height, 200);
  const ImageView bad{.data = floats.data(), .size = size, .type = DType::float32};
  video.push(first);
  EXPECT_TRUE(fails_with<UsageError>([&] { video.push(bad); }, {"200", "Divide it by 255"}));
  std::fill(floats.begin(), floats.end(), 0.5F);
  floats[100] = NAN;
  EXPECT_TRUE(fails_with<NonFinite>([&] { video.push(bad); }, {"NaN"}));
  EXPECT_TRUE(fails_with([&] { video.push(last, 1e8); }, {"clock jumps"}));
  EXPECT_EQ(drive(video, {last}).times, (Times{0, 50, 100, 150}));

  FlowEstimator flow(write_fresh_weights(folder, "neuflow"), {.device = device});
  EXPECT_TRUE(fails_with<NonFinite>([&] { flow.next(bad); }, {"NaN"}));
  EXPECT_FALSE(flow.next(first));
  EXPECT_TRUE(flow.next(last));
}

TEST_F(VideoClass, RepeatsAFrameAtACut) {
  Image white(size);
  std::fill_n(white.data(), white.byte_count(), 255);
  VideoInterpolator video = open({.input_fps = 10});
  EXPECT_TRUE(drive(video, {first, white}).frames.at(1) == first);
  EXPECT_EQ(video.cuts(), 1);
}

// A GPU analyses each later pair while it finishes the one before.
TEST_F(VideoClass, FindsACutAfterTheFirstPairAndAgainAfterAReset) {
  Image white(size);
  std::fill_n(white.data(), white.byte_count(), 255);
  VideoInterpolator video = open({.input_fps = 10});
  for (const int cuts : {1, 2}) {
    const Output output = drive(video, {first, last, white});
    EXPECT_TRUE(output.frames.at(1) != first && output.frames.at(3) == last);
    EXPECT_EQ(video.cuts(), cuts);
    video.reset();
  }
}

TEST_F(VideoClassOnCpu, WaitsForOneMoreFrameUnlessPathsAreStraight) {
  for (const bool straight : {true, false}) {
    VideoInterpolator video = open({.input_fps = 10, .straight = straight});
    video.push(first);
    video.push(last);
    EXPECT_EQ(video.ready(), straight);
    video.push(first);
    EXPECT_TRUE(video.ready());
  }
}

TEST_F(VideoClassOnCpu, FollowsRatesAndTimes) {
  VideoInterpolator even = open({.input_fps = 10, .fps = 25});
  EXPECT_EQ(drive(even, {first, last}).times, (Times{0, 40, 80, 120, 160}));
  even.reset();
  EXPECT_EQ(drive(even, {first}, {5}).times, (Times{5000, 5040, 5080}));
  VideoInterpolator uneven = open({.input_fps = 10});
  EXPECT_EQ(drive(uneven, {first, last, first}, {0, 0.1, 0.4}).times, (Times{0, 50, 100, 250, 400, 450}));
  VideoInterpolator slow = open({.input_fps = 10, .slow = 2});
  EXPECT_EQ(drive(slow, {first, last}).times, (Times{0, 100, 200, 300}));
}

TEST_F(VideoClassOnCpu, MovesThroughADrawingThatIsHeld) {
  VideoInterpolator video = open({.input_fps = 10, .factor = 1, .drop_duplicates = true, .scene_threshold = {}});
  VideoInterpolator doubled = open({.input_fps = 5, .scene_threshold = {}});
  const Output expected = drive(doubled, {first, last, first, last, first});
  EXPECT_TRUE(drive(video, {first, first, last, last, first, first, last, last, first, first}).frames ==
              expected.frames);
}

TEST_F(VideoClassOnCpu, RefusesWhatCannotBeRightAndGoesOn) {
  EXPECT_TRUE(fails_with<UsageError>([&] { open({}); }, {"input_fps"}));
  EXPECT_TRUE(
      fails_with<UsageError>([&] { open({.input_fps = 25, .factor = 2, .fps = 60}); }, {"fps", "factor", "both set"}));
  EXPECT_TRUE(fails_with<UsageError>([&] { open({.input_fps = 25, .factor = NAN}); }, {"factor"}));
  VideoInterpolator video = open({.input_fps = 10, .straight = true});
  video.push(first, 1);
  EXPECT_TRUE(fails_with([&] { video.push(Image({8, 8})); }, {"8x8"}));
  EXPECT_TRUE(fails_with([&] { video.push(Image(size, 4)); }, {"alpha"}));
  EXPECT_TRUE(fails_with([&] { video.push(last, 1); }, {"rising"}));
  video.push(last);
  EXPECT_TRUE(fails_with([&] { video.pull(Image({8, 8}).view()); }, {"the output"}));
  EXPECT_EQ(drive(video, {}).times, (Times{1000, 1050, 1100, 1150}));
}

}  // namespace
}  // namespace kinet::testing
