// What the task classes do when fp16 overflows.
#include <kinet/inference/pixels/pixel_io.h>
#include <kinet/tests/inference/on_gpu.h>

#include <algorithm>

namespace kinet::testing {
namespace {

class GpuWidening : public OnGpu {
 protected:
  template <class Options>
  Options widening(Options rest) {
    rest.device = device;
    rest.precision = Precision::fp16;
    rest.widen_on_overflow = true;
    rest.notice = [this](const std::string& line) { notices.push_back(line); };
    return rest;
  }

  template <class Task>
  void expect_widened(const Task& task) const {
    EXPECT_NE(task.workload().precision, Precision::fp16);
    ASSERT_EQ(notices.size(), 1);
    EXPECT_TRUE(mentions(notices[0], {"fp16 overflowed", text(task.workload().precision)}));
  }

  /// The last frame, with one pixel that float32 can hold and float16 cannot.
  const std::vector<float> floats = [&] {
    std::vector<float> values = to_tensor(last).to_vector();
    values.at(300) = 3e6;
    return values;
  }();
  const ImageView glaring{.data = floats.data(), .size = size, .type = DType::float32};
  std::vector<std::string> notices;
};

TEST_F(GpuWidening, InterpolationGoesOnInTf32ByEveryMethod) {
  for (const char* times : {"any", "middle"}) {
    notices.clear();
    const Weights weights = fresh("ifrnet-s", {{"times", times}});
    const Interpolator model(weights, widening(InterpolatorOptions()));
    const Interpolator wide(weights, {.device = device, .precision = Precision::tf32});
    model.interpolate(first, last);
    EXPECT_TRUE(notices.empty());
    std::vector<Image> frames;
    model.interpolate_all(first, glaring, {0.25F, 0.5F}, [&](Image frame) { frames.push_back(std::move(frame)); });
    ASSERT_EQ(frames.size(), 2);
    // Flows of that size magnify a real GPU's rounding.
    if (repeats_exactly()) {
      EXPECT_TRUE(same(frames[0], wide.interpolate(first, glaring, 0.25F)));
    }
    EXPECT_TRUE(same(model.interpolate(first, last), wide.interpolate(first, last)));
    expect_widened(model);
  }
}

TEST_F(GpuWidening, WithoutTheOptionItThrowsAndWritesNothing) {
  const Interpolator model(fresh("ifrnet-s"), {.device = device, .precision = Precision::fp16});
  Image out = first;
  EXPECT_TRUE(
      fails_with<NonFinite>([&] { model.interpolate(first, glaring, 0.5F, out.view()); }, {"widen_on_overflow"}));
  EXPECT_TRUE(out == first);
}

TEST_F(GpuWidening, NanInThePixelsIsNotBlamedOnFp16) {
  const Interpolator model(fresh("ifrnet-s"), widening(InterpolatorOptions()));
  const std::vector<float> wild(floats.size(), NAN);
  EXPECT_THROW(model.interpolate(first, {.data = wild.data(), .size = size, .type = DType::float32}), NonFinite);
  EXPECT_EQ(model.workload().precision, Precision::fp16);
  EXPECT_TRUE(notices.empty());
  EXPECT_EQ(model.interpolate(first, last).size(), size);
}

TEST_F(GpuWidening, AnOverflowCheckShowsWhatAClampHides) {
  PixelIo pixels(tested());
  const Tensor overflowed = full({1, size.height, size.width, 3}, INFINITY, tested());
  Image out(size);
  pixels.write(clamp(overflowed, 0, 1), out.view());
  EXPECT_EQ(out.level(0), 255);
  EXPECT_THROW(pixels.write({clamp(overflowed, 0, 1), sum(overflowed)}, PixelLayout(out.view())), NonFinite);
}

// The first frame of a sequence gives no result, so its overflow shows only with the second.
TEST_F(GpuWidening, AFlowsPreviousFrameIsEncodedAgain) {
  const Weights weights = fresh("neuflow");
  FlowEstimator model(weights, widening(FlowEstimatorOptions()));
  FlowEstimator wide(weights, {.device = device, .precision = Precision::tf32});
  for (FlowEstimator* each : {&model, &wide}) EXPECT_FALSE(each->next(glaring));
  for (const Image& frame : {first, last})
    EXPECT_TRUE(same(model.next(frame).value().vectors, wide.next(frame).value().vectors, 5e-2));
  expect_widened(model);
}

// These weights magnify the heatmap of the tracks so far, which is empty in the first frame, until a head overflows.
TEST_F(GpuWidening, TracksAreKept) {
  Weights weights = fresh("dla", {{"input-size", "32x32"}, {"threshold", "0.005"}, {"max-age", "9"}});
  fill(weights.state.at("base.pre_hm_layer.0.weight"), 5e4);
  fill(weights.state.at("wh.2.bias"), 6);
  Tracker tracker(weights, widening(TrackerOptions()));
  const std::vector<Track> before = tracker.next(first);
  ASSERT_FALSE(before.empty());
  EXPECT_TRUE(notices.empty());
  const std::vector<Track> after = tracker.next(first);
  expect_widened(tracker);
  for (const Track& track : before)
    EXPECT_TRUE(std::any_of(after.begin(), after.end(), [&](const Track& later) { return later.id == track.id; }));
  EXPECT_GT(after.size(), before.size());  // The old tracks coast beside the new ones, as in no new video.
}

}  // namespace
}  // namespace kinet::testing
