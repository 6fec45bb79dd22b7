#include <kinet/autograd/ops.h>
#include <kinet/data/loader/feeder.h>
#include <kinet/tests/support/numbers.h>
#include <kinet/tests/support/support.h>

#include <algorithm>
#include <future>

namespace kinet::testing {
namespace {

using Values = std::vector<float>;

const WaitCallback forever = [](const std::string&) {};

// One entry of several batches, joined. Nothing waits for the device until the end.
Values take(const Mix& mix, const LoaderOptions& options, int batches, const char* entry = "x") {
  Feeder feeder(mix, options, tested());
  std::vector<Tensor> taken(batches);
  for (Tensor& copy : taken) copy = clone(feeder.next(forever).tensors.at(entry));
  return concat(taken, 0).to_vector();
}

void spoil_seven(int64_t index, float* /*x*/) {
  if (index == 7) fail("cannot read number-7.png.");
}

TEST(Loading, AnEpochHoldsEachSampleAsOftenAsTheMixSays) {
  Mix mix = Numbers::mix(6);
  mix.add(std::make_shared<Numbers>(2), 3);
  const Values both = take(mix, {.batch_size = 4, .count = 4, .workers = 3}, 6, "index");
  const Values once{0, 0, 0, 0, 1, 1, 1, 1, 2, 3, 4, 5};
  EXPECT_TRUE(std::is_permutation(once.begin(), once.end(), both.begin()));
  EXPECT_TRUE(std::is_permutation(once.begin(), once.end(), both.begin() + 12));
  EXPECT_FALSE(std::equal(both.begin(), both.begin() + 12, both.begin() + 12));
}

TEST(Loading, BatchesDependOnNeitherWorkersNorShares) {
  const Mix mix = Numbers::mix(11);
  const Values alone = take(mix, {.batch_size = 3, .count = 3, .seed = 5}, 8);
  EXPECT_EQ(take(mix, {.batch_size = 3, .count = 3, .seed = 5, .workers = 96, .queue_bytes = 1 << 20}, 8), alone);
  EXPECT_NE(take(mix, {.batch_size = 3, .count = 3, .seed = 6}, 8), alone);
  EXPECT_EQ(take(mix, {.batch_size = 3, .first = 1, .count = 2, .seed = 5}, 8),
            Tensor::from(alone, {8, 3, 48}).slice(1, 1, 3).to_vector());
  EXPECT_EQ(take(mix, {.batch_size = 3, .count = 3, .seed = 5, .start = {1, 6}}, 3),
            Tensor::from(alone, {8, 3, 48}).slice(0, 5, 8).to_vector());
}

TEST(Loading, TheQueueKeepsToItsBound) {
  std::atomic<int> drawn = 0;
  const Mix mix = Numbers::mix(1000, [&](int64_t, float*) { ++drawn; });
  const uint64_t batch_bytes = sizeof(float) * 4 * 49;
  {
    Loader loader(mix, {.batch_size = 4, .count = 4, .workers = 96, .queue_bytes = 5 * batch_bytes + 1}, {});
    EXPECT_EQ(loader.queue_bytes(), 5 * batch_bytes);
    loader.next(forever);
    while (drawn < 20) std::this_thread::yield();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  EXPECT_EQ(drawn, 20);
}

TEST(Loading, ABadSampleIsNamedOrReplacedRepeatably) {
  const Mix mix = Numbers::mix(12, spoil_seven);
  EXPECT_TRUE(
      fails_with([&] { take(mix, {.batch_size = 4, .count = 4}, 3); }, {"number-7.png", "the option skip_bad"}));
  const Values skipped = take(mix, {.batch_size = 4, .count = 4, .skip_bad = true}, 6, "index");
  EXPECT_EQ(std::count(skipped.begin(), skipped.end(), 7), 0);
  EXPECT_EQ(take(mix, {.batch_size = 4, .count = 4, .workers = 8, .skip_bad = true}, 6, "index"), skipped);
  const Mix hopeless = Numbers::mix(12, [](int64_t, float* x) { spoil_seven(7, x); });
  EXPECT_TRUE(fails_with([&] { take(hopeless, {.skip_bad = true}, 1); }, {"in a row"}));
}

TEST(Loading, ASampleThatNeverComesIsNamed) {
  std::promise<void> release;
  Loader loader(Numbers::mix(1, [released = release.get_future().share()](int64_t, float*) { released.wait(); }), {},
                {});
  EXPECT_TRUE(fails_with([&] { loader.next([](const std::string& awaited) { fail(awaited); }); }, {"number-0.png"}));
  release.set_value();
}

}  // namespace
}  // namespace kinet::testing
