#include <kinet/c_api.h>
#include <kinet/core/base/environment.h>
#include <kinet/data/synthetic/scene.h>
#include <kinet/kinet.h>
#include <kinet/tests/c/checks.h>
#include <kinet/tests/support/support.h>
#include <malloc.h>

namespace kinet::testing {
namespace {

class CInterface : public ::testing::Test {
 protected:
  static kinet_image c_view(Image& image) {
    return {.struct_size = sizeof(kinet_image), .data = {image.data()}, .width = size.width, .height = size.height};
  }

  static constexpr Size size{16, 13};
  const TemporaryFolder folder;
  const Path weights = write_fresh_weights(folder, "ifrnet-s");
  const Scene scene{size, Random(1), 2};
  Image first = scene.draw(0);
  Image last = scene.draw(1);
  const kinet_image from = c_view(first);
  const kinet_image to = c_view(last);
};

using CInterfaceOnCpu = CInterface;

TEST_F(CInterface, Interpolates) {
  EXPECT_STREQ(check_interpolation_in_c(weights.c_str(), text(tested().device()).c_str(), (folder / "a.png").c_str()),
               nullptr)
      << kinet_last_error();
}

TEST_F(CInterfaceOnCpu, NamesWhatItRefuses) {
  EXPECT_STREQ(check_refusals_in_c(weights.c_str()), nullptr) << kinet_last_error();
}

TEST_F(CInterfaceOnCpu, FollowsSequences) {
  const Path tracker = write_fresh_weights(folder, "dla", {{"class-names", "A,B,C"}});
  ASSERT_STREQ(
      check_sequences_in_c(write_fresh_weights(folder, "neuflow").c_str(), tracker.c_str(), (folder / "a.flo").c_str()),
      nullptr)
      << kinet_last_error();
  EXPECT_EQ(read_flow(folder / "a.flo").size, (Size{16, 16}));
}

TEST_F(CInterfaceOnCpu, GivesTheFlowOfCpp) {
  const Path file = write_fresh_weights(folder, "neuflow");
  kinet_weights* loaded = nullptr;
  kinet_flow_estimator* model = nullptr;
  FlowField flow(size);
  const kinet_flow out{
      .struct_size = sizeof out, .data = flow.vectors.data(), .width = size.width, .height = size.height};
  kinet_weights_open(file.c_str(), &loaded);
  kinet_flow_estimator_create(loaded, nullptr, &model);
  EXPECT_EQ(kinet_estimate_flow(model, &from, &to, &out), KINET_OK);
  EXPECT_EQ(flow.vectors, FlowEstimator(file).estimate(first, last).vectors);
  kinet_flow_estimator_free(model);
  kinet_weights_free(loaded);
}

TEST_F(CInterfaceOnCpu, GivesTheFramesOfCppAndKeepsNoMemory) {
  const std::string bytes = read_file(weights);
  kinet_weights* loaded = nullptr;
  kinet_interpolator* model = nullptr;
  const kinet_options options{.struct_size = sizeof options, .threads = 1};
  kinet_weights_from_memory(bytes.data(), bytes.size(), &loaded);
  kinet_interpolator_create(loaded, &options, &model);
  Image made(size);
  const kinet_image out = c_view(made);
  const auto in_use_after = [&](int calls) {
    for (int i = 0; i < calls; ++i) EXPECT_EQ(kinet_interpolate(model, &from, &to, 0.5F, &out), KINET_OK);
    return mallinfo2().uordblks + mallinfo2().hblkhd;
  };
  // A sanitizer has an allocator of its own, which reports leaks itself. A block takes at least 32 bytes.
  if (const size_t before = in_use_after(2); env::word("KINET_POOL").empty() && env::word("TSAN_OPTIONS").empty()) {
    EXPECT_LT(in_use_after(env::word("KINET_TEST_SLOW").empty() ? 1000 : 10'000), before + 16'000);
  }
  EXPECT_TRUE(made == Interpolator(weights).interpolate(first, last));
  kinet_interpolator_free(model);
  kinet_weights_free(loaded);
}

}  // namespace
}  // namespace kinet::testing
