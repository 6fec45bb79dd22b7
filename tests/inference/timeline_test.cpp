#include <kinet/inference/interpolation/timeline.h>
#include <kinet/tests/support/support.h>

namespace kinet::testing {
namespace {

// Each frame of the output: its time in milliseconds, and where it lies among the input's frames, in hundredths.
using Slots = std::vector<std::pair<int64_t, int64_t>>;

// The input is at 10 frames a second, where `times` does not say otherwise. Frames of one level are the same.
Slots slots_of(Retiming retiming, const std::vector<double>& times, const std::vector<int>& levels = {}) {
  retiming.input_rate = {10, 1};
  Timeline timeline(retiming);
  for (size_t i = 0; i < times.size(); ++i) {
    Image pixel({1, 1});
    pixel.set_level(0, 50 * (levels.empty() ? static_cast<int>(i % 5) : levels[i]));
    const auto frame = std::make_shared<Frame>(pixel);
    frame->moment = {times[i], 0.1};
    frame->index = static_cast<int64_t>(i);
    timeline.push(frame);
  }
  timeline.finish();
  Slots slots;
  while (const std::optional<Span> span = timeline.next()) {
    const auto first = static_cast<double>(span->first->index);
    const double length = span->last ? static_cast<double>(span->last->index) - first : 0;
    for (const Span::Slot slot : span->slots)
      slots.emplace_back(std::llround(1000 * slot.moment.time), std::llround(100 * (first + slot.place * length)));
  }
  return slots;
}

TEST(Timelines, AFactorDividesEachGapHoweverLong) {
  EXPECT_EQ(slots_of({.factor = {2, 1}}, {0, 0.1, 0.5}),
            (Slots{{0, 0}, {50, 50}, {100, 100}, {300, 150}, {500, 200}, {550, 200}}));
  EXPECT_EQ(slots_of({.factor = {5, 2}}, {0, 0.1}), (Slots{{0, 0}, {40, 40}, {80, 80}, {120, 100}, {160, 100}}));
}

TEST(Timelines, ARateIsEvenWhateverTheInput) {
  EXPECT_EQ(slots_of({.rate = Ratio{10, 1}}, {0, 0.02, 0.04, 0.24}),
            (Slots{{0, 0}, {100, 230}, {200, 280}, {300, 300}}));
}

TEST(Timelines, SlowMotionKeepsTheRate) {
  EXPECT_EQ(slots_of({.slow = {2, 1}}, {0, 0.1}), (Slots{{0, 0}, {100, 50}, {200, 100}, {300, 100}}));
}

TEST(Timelines, APictureDoesNotFadeInOverAPause) {
  EXPECT_EQ(slots_of({.factor = {2, 1}}, {0, 5}), (Slots{{0, 0}, {4950, 50}, {5000, 100}, {5050, 100}}));
}

TEST(Timelines, ADrawingMovesThroughItsRepeatsButAStillStays) {
  const Retiming on_twos{.drop_duplicates = true};
  EXPECT_EQ(slots_of(on_twos, {0, 0.1, 0.2}, {0, 0, 1}), (Slots{{0, 0}, {100, 100}, {200, 200}}));
  const Slots held =
      slots_of({.factor = {2, 1}, .drop_duplicates = true}, {0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6}, {0, 0, 0, 0, 0, 0, 1});
  for (size_t i = 0; i < 10; ++i) EXPECT_EQ(held.at(i).second, i / 2 * 100) << i;
  EXPECT_EQ(held.at(11).second, 550);
}

TEST(Timelines, NothingDriftsInAnHour) {
  std::vector<double> times(36000);
  for (size_t i = 0; i < times.size(); ++i) times[i] = static_cast<double>(i) / 10;
  const Slots slots = slots_of({.rate = Ratio{24000, 1001}}, times);
  EXPECT_EQ(slots.size(), 86314);
  EXPECT_EQ(slots.at(72000), (std::pair<int64_t, int64_t>{3003000, 3003000}));
}

}  // namespace
}  // namespace kinet::testing
