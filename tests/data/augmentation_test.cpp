#include <kinet/autograd/ops.h>
#include <kinet/data/sets/triplets/augmentation.h>
#include <kinet/tests/support/support.h>

namespace kinet::testing {
namespace {

// Ramps that move by (2, -1) a frame, so that warping is exact wherever it stays inside.
Triplet moving_ramps() {
  const Size size{30, 24};
  Triplet triplet{{Image(size), Image(size), Image(size)}, 0.25F, {FlowField(size), FlowField(size)}};
  for (int64_t i = 0; i < int64_t{30} * 24; ++i) {
    for (int frame = 0; frame < 3; ++frame) {
      const int x = static_cast<int>(i % 30) - 2 * frame + 4;
      const int y = static_cast<int>(i / 30) + frame;
      for (int c = 0; c < 3; ++c) triplet.frames.at(frame).set_level(3 * i + c, std::array{4 * x, 8 * y, 40}.at(c));
    }
    for (const int to : {0, 1}) {
      triplet.flows[to].vectors[2 * i] = to == 0 ? -2 : 2;
      triplet.flows[to].vectors[2 * i + 1] = to == 0 ? 1 : -1;
    }
  }
  return triplet;
}

NamedTensors apply(const Augmentation& augmentation, Size crop) {
  const Shape frame{1, crop.height, crop.width, 3};
  NamedTensors sample{{"first", zeros(frame)}, {"middle", zeros(frame)},
                      {"last", zeros(frame)},  {"flow", zeros(frame.with_channels(4))},
                      {"time", zeros({})},     {"has_flow", zeros({})}};
  SampleBuffers buffers;
  for (const auto& [name, tensor] : sample) buffers[name] = static_cast<float*>(tensor.write_bytes());
  SampleWriter writer(buffers);
  augmentation.apply(moving_ramps(), crop, true, writer);
  return sample;
}

TEST(Augmentations, LabelsFollowTheFramesThroughEveryCombination) {
  for (int bits = 0; bits < 64; ++bits) {
    const auto has = [&](int bit) { return (bits >> bit & 1) != 0; };
    const NamedTensors sample = apply({has(0) ? 2.0 : 1.0, 3, 2, has(1), has(2), has(3), has(4), has(5)}, {20, 16});
    const auto inside = [](const Tensor& x) { return x.slice(1, 4, 12).slice(2, 4, 16); };
    const Tensor middle = inside(sample.at("middle"));
    EXPECT_LT(relative_error(inside(warp(sample.at("first"), sample.at("flow").channels(0, 2))), middle), 1e-6) << bits;
    EXPECT_LT(relative_error(inside(warp(sample.at("last"), sample.at("flow").channels(2, 4))), middle), 1e-6) << bits;
    EXPECT_EQ(sample.at("time").item(), has(5) ? 0.75F : 0.25F);
    EXPECT_EQ(middle.to_vector()[has(1) ? 0 : 2], 40.0F / 255);
  }
}

TEST(Augmentations, AreDrawnWithTheRecipesProbabilities) {
  std::array<double, 6> shares{};
  for (uint64_t seed = 0; seed < 20000; ++seed) {
    const Augmentation a = Augmentation::draw(Random(seed), {448, 256}, {224, 224});
    ASSERT_LE(a.left + 224, 448 * a.scale);
    ASSERT_LE(a.top + 224, 256 * a.scale);
    const std::array drawn{a.scale == 2, a.reverse_channels, a.flip_rows, a.flip_columns, a.transpose, a.reverse_time};
    for (size_t i = 0; i < 6; ++i) shares.at(i) += drawn.at(i) ? 1 / 20000.0 : 0;
  }
  for (size_t i = 0; i < 6; ++i) EXPECT_NEAR(shares.at(i), (std::array{0.1, 0.5, 0.3, 0.5, 0.05, 0.5}.at(i)), 0.012);
}

TEST(Augmentations, FramesSmallerThanTheCropAreEnlarged) {
  const Augmentation drawn = Augmentation::draw(Random(1), {30, 24}, {96, 96});
  EXPECT_EQ(drawn.scale, 4);
  EXPECT_TRUE(all_finite(apply(drawn, {96, 96}).at("flow")));
}

}  // namespace
}  // namespace kinet::testing
