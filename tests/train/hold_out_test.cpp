#include <kinet/data/sets/objects/object_set.h>
#include <kinet/tests/support/support.h>
#include <kinet/train/data_split.h>

#include <set>

namespace kinet::testing {
namespace {

using Counts = std::vector<int64_t>;

TEST(HoldOut, TakesWholeClipsIfTheyFitAndOtherwiseTheirEnds) {
  EXPECT_EQ(ends_to_hold_out({10, 12, 9, 10}, 0.25), (Counts{0, 0, 9, 0}));
  EXPECT_EQ(ends_to_hold_out({100, 50}, 0.1), (Counts{10, 5}));
  EXPECT_EQ(ends_to_hold_out({1}, 0.1), Counts{0});
}

// Triplets of consecutive frames from `first` on, in a shuffled order.
SplitSet shuffled_clip(int64_t first, int64_t size, double share) {
  const auto start = [=](int64_t i) { return static_cast<Fingerprint>(first + i * 7 % size); };
  return {{.size = size,
           .frames =
               [=](int64_t i) {
                 return std::vector{start(i), start(i) + 1, start(i) + 2};
               },
           .place = [=](int64_t i) { return text("clip/", start(i)); }},
          share};
}

std::set<Fingerprint> frames_of(const SplitSet& each, const Indices& samples) {
  std::set<Fingerprint> frames;
  for (const int64_t i : samples) {
    for (const Fingerprint frame : each.set.frames(i)) frames.insert(frame);
  }
  return frames;
}

TEST(HoldOut, NoFrameIsOnBothSidesInAnySetOfAMix) {
  std::vector<SplitSet> sets{shuffled_clip(0, 40, 0.25), shuffled_clip(20, 30, 0)};
  hold_out(sets, {});
  const Benchmark other{.size = 1, .frames = [](int64_t) { return std::vector<Fingerprint>{0}; }};
  leave_out_scored(sets, {other});
  EXPECT_EQ(sets[0].held.size(), 10);
  EXPECT_EQ(sets[0].trained.value().size(), 27);
  EXPECT_EQ(sets[1].trained.value().size(), 16);
  for (const Fingerprint frame : frames_of(sets[0], sets[0].held)) {
    for (const SplitSet& each : sets) EXPECT_FALSE(frames_of(each, each.trained.value()).contains(frame)) << frame;
  }
}

TEST(HoldOut, ASetThatHasGrownKeepsItsSamples) {
  std::vector<SplitSet> before{shuffled_clip(0, 40, 0.25)};
  std::vector<SplitSet> grown{shuffled_clip(0, 90, 0.25)};
  hold_out(grown, hold_out(before, {}));
  EXPECT_EQ(frames_of(grown[0], grown[0].held), frames_of(before[0], before[0].held));
}

TEST(HoldOut, ATrackerIsScoredOnAStretch) {
  ObjectSet set{.videos = {{"only"}}};
  for (int number = 1; number <= 100; ++number) set.videos[0].frames.push_back({"", number});
  const ObjectSet held = held_out_subset(set,
                                         samples_to_hold_out(
                                             100, [](int64_t i) { return text("0/", i); }, 0.3),
                                         20);
  EXPECT_EQ(held.videos.at(0).frames.front().number, 71);
  EXPECT_EQ(held.videos[0].frames.back().number, 90);
}

}  // namespace
}  // namespace kinet::testing
