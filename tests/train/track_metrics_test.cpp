#include <kinet/tests/support/support.h>
#include <kinet/train/metrics/assignment.h>
#include <kinet/train/metrics/track_metrics.h>

#include <algorithm>

namespace kinet::testing {
namespace {

Box box_at(float left) { return {left, 0, left + 10, 10}; }

ScoredBox track_at(int id, float left, int label = 1) { return {ExactBox::of(box_at(left)), id, label}; }

const ObjectSet two_classes{.classes = {"a", "b"}};

TEST(TrackMetrics, CountMissesFalseAlarmsAndSwitches) {
  const AnnotatedFrame frame{.annotations = {{box_at(0), 1, 7}, {box_at(50), 1, 8}, {box_at(90), 0, -1}}};
  const Video video{.frames = {frame, frame, frame}};
  // The second object is missed once, and then has another id. The box at 91 lies in a region to ignore.
  const ScoredFrames tracks{{track_at(1, 1), track_at(2, 50)},
                            {track_at(1, 3), track_at(2, 54), track_at(5, 91)},
                            {track_at(1, 0), track_at(3, 50)}};
  const std::vector<double> tallies = tally_tracks(two_classes, video, tracks, true);
  EXPECT_EQ(std::vector(tallies.begin(), tallies.begin() + anonymous), (std::vector<double>{6, 6, 5, 1, 4}));
  EXPECT_DOUBLE_EQ(track_scores(tallies)[0], 0.5);
  EXPECT_DOUBLE_EQ(track_scores(tallies)[1], 2.0 / 3);
}

TEST(TrackMetrics, EachClassHasItsOwnTallies) {
  const Video video{.frames = {{.annotations = {{box_at(0), 1, 1}, {box_at(50), 2, 2}}}}};
  const ScoredFrames tracks{{track_at(1, 0), track_at(2, 50)}};
  const std::vector<double> tallies = tally_tracks(two_classes, video, tracks, true);
  const auto counts = [&](ptrdiff_t label) {
    return std::vector(tallies.begin() + label * tally_count, tallies.begin() + label * tally_count + switches);
  };
  EXPECT_EQ(counts(0), (std::vector<double>{2, 2, 1}));
  EXPECT_EQ(counts(1), (std::vector<double>{1, 2, 1}));
  EXPECT_EQ(counts(2), (std::vector<double>{1, 0, 0}));
  EXPECT_EQ(tally_tracks(two_classes, video, tracks, false)[matches], 2);
}

TEST(TrackMetrics, AMatchingHasTheGreatestGainOfAll) {
  Random random(1);
  for (int trial = 0; trial < 200; ++trial) {
    std::array<std::array<double, 5>, 5> gains{};
    std::vector<Edge> edges;
    for (int i = 0; i < 25; ++i) {
      if (random.chance(0.5))
        edges.push_back({i / 5, i % 5, gains.at(i / 5).at(i % 5) = static_cast<double>(random.below(6))});
    }
    double best = 0;
    std::array columns{0, 1, 2, 3, 4};
    do {
      double gain = 0;
      for (int row = 0; row < 5; ++row) gain += gains.at(row).at(columns.at(row));
      best = std::max(best, gain);
    } while (std::next_permutation(columns.begin(), columns.end()));
    double found = 0;
    for (const int edge : best_matching(edges)) found += edges[edge].gain;
    ASSERT_EQ(found, best) << trial;
  }
}

// A table of all the pairs would take 20 GB.
TEST(TrackMetrics, ACrowdCostsWhatItsOverlapsDo) {
  Video video{.frames = {{}}};
  ScoredFrames tracks(1);
  for (int id = 0; id < 50000; ++id) {
    video.frames[0].annotations.push_back({box_at(static_cast<float>(6 * id)), 1, id});
    tracks[0].push_back(track_at(id, static_cast<float>(6 * id + 1)));
  }
  EXPECT_EQ(track_scores(tally_tracks(two_classes, video, tracks, true))[1], 1);
}

}  // namespace
}  // namespace kinet::testing
