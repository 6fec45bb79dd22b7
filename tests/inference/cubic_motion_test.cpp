#include <kinet/data/synthetic/scene.h>
#include <kinet/kinet.h>
#include <kinet/tests/support/support.h>
#include <kinet/train/metrics/image_metrics.h>

// How the frames around a pair bend its paths, with the bundled weights.
namespace kinet::testing {
namespace {

class CubicMotion : public ::testing::Test {
 protected:
  /// The three frames that a factor of 4 puts between the second and the third of these.
  static std::vector<Image> made_from(const std::vector<Image>& frames, bool straight,
                                      const std::vector<double>& times = {0, 1, 2, 3}, const char* known = "any") {
    VideoInterpolator video(bundled_weights(), {.input_fps = 1, .factor = 4, .straight = straight},
                            {.settings = {{"times", known}}});
    for (size_t i = 0; i < frames.size(); ++i) video.push(frames[i], times[i]);
    video.finish();
    std::vector<Image> made(8, Image(size));
    for (Image& frame : made) video.pull(frame.view());
    return {made.begin() + 5, made.end()};
  }

  /// The scene speeds up evenly.
  Image at(float time) const { return scene.draw(0.3F * time * (time + 3)); }
  double score(const Image& made, float time) const { return psnr(to_tensor(made), to_tensor(at(time))); }

  static constexpr Size size{96, 80};
  const Scene scene{size, Random(2), 6};
  std::vector<Image> clip{at(-1), at(0), at(1), at(2)};
};

TEST_F(CubicMotion, FollowsAMotionThatSpeedsUp) {
  const std::vector<Image> straight = made_from(clip, true);
  const std::vector<Image> cubic = made_from(clip, false);
  for (size_t i = 0; i < 3; ++i) {
    const float time = static_cast<float>(i + 1) / 4;
    EXPECT_GT(score(cubic[i], time), score(straight[i], time) + 1) << time;
  }
  EXPECT_TRUE(made_from(clip, false, {0, 1, 2, 3}, "middle")[1] == cubic[1]);
}

TEST_F(CubicMotion, TakesNothingFromAcrossACutOrAnUnevenStep) {
  const std::vector<Image> straight = made_from(clip, true);
  EXPECT_TRUE(made_from(clip, false, {0, 2, 3, 5}) == straight);
  clip.front() = Scene(size, Random(12), 6).draw(0);
  clip.back() = Scene(size, Random(13), 6).draw(0);
  EXPECT_GT(psnr(to_tensor(made_from(clip, false)[1]), to_tensor(straight[1])), 60);
}

TEST_F(CubicMotion, GivesTheSameMiddleFrameAtAnyFactor) {
  clip = {scene.draw(-0.4F), scene.draw(0), scene.draw(1.4F), scene.draw(1.8F)};  // The motion is erratic.
  VideoInterpolator video(bundled_weights(), {.input_fps = 1, .factor = 2});
  for (const Image& frame : clip) video.push(frame);
  video.finish();
  Image made(size);
  for (int i = 0; i < 4; ++i) video.pull(made.view());
  EXPECT_TRUE(made == made_from(clip, false)[1]);
}

TEST_F(CubicMotion, IsNearlyAsSharpAsTheFramesAroundIt) {
  const auto detail = [](const Image& picture) {
    double sum = 0;
    for (int64_t i = 3; i < static_cast<int64_t>(picture.byte_count()); ++i)
      sum += std::abs(picture.level(i) - picture.level(i - 3));
    return sum;
  };
  EXPECT_GT(detail(made_from(clip, false)[1]), 0.95 * (detail(clip[1]) + detail(clip[2])) / 2);
}

TEST_F(CubicMotion, LeavesACaptionWhereItIs) {
  std::vector<int64_t> caption;
  for (int64_t i = 0; i < int64_t{3} * size.width * 8; ++i) {
    if (i / 3 % size.width % 7 < 2) caption.push_back(int64_t{3} * size.width * 40 + i);
  }
  for (Image& frame : clip) {
    for (const int64_t i : caption) frame.set_level(i, 255);
  }
  const Image made = made_from(clip, false)[1];
  int darkest = 255;
  for (const int64_t i : caption) darkest = std::min(darkest, made.level(i));
  EXPECT_GT(darkest, 245);
}

}  // namespace
}  // namespace kinet::testing
