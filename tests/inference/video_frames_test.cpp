#include <kinet/autograd/op.h>
#include <kinet/autograd/ops.h>
#include <kinet/data/synthetic/scene.h>
#include <kinet/inference/interpolation/video_interpolator.h>
#include <kinet/inference/video/device_pool.h>
#include <kinet/inference/video/frame_source.h>
#include <kinet/kernels/frames.h>
#include <kinet/tests/support/support.h>

// Frames on their way to the device under test and back.
namespace kinet::testing {
namespace {

std::vector<uint8_t> bytes_of(const Tensor& planes) {
  const auto* start = static_cast<const uint8_t*>(planes.read_bytes());
  return {start, start + planes.numel()};
}

std::vector<uint8_t> as_planes(PixelIo& pixels, const Tensor& image, const VideoFormat& format) {
  return bytes_of(pixels.write({image}, PixelLayout(format)).pixels);
}

TEST(VideoFrames, SurviveY4mAndTheWayThroughRgb) {
  const TemporaryFolder folder;
  PixelIo host;
  PixelIo pixels(tested());
  for (const VideoFormat& format :
       {VideoFormat{.size = {7, 5}, .rate = {24000, 1001}, .range = "tv"},
        VideoFormat{.size = {6, 3}, .chroma = {2, 1}, .bits = 10, .range = "pc"},
        VideoFormat{.size = {5, 4}, .planes = VideoFormat::grey, .chroma = {1, 1}, .bits = 16}}) {
    Image picture(format.size);
    Random random(format.bits);
    for (size_t i = 0; i < picture.byte_count(); ++i) picture.data()[i] = static_cast<uint8_t>(random.below(256));
    FrameSink sink({folder / "a.y4m"}, format, {});
    sink.add("", {0, 1 / format.rate.value()}, picture);
    sink.finish();

    FrameSource source(open_video(folder / "a.y4m"));
    EXPECT_EQ(source.video()->rate, format.rate);
    const SharedFrame frame = source.next();
    EXPECT_FALSE(source.next());
    EXPECT_EQ(bytes_of(frame->data), as_planes(host, host.read(picture), format));
    EXPECT_EQ(as_planes(pixels, pixels.read(*frame, false, false), format), bytes_of(frame->data)) << format.bits;
  }
}

TEST(VideoFrames, WhiteAndRedHaveTheirStandardLevels) {
  Image picture({2, 1});
  for (const int i : {0, 1, 2, 3}) picture.set_level(i, 255);
  PixelIo pixels(tested());
  const auto levels = [&](const char* matrix) {
    return as_planes(pixels, pixels.read(picture), {.size = {2, 1}, .chroma = {1, 1}, .matrix = matrix});
  };
  EXPECT_EQ(levels("smpte170m"), (std::vector<uint8_t>{235, 81, 128, 90, 128, 240}));
  EXPECT_EQ(levels("bt709"), (std::vector<uint8_t>{235, 63, 128, 102, 128, 240}));
}

TEST(VideoFrames, ASinkThatIsNotFinishedLeavesNothing) {
  const TemporaryFolder folder;
  FrameSink({folder / "a.y4m"}, VideoFormat{.size = {4, 4}}, {}).add("", {0, 1}, Image({4, 4}));
  FrameSink({.path = folder / "frames", .role_of = [](const Path&) { return OutputSpec::result; }})
      .add("1.png", {}, Image({4, 4}));
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

Weights fresh_ifrnet() { return {&find_model("ifrnet-s"), find_model("ifrnet-s").make({}, 1)->parameters().state()}; }

TEST(VideoFrames, AreShrunkToTheMeansOfSquaresOfAnySize) {
  const Tensor frame = random_tensor({1, 47, 83, 4}, 1).channels(0, 3);
  for (const int factor : {2, 5, 9, 40}) {
    const Tensor small = shrink_frame(frame, factor);
    for (const auto& [y, x] : {std::pair<int64_t, int64_t>{0, 1}, {small.size(1) - 1, small.size(2) - 1}}) {
      const Tensor square = frame.slice(1, y * factor, std::min<int64_t>((y + 1) * factor, 47))
                                .slice(2, x * factor, std::min<int64_t>((x + 1) * factor, 83));
      EXPECT_LT(relative_error(small.slice(1, y, y + 1).slice(2, x, x + 1), mean(square, {1, 2})), 1e-5) << factor;
    }
  }
}

TEST(VideoFrames, TheShareOfFastPixelsIsCountedForEachLength) {
  const Tensor flow = zeros({1, 20, 30, 4}, tested());
  fill(flow.slice(1, 0, 5).channels(2, 3), 3);
  fill(flow.slice(1, 5, 10).channels(1, 2), 1.5F);
  const Tensor shares = zeros({3}, tested());
  Op("count", {flow}).run(kernels::CountFastPixels{read(flow), 1, 3, write(shares)});
  EXPECT_EQ(shares.to_vector(), (std::vector{0.5F, 0.25F, 0.0F}));
}

TEST(VideoFrames, AreMadeAtFullSizeAsOnTheCpu) {
  const Scene scene({37, 33}, Random(1), 2);
  const auto made_on = [&](Device device, int shrink) {
    InterpolationEngine engine(fresh_ifrnet(), {.device = device, .keep_still = true});
    Tensor frame;
    engine.call([&] {
      const Tensor first = engine.pixels().read(scene.draw(0), true);
      const Tensor last = engine.pixels().read(scene.draw(1), true);
      const Stillness still = Stillness::of({engine.pixels().read(scene.draw(-1), true), first, last}, {37, 33}, {});
      const PreparedPair pair{first, last, {.shrink = shrink}, {}, still};
      frame = engine.interpolate({&pair, 1}, 0.5F)[0].image;
    });
    return frame;
  };
  for (const int shrink : {1, 2}) {
    const Tensor frame = made_on(tested().device(), shrink);
    EXPECT_EQ(frame.shape(), (Shape{1, 33, 37, 4}));
    EXPECT_LT(relative_error(frame, made_on(Device::cpu(), shrink)), 1e-4) << shrink;
  }
}

TEST(VideoFrames, DoNotDependOnTheNumberOfDevices) {
  const TemporaryFolder folder;
  const VideoFormat format{.size = {16, 16}, .rate = {5, 1}};
  const Scene scene(format.size, Random(1), 0.3F);
  const auto retimed = [&](size_t devices) {
    DevicePool pool(fresh_ifrnet(), {.threads = 1, .settings = {{"times", "any"}}, .keep_still = true},
                    std::vector(devices, tested().device()), std::nullopt);
    int64_t next = 0;
    const auto read = [&]() -> SharedFrame {
      const auto time = static_cast<double>(next++);
      if (time > 3) return nullptr;
      const auto frame = std::make_shared<Frame>(scene.draw(static_cast<float>(time)));
      frame->moment = {time, 1};
      return frame;
    };
    FrameSink sink({folder / "a.y4m"}, format, {});
    pool.run({.factor = {5, 1}, .cubic_motion = true}, read, sink, [](int64_t) { return ""; });
    sink.finish();
    EXPECT_EQ(sink.count(), 20);
    return read_file(folder / "a.y4m");
  };
  EXPECT_TRUE(retimed(1) == retimed(2));
}

}  // namespace
}  // namespace kinet::testing
