#include <kinet/data/formats/tensors/safetensors.h>
#include <kinet/inference/weights/bundled.h>
#include <kinet/inference/weights/weights.h>
#include <kinet/tests/apps/process.h>

namespace kinet::testing {
namespace {

TEST(ConvertCommand, ListsACheckpointAndWidensIt) {
  const TemporaryFolder folder;
  const Path source = vector_file("checkpoints/fp16.pth");
  EXPECT_TRUE(mentions(run(command("convert") + Words{source}).out,
                       {"conv.weight", "float16", "[4, 3, 3, 3]", "sum 3.000000", "10 tensors"}));
  ASSERT_TRUE(run(command("convert") + Words{source, "-o", folder / "a"}).succeeded());
  const NamedTensors written = read_safetensors(folder / "a").tensors;
  for (const auto& [name, tensor] : read_safetensors(vector_file("checkpoints/expected_fp16.safetensors")).tensors) {
    EXPECT_EQ(written.at(name).dtype(), tensor.dtype()) << name;
    EXPECT_EQ(written.at(name).to_vector(), tensor.to_vector()) << name;
  }
  EXPECT_TRUE(run(command("convert") + Words{folder / "a", "-o", folder / "a"}).failed(2, {"overwrite"}));
  EXPECT_TRUE(run(command("convert") + Words{vector_file("checkpoints/html_page.pth"), "-o", folder / "b"})
                  .failed(1, {"html_page.pth", "HTML"}));
  EXPECT_FALSE(is_file(folder / "b"));
}

TEST(ConvertCommand, StoresWhatTheWeightsTellAndOtherSettings) {
  const TemporaryFolder folder;
  write_safetensors(folder / "IFRNet_S_Vimeo90K", {read_safetensors(bundled_weights()).tensors});
  const Words convert = command("convert") + Words{folder / "IFRNet_S_Vimeo90K", "-o", folder / "a"};
  ASSERT_TRUE(run(convert).succeeded());
  EXPECT_EQ(read_safetensors(folder / "a").metadata.at("kinet.setting.times"), "any");
  ASSERT_TRUE(run(convert + Words{"--times=middle", "--dtype=float16"}).succeeded());
  EXPECT_EQ(read_weights(folder / "a").settings.at("times"), "middle");
  EXPECT_LT(std::filesystem::file_size(folder / "a"), 6'000'000);
}

}  // namespace
}  // namespace kinet::testing
