#include <kinet/autograd/ops.h>
#include <kinet/data/synthetic/scene.h>
#include <kinet/kinet.h>
#include <kinet/tests/autograd/op_harness.h>
#include <kinet/tests/support/support.h>

// What `choose_scale` and `keep_still` do for the bundled weights.
namespace kinet::testing {
namespace {

double squared_error(const Image& a, const Image& b) {
  double sum = 0;
  for (int64_t i = 0; i < static_cast<int64_t>(a.byte_count()); ++i) sum += std::pow(a.level(i) - b.level(i), 2);
  return sum / static_cast<double>(a.byte_count());
}

Image drawn(Size size, int channels, int bits, const std::function<double(int x, int y, int c)>& level) {
  Image picture(size, channels, bits);
  for (int i = 0; i < size.width * size.height * channels; ++i)
    picture.set_level(
        i, static_cast<int>(std::lround(level(i / channels % size.width, i / channels / size.width, i % channels))));
  return picture;
}

int level_at(const Image& picture, int x, int y, int c) {
  return picture.level((int64_t{y} * picture.size().width + x) * picture.channels() + c);
}

/// The frame between the second and the third of four.
Image middle_of(const std::function<Image(int)>& frame_at, bool plain = false) {
  VideoInterpolator video(bundled_weights(), {.input_fps = 1, .scene_threshold = {}, .plain = plain});
  for (int i = -1; i < 3; ++i) video.push(frame_at(2 * i));
  video.finish();
  Image made = frame_at(0);
  for (int i = 0; i < 4; ++i) video.pull(made.view());
  return made;
}

const InterpolatorOptions as_infer{.choose_scale = true, .keep_still = true};

TEST(ComposedFrames, AreAlikeWithEachInstructionSet) {
  const Scene scene({131, 77}, Random(2), 6);
  for (const double max_scale : {1.0, 0.5}) {
    const auto middle = [&] {
      VideoInterpolator video(bundled_weights(), {.input_fps = 1, .scene_threshold = {}}, {.max_scale = max_scale});
      for (int i = 0; i < 4; ++i) video.push(scene.draw(static_cast<float>(i) / 3));
      video.finish();
      Image made(Size{131, 77}, 3, 16);
      for (int i = 0; i < 4; ++i) video.pull(made.view());
      return to_tensor(made);
    };
    const Tensor widest = middle();
    for_instruction_sets([&] { EXPECT_LT(mean(abs(middle() - widest)).item(), 1e-5); });
  }
}

TEST(StillPixels, TheEndsAreTheInputs) {
  const Scene scene({48, 32}, Random(2), 6);
  const Interpolator model(bundled_weights(), {.keep_still = true});
  EXPECT_TRUE(model.interpolate(scene.draw(0), scene.draw(1), 0) == scene.draw(0));
  EXPECT_TRUE(model.interpolate(scene.draw(0), scene.draw(1), 1) == scene.draw(1));
}

TEST(StillPixels, APanelThatAPanShowsThroughStaysLegible) {
  const Image ground = Scene({260, 96}, Random(5), 1).draw(0);
  const auto is_letter = [](int x, int y) {
    return x >= 30 && x < 130 && y >= 40 && y < 52 && (x * x / 9 + y / 4 * 3) % 5 < 2;
  };
  const auto frame_at = [&](int time) {
    return drawn({160, 96}, 3, 8, [&](int x, int y, int c) {
      const double level = level_at(ground, x + 30 + 9 * time, y, c);
      return is_letter(x, y) ? 255 : x >= 24 && x < 136 && y >= 34 && y < 58 ? 0.4 * level : level;
    });
  };
  const auto error_of = [&](const Image& made) {
    double sum = 0;
    for (int i = 0; i < 160 * 96; ++i) sum += is_letter(i % 160, i / 160) ? 255 - made.level(int64_t{3} * i) : 0;
    return sum;
  };
  EXPECT_LT(error_of(middle_of(frame_at)), error_of(middle_of(frame_at, true)) / 5);
}

// Each bar lands on the next, so that all four frames agree there, and the lines along them stay put.
TEST(StillPixels, AGrilleMovesWithItsCar) {
  const Image ground = Scene({200, 96}, Random(5), 1).draw(0);
  const auto frame_at = [&](int time) {
    return drawn({128, 96}, 3, 8, [&](int x, int y, int c) {
      const int place = x + 20 + 3 * time;
      return place >= 70 && place < 100 && y >= 42 && y < 52 ? place % 6 < 3 ? 240 : 10 : level_at(ground, place, y, c);
    });
  };
  EXPECT_LE(squared_error(middle_of(frame_at), frame_at(1)), squared_error(middle_of(frame_at, true), frame_at(1)));
}

TEST(StillPixels, AHeldDrawingStaysExactBeforeTheNextOne) {
  const Scene scene({96, 64}, Random(6), 5);
  const auto frame_at = [&](int time) {
    Image picture = scene.draw(time > 2 ? 1 : 0);
    if (time == 2) picture.set_level(0, picture.level(0) ^ 2);  // Compression leaves no two frames alike.
    return picture;
  };
  EXPECT_LT(squared_error(middle_of(frame_at), scene.draw(0)), 1e-3);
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

TEST(Alpha, ShowsTheMotionOfAShapeOfAnyShadeAndLeavesNoRim) {
  const Interpolator model(bundled_weights(), as_infer);
  for (const int shade : {0, 128, 255}) {
    const auto disc_at = [&](int centre) {
      return drawn({96, 64}, 4, 8, [&](int x, int y, int c) {
        const double cover = std::clamp(16.5 - std::hypot(x - centre, y - 32), 0.0, 1.0);
        return c == 3 ? 255 * cover : cover > 0 ? shade : 0;
      });
    };
    const Image made = model.interpolate(disc_at(40), disc_at(52));
    const Image truth = disc_at(46);
    int wrong = 0;
    for (int64_t i = 0; i < int64_t{4} * 96 * 64; i += 4) {
      wrong += std::abs(made.level(i + 3) - truth.level(i + 3)) > 64 ? 1 : 0;
      ASSERT_LT(std::abs(made.level(i) - shade) * made.level(i + 3) / 255, made.level(i + 3) < 230 ? 2 : 16) << shade;
    }
    EXPECT_LT(wrong, 40) << shade;
  }
}

// A 16-bit grey picture of a pan, with the levels from `low` to `high`.
Image raw_frame(int shift, int low, int high) {
  static const Image ground = Scene({200, 96}, Random(5), 1).draw(0);
  return drawn({128, 96}, 1, 16,
               [&](int x, int y, int) { return low + level_at(ground, x + shift, y, 1) * (high - low) / 255.0; });
}

TEST(ContrastStretch, ANarrowBandOfLevelsIsInterpolatedAsWellAndKept) {
  const Interpolator model(bundled_weights(), as_infer);
  const auto error = [&](int low, int high) {
    Image first = raw_frame(0, low, high);
    first.set_level(0, high + 20 * (high - low) > 65535 ? high : high + 20 * (high - low));  // A hot pixel.
    const Image made = model.interpolate(first, raw_frame(12, low, high));
    const Image truth = raw_frame(6, low, high);
    double sum = 0;
    for (int y = 8; y < 88; ++y) {
      for (int x = 12; x < 116; ++x) sum += std::abs(level_at(made, x, y, 0) - level_at(truth, x, y, 0));
    }
    return sum / (high - low);
  };
  const double whole_range = error(0, 65535);
  EXPECT_LT(error(0, 4095), 1.5 * whole_range);
  EXPECT_LT(error(30000, 30800), 1.5 * whole_range);
}

/// Over the columns that stay in view.
double error_of_shift(const FlowField& flow, int shift) {
  double sum = 0;
  for (size_t i = 0; i < flow.vectors.size(); i += 2) {
    if (static_cast<int>(i / 2) % flow.size.width < flow.size.width - shift)
      sum += std::hypot(flow.vectors[i] - static_cast<float>(shift), flow.vectors[i + 1]);
  }
  return sum / ((flow.size.width - shift) * flow.size.height);
}

TEST(ContrastStretch, ANarrowBandOfLevelsGivesTheFlow) {
  FlowEstimator model(bundled_weights("rpknet"), {.choose_scale = true});
  EXPECT_LT(error_of_shift(model.estimate(raw_frame(9, 30000, 30800), raw_frame(0, 30000, 30800)), 9), 0.3);
}

TEST(ChosenScale, FlowFollowsALongMotionAndLeavesAShortOneAlone) {
  Tensor clouds = full({1, 256, 850, 3}, 0.5F, tested());
  for (const int64_t cell : {4, 16, 64})
    clouds = clouds + 0.15F * resize(random_tensor({1, 256 / cell, 850 / cell, 3}, cell), {.size = {850, 256}});
  const std::vector<float> ground = clamp(clouds, 0, 1).to_vector();
  const auto from = [&](int left) {
    return drawn({640, 256}, 3, 8, [&](int x, int y, int c) { return 255 * ground[(y * 850 + x + left) * 3 + c]; });
  };
  FlowEstimator plain(bundled_weights("rpknet"));
  FlowEstimator choosing(bundled_weights("rpknet"), {.choose_scale = true});
  EXPECT_GT(error_of_shift(plain.estimate(from(180), from(0)), 180), 20);
  EXPECT_LT(error_of_shift(FlowEstimator(bundled_weights("rpknet"), {.scale = 0.3}).estimate(from(180), from(0)), 180),
            2);
  EXPECT_FALSE(choosing.next(from(186)));
  EXPECT_LT(error_of_shift(choosing.next(from(6)).value(), 180), 2);
  EXPECT_EQ(choosing.next(from(0)).value().vectors, plain.estimate(from(6), from(0)).vectors);

  FlowEstimator fast(bundled_weights("rpknet"), {.settings = {{"iters", "6"}}, .choose_scale = true, .max_scale = 0.5});
  EXPECT_FALSE(fast.next(from(186)));
  EXPECT_LT(error_of_shift(fast.next(from(6)).value(), 180), 2);
  const FlowField following = fast.next(from(0)).value();
  EXPECT_LT(error_of_shift(following, 6), 0.1);
  EXPECT_EQ(following.vectors, fast.estimate(from(6), from(0)).vectors);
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
