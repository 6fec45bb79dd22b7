#include <kinet/inference/interpolation/video_interpolator.h>
#include <kinet/inference/video/device_pool.h>
#include <kinet/tests/emulator/emulator.h>
#include <kinet/tests/support/support.h>

namespace kinet::testing {
namespace {

// What it costs to double so many frames of 1080p, as `infer` does with no flags.
emulator::Statistics cost_of(int frames, uint64_t gigabytes) {
  const emulator::Reconfigured machine([&](emulator::Settings& settings) {
    settings.dry_run = true;
    settings.memory_bytes = gigabytes * 1000000000;
  });
  const Device device = tested().device();
  const VideoFormat format{.size = {1920, 1080}, .rate = {2, 1}};
  const ModelInfo& info = find_model("ifrnet-s");
  DevicePool pool({&info, info.make({}, 1)->parameters().state()},
                  {.precision = Precision::fp16, .choose_scale = true, .keep_still = true}, {device},
                  default_scene_threshold);
  int next = 0;
  const auto read = [&]() -> SharedFrame {
    if (next == frames) return nullptr;
    const Tensor planes = Tensor::empty({format.frame_bytes()}, Stream::staging(device), DType::uint8);
    *static_cast<uint8_t*>(planes.write_bytes()) = static_cast<uint8_t>(next);
    const auto frame = std::make_shared<Frame>(planes, PixelLayout(format));
    frame->moment = {1.0 * next++, 1};
    return frame;
  };
  const TemporaryFolder folder;
  std::filesystem::create_symlink("/dev/null", folder / "out.y4m");
  FrameSink sink({folder / "out.y4m"}, format, {});
  pool.run({.factor = {2, 1}, .cubic_motion = true}, read, sink, [](int64_t) { return ""; });
  return emulator::statistics();
}

TEST(VideoBudgets, ANewFrameCostsOneUploadOneDownloadAndAtMostOneWait) {
  const emulator::Statistics brief = cost_of(10, 2);
  const emulator::Statistics longer = cost_of(20, 2);
  EXPECT_EQ(longer.uploads - brief.uploads, 10);
  EXPECT_EQ(longer.downloads - brief.downloads, 10);
  EXPECT_LE(longer.host_waits - brief.host_waits, 10);
  EXPECT_EQ(longer.pageable_copies, brief.pageable_copies);
  EXPECT_EQ(longer.thin_launches, std::set<std::string>());
  EXPECT_EQ(longer.graph_launches - brief.graph_launches, 30);  // Analysis, network and cubic motion.
  EXPECT_LE(longer.kernels - brief.kernels, 10 * 300);
}

// Both of its workers have replayed their graphs by then.
TEST(VideoBudgets, ALargerCardHasTwoFramesInFlight) {
  const emulator::Statistics brief = cost_of(33, 8);
  const emulator::Statistics longer = cost_of(49, 8);
  EXPECT_EQ(longer.replaying_streams.size(), 2);
  EXPECT_EQ(longer.downloads - brief.downloads, 16 + 2);  // Each turn starts with an analysis of its own,
  EXPECT_EQ(longer.uploads - brief.uploads, 16 + 2 * 3);  // and with three frames that the other worker has too.
  EXPECT_EQ(longer.thin_launches, std::set<std::string>());
}

}  // namespace
}  // namespace kinet::testing
