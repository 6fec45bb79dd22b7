#include <kinet/inference/video/retimer.h>
#include <kinet/tests/emulator/emulator.h>
#include <kinet/tests/support/support.h>

namespace kinet::testing {
namespace {

// What it costs to double so many frames of 1080p, as `infer` does with no flags.
emulator::Statistics cost_of(int frames) {
  const emulator::Reconfigured machine([](emulator::Settings& settings) { settings.dry_run = true; });
  const ScopedVariable untimed("KINET_TUNE", "0");  // Only the first job of a process would time its layers.
  const Device device = tested().device();
  const auto format = std::make_shared<const VideoFormat>(VideoFormat{.size = {1920, 1080}, .rate = {2, 1}});
  const ModelInfo& info = find_model("ifrnet-s");
  Retimer retimer({&info, info.make({}, 1)->parameters().state()},
                  {.precision = Precision::fp16, .choose_scale = true, .keep_still = true}, {device},
                  interpolating::usual_scene_cut);
  int next = 0;
  Timeline timeline({.factor = {2, 1}, .curves = true}, {1, 1}, [&]() -> SharedFrame {
    if (next == frames) return nullptr;
    const Tensor planes = Tensor::empty({format->frame_bytes()}, Stream::staging(device), DType::uint8);
    *static_cast<uint8_t*>(planes.write_bytes()) = static_cast<uint8_t>(next);
    return std::make_shared<const Frame>(Frame{.planes = planes, .format = format, .moment = {1.0 * next++, 1}});
  });
  const TemporaryFolder folder;
  std::filesystem::create_symlink("/dev/null", folder / "out.y4m");
  FrameSink sink({folder / "out.y4m"}, *format, {});
  retimer.run(timeline, sink, [](int64_t) { return ""; });
  return emulator::statistics();
}

TEST(VideoBudgets, ANewFrameCostsOneUploadOneDownloadAndAtMostOneWait) {
  const emulator::Statistics brief = cost_of(10);
  const emulator::Statistics longer = cost_of(20);
  EXPECT_EQ(longer.uploads - brief.uploads, 10);
  EXPECT_EQ(longer.downloads - brief.downloads, 10);
  EXPECT_LE(longer.host_waits - brief.host_waits, 10);
  EXPECT_EQ(longer.pageable_copies, brief.pageable_copies);
  EXPECT_EQ(longer.thin_launches, std::set<std::string>());
  EXPECT_EQ(longer.graph_launches - brief.graph_launches, 30);  // The survey, the network and the bends.
}

}  // namespace
}  // namespace kinet::testing
