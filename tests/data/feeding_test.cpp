// What a GPU makes of packed samples, beside what the host draws.

#include <kinet/autograd/ops.h>
#include <kinet/data/loader/feeder.h>
#include <kinet/data/sets/objects/augmentation.h>
#include <kinet/data/sets/pairs/augmentation.h>
#include <kinet/data/sets/triplets/augmentation.h>
#include <kinet/tests/support/support.h>

namespace kinet::testing {
namespace {

Image noisy_image(Size size, uint64_t seed, int channels = 3, int bits = 8) {
  Image image(size, channels, bits);
  Random random(seed);
  for (size_t i = 0; i < image.byte_count(); ++i) image.data()[i] = static_cast<uint8_t>(random.next());
  return image;
}

FlowField noisy_flow(Size size, uint64_t seed, double unknown = 0) {
  FlowField flow(size);
  Random random(seed);
  for (float& value : flow.vectors) value = random.uniform(-9, 9);
  for (int64_t i = 0; i < std::ssize(flow.valid); ++i) {
    if (random.chance(unknown)) flow.forget(i);
  }
  return flow;
}

TripletSet noisy_triplets(bool has_flows, std::atomic<int>* reads = nullptr) {
  return {.size = 4, .has_flows = has_flows, .read = [=](int64_t index, Random /*unused*/) {
            if (reads != nullptr) ++*reads;
            const Size size{61, 47};
            Triplet triplet{{noisy_image(size, index), noisy_image(size, 7, 1), noisy_image(size, 8, 4, 16)}, 0.25F};
            if (has_flows && index > 0) triplet.flows = {noisy_flow(size, 1), noisy_flow(size, 2)};
            return triplet;
          }};
}

void expect_fed_as_drawn(const Mix& mix, int batches) {
  Feeder feeder(mix, {.batch_size = 4, .count = 4, .seed = 3, .workers = 2}, tested());
  for (int i = 0; i < batches; ++i) {
    const LoadedBatch batch = feeder.next([](const std::string&) {});
    for (int64_t place = 0; place < 4; ++place) {
      for (const auto& [name, drawn] : draw_alone(mix, 3, batch.samples[place])) {
        const std::vector<float> expected = drawn.to_vector();
        const std::vector<float> actual = batch.tensors.at(name).slice(0, place, place + 1).to_vector();
        // A GPU contracts sums and products, so a value that lies between two levels may round to the other.
        size_t different = 0;
        for (size_t k = 0; k < expected.size(); ++k) {
          ASSERT_NEAR(actual[k], expected[k], 0.025) << name << " at " << k;
          different += std::abs(actual[k] - expected[k]) > 1e-4 ? 1 : 0;
        }
        EXPECT_LE(different, expected.size() / 100) << name;
      }
    }
  }
}

TEST(Loading, TripletsArriveAsTheHostDrawsThem) {
  Mix mix;
  mix.add(training_samples(noisy_triplets(true), {40, 33}));
  mix.add(training_samples(noisy_triplets(false), {40, 33}));
  expect_fed_as_drawn(mix, 12);
}

TEST(Loading, PairsArriveAsTheHostDrawsThem) {
  for (const char* style : {"ptlflow", "raft", "none"}) {
    const auto read = [](int64_t index, Random /*unused*/) {
      const Size size{130, 110};
      return FlowPair{{noisy_image(size, index, 3, index == 1 ? 16 : 8), noisy_image(size, 9)},
                      noisy_flow(size, 1, 0.3),
                      index == 0};
    };
    Mix mix;
    mix.add(
        training_samples({.key = "hd1k", .size = 4, .files = [](int64_t) { return std::vector<Path>(); }, .read = read},
                         {71, 64}, style, "sintel"));
    expect_fed_as_drawn(mix, 8);
  }
}

// The larger frame shrinks so much that its bytes would outweigh the crop, which the host therefore makes itself.
TEST(Loading, ATrackersFramesArriveAsTheHostDrawsThem) {
  const TemporaryFolder folder;
  ObjectSet set{.classes = {"thing"}, .videos = {{}}};
  for (const int width : {70, 400}) {
    const Path file = folder / text(width, ".png");
    write_image(file, noisy_image({width, width / 2}, 1, 3, width > 100 ? 16 : 8));
    set.videos[0].frames.push_back({.file = file, .number = width});
  }
  Mix mix;
  mix.add(training_samples(set, {.size = {64, 32}, .targets = {.classes = 1, .slots = 2}}));
  expect_fed_as_drawn(mix, 4);
}

TEST(Loading, DecodedSamplesAreKeptWhileThereIsRoom) {
  constexpr uint64_t sample_bytes = 61 * 47 * (3 + 1 + 8) + 256;
  std::vector<float> first;
  for (const int kept : {0, 3, 4}) {
    std::atomic<int> reads = 0;
    Mix mix;
    mix.add(training_samples(noisy_triplets(false, &reads), {40, 33}));
    mix.keep_decoded(kept * sample_bytes + 10);
    NamedTensors last;
    for (int i = 0; i < 12; ++i) last = draw_alone(mix, 1, {i / 4, 3 - i % 4});
    EXPECT_EQ(reads, 4 + 2 * (4 - kept));
    if (kept == 0) first = last.at("first").to_vector();
    EXPECT_EQ(last.at("first").to_vector(), first);
  }
}

TEST(PairAugmentation, NoiseIsNearlyNormal) {
  const kernels::ColourChanges changes{.noise_key = 5};
  std::array<double, 3> moments{};
  for (uint32_t i = 0; i < 100000; ++i) {
    const double value = changes.normal(i);
    moments = {moments[0] + value / 1e5, moments[1] + value * value / 1e5,
               moments[2] + (std::abs(value) < 1 ? 1e-5 : 0)};
  }
  EXPECT_NEAR(moments[0], 0, 0.01);
  EXPECT_NEAR(moments[1], 1, 0.02);
  EXPECT_NEAR(moments[2], 0.683, 0.02);
}

}  // namespace
}  // namespace kinet::testing
