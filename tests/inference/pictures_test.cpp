#include <kinet/data/synthetic/scene.h>
#include <kinet/inference/interpolation/interpolator.h>
#include <kinet/inference/weights/bundled.h>
#include <kinet/tests/support/support.h>

// What `choose_scale` and `keep_still` do for the bundled weights.
namespace kinet::testing {
namespace {

double squared_error(const Image& a, const Image& b) {
  double sum = 0;
  for (int64_t i = 0; i < static_cast<int64_t>(a.byte_count()); ++i) sum += std::pow(a.level(i) - b.level(i), 2);
  return sum / static_cast<double>(a.byte_count());
}

// Calls `visit` with the index of each level of a row of strokes, two pixels wide.
void for_caption(Size size, const std::function<void(int64_t)>& visit) {
  for (int y = size.height / 2 - 4; y < size.height / 2 + 4; ++y) {
    for (int x = 4; x < size.width - 4; ++x) {
      for (int c = 0; c < (x % 7 < 2 ? 3 : 0); ++c) visit(int64_t{3} * (y * size.width + x) + c);
    }
  }
}

TEST(StillPixels, ACaptionStaysAndTheEndsAreTheInputs) {
  const Size size{48, 32};
  const Scene scene(size, Random(2), 6);
  Image first = scene.draw(0);
  Image last = scene.draw(1);
  for (Image* picture : {&first, &last}) for_caption(size, [&](int64_t i) { picture->set_level(i, 255); });
  const auto darkest = [&](const Interpolator& model) {
    const Image made = model.interpolate(first, last);
    int least = 255;
    for_caption(size, [&](int64_t i) { least = std::min(least, made.level(i)); });
    return least;
  };
  const Interpolator model(bundled_weights("ifrnet-s"), {.keep_still = true});
  EXPECT_GT(darkest(model), 245);
  EXPECT_LT(darkest(Interpolator(bundled_weights("ifrnet-s"))), 225);
  EXPECT_TRUE(model.interpolate(first, last, 0) == first);
  EXPECT_TRUE(model.interpolate(first, last, 1) == last);
}

// The ground between its two places is the same in both frames, as a caption is.
TEST(StillPixels, ASmallThingCrossesStillGroundWithoutHoles) {
  const auto with_disc = [](int centre, int radius) {
    Image picture({96, 64});
    for (int i = 0; i < 3 * 96 * 64; ++i) {
      const int row = i / 3 / 96;
      picture.set_level(i, std::hypot(i / 3 % 96 - centre, row - 32) < radius ? 20 : 180 + row / 4);
    }
    return picture;
  };
  const Image made =
      Interpolator(bundled_weights("ifrnet-s"), {.keep_still = true}).interpolate(with_disc(40, 8), with_disc(56, 8));
  const Image core = with_disc(48, 6);
  int brightest = 0;
  for (int i = 0; i < 3 * 96 * 64; ++i) brightest = std::max(brightest, core.level(i) == 20 ? made.level(i) : 0);
  EXPECT_LT(brightest, 100);
}

// It is so faint that every pixel changes by one level, or not at all.
TEST(StillPixels, AFaintPatternMovesEvenlyInSlowMotion) {
  constexpr int count = 3 * 64 * 48;
  const auto waves = [](double shift) {
    Image picture({64, 48});
    for (int i = 0; i < count; ++i) {
      const int row = i / 3 / 64;
      picture.set_level(i, static_cast<int>(128 + 3 * std::sin(0.15 * (i / 3 % 64 - shift) + 0.23 * row)));
    }
    return picture;
  };
  const Image first = waves(0);
  const Image last = waves(2);
  const Interpolator model(bundled_weights("ifrnet-s"), {.keep_still = true});
  const Image early = model.interpolate(first, last, 0.35F);
  const Image late = model.interpolate(first, last, 0.65F);
  int by_a_level = 0;
  int halfway = 0;
  for (int i = 0; i < count; ++i) {
    const int change = std::abs(last.level(i) - first.level(i));
    ASSERT_TRUE(change > 0 || early.level(i) == first.level(i)) << i;
    by_a_level += change == 1 ? 1 : 0;
    halfway += change == 1 && early.level(i) != late.level(i) ? 1 : 0;
  }
  EXPECT_GT(by_a_level, count / 3);
  // In even motion, three changes in ten fall between those two times. In a cross-fade, all do.
  EXPECT_NEAR(static_cast<double>(halfway) / by_a_level, 0.3, 0.15);
}

TEST(StillPixels, AlphaMovesWithTheColours) {
  const Scene scene({40, 32}, Random(3), 3);
  const auto with_alpha = [&](float time) {
    const Image colours = scene.draw(time);
    Image picture(colours.size(), 4);
    for (int64_t i = 0; i < static_cast<int64_t>(picture.byte_count()); ++i)
      picture.set_level(i, colours.level(i / 4 * 3 + std::min<int64_t>(i % 4, 2)));
    return picture;
  };
  const Image made =
      Interpolator(bundled_weights("ifrnet-s"), {.keep_still = true}).interpolate(with_alpha(0), with_alpha(1));
  double apart = 0;
  for (int64_t i = 0; i < static_cast<int64_t>(made.byte_count()); i += 4)
    apart += std::abs(made.level(i + 3) - made.level(i + 2));
  EXPECT_LT(apart / (40 * 32), 2);
}

TEST(ChosenScale, FollowsFastMotionAndLeavesSlowMotionAlone) {
  const Interpolator plain(bundled_weights("ifrnet-s"));
  const Interpolator choosing(bundled_weights("ifrnet-s"), {.choose_scale = true});
  const Scene fast({640, 360}, Random(4), 110);
  const Image first = fast.draw(0);
  const Image last = fast.draw(1);
  const Image truth = fast.draw(0.5F);
  EXPECT_LT(squared_error(choosing.interpolate(first, last), truth),
            squared_error(plain.interpolate(first, last), truth) / 1.5);
  const Image near = fast.draw(0.05F);
  EXPECT_TRUE(choosing.interpolate(first, near) == plain.interpolate(first, near));
}

}  // namespace
}  // namespace kinet::testing
