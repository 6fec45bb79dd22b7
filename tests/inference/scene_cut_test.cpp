#include <kinet/autograd/ops.h>
#include <kinet/data/synthetic/scene.h>
#include <kinet/inference/interpolation/pair_analysis.h>
#include <kinet/inference/interpolation/video_interpolator.h>
#include <kinet/tests/support/support.h>

namespace kinet::testing {
namespace {

using Clip = std::vector<Tensor>;
using Places = std::vector<int>;

Tensor shot(uint64_t seed, float time = 0, Size size = {160, 90}) {
  return to_tensor(Scene(size, Random(seed), 10).draw(time));
}

SceneChange change_between(const Tensor& first, const Tensor& last) {
  return SceneChange::between(thumbnails_of(concat({downscale(first), downscale(last)}, 0)).to_vector().data());
}

/// The frames that a cut follows, given the difference between any two.
Places cuts_among(int frames, const std::function<float(int, int)>& difference) {
  Places cuts;
  for (int i = 0; i + 1 < frames; ++i) {
    const auto around = [&](int from, int to) {
      return i + from < 0 || from < -3 || i + to >= frames ? std::nullopt : std::optional(difference(i + from, i + to));
    };
    if (is_cut(difference(i, i + 1), default_scene_threshold, around)) cuts.push_back(i);
  }
  return cuts;
}

Places cuts_in(const Clip& clip) {
  return cuts_among(static_cast<int>(clip.size()),
                    [&](int a, int b) { return change_between(clip[a], clip[b]).difference; });
}

TEST(SceneCutsOnCpu, AreFoundByDayAtNightAndBetweenBars) {
  for (uint64_t seed = 0; seed < 6; ++seed) {
    const Clip day{shot(seed), shot(seed, 0.3F), shot(seed + 10), shot(seed + 10, 0.3F)};
    Clip night;
    Clip upright;
    for (int i = 0; i < 4; ++i) {
      night.push_back(0.05F * day[i]);
      upright.push_back(pad(day[i].slice(2, 50, 106), {.left = 52, .right = 52}));
    }
    for (const Clip& clip : {day, night, upright}) EXPECT_EQ(cuts_in(clip), Places{1}) << seed;
  }
}

TEST(SceneCutsOnCpu, AFlashAndAFadeAreNone) {
  for (uint64_t seed = 0; seed < 6; ++seed) {
    for (const float flash : {0.4F, 1.0F})
      EXPECT_EQ(cuts_in({shot(seed), clamp(shot(seed, 0.3F) + flash, 0, 1), shot(seed, 0.6F)}), Places()) << seed;
    const Clip fade{0 * shot(seed), 0.2F * shot(seed, 0.2F), 0.4F * shot(seed, 0.4F)};
    EXPECT_EQ(cuts_in(fade), Places()) << seed;
    EXPECT_TRUE(change_between(fade[1], fade[2]).is_fade) << seed;
    EXPECT_FALSE(change_between(shot(seed), shot(seed, 0.5F)).is_fade) << seed;
  }
}

TEST(SceneCutsOnCpu, ASmallThingThatLeapsOverAPlainGroundIsNone) {
  Clip clip;
  for (int64_t i = 0; i < 3; ++i) {
    clip.push_back(full({1, 90, 160, 3}, 0.9F));
    fill(clip.back().slice(1, 10, 18).slice(2, 5 + 60 * i, 13 + 60 * i), 0);
  }
  EXPECT_EQ(cuts_in(clip), Places());
}

TEST(SceneCutsOnCpu, AreJudgedAgainstTheirNeighbours) {
  // Each frame differs from the one before by so much. 0.45 is wild action, or a cut between two like portraits.
  const auto cuts_for = [](const std::vector<float>& steps) {
    return cuts_among(static_cast<int>(steps.size()) + 1,
                      [&](int a, int b) { return *std::max_element(steps.begin() + a, steps.begin() + b); });
  };
  EXPECT_EQ(cuts_for({0.05F, 0.45F, 0.05F}), Places{1});
  EXPECT_EQ(cuts_for({0.35F, 0.45F, 0.5F, 0.4F}), Places());
  EXPECT_EQ(cuts_for({0.25F, 0, 0.4F, 0, 0.45F, 0, 0, 0.45F}), Places());  // Each drawing is held.
  EXPECT_EQ(cuts_for({0.4F, 0.7F, 0.7F, 0.4F}), (Places{1, 2}));
}

}  // namespace
}  // namespace kinet::testing
