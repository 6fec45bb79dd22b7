// Runs that earlier releases wrote, with all their tensors. tests/vectors/README.md says how they were made.
#include <kinet/autograd/ops.h>
#include <kinet/data/formats/tensors/tensor_file.h>
#include <kinet/inference/interpolation/interpolator.h>
#include <kinet/tests/apps/process.h>

namespace kinet::testing {
namespace {

class ReleasedRuns : public ::testing::TestWithParam<const char*> {
 protected:
  Path unpacked(const std::string& name) const {
    Path file = folder / (name + ".safetensors");
    write_file(file, {run({"gzip", "-dc", stored / GetParam() / (name + ".safetensors.gz")}).out});
    return file;
  }
  static Tensor all_weights(const Path& file) {
    std::vector<Tensor> parts;
    for (const auto& entry : read_tensor_file(file).tensors) parts.push_back(entry.second.reshape({-1}));
    return concat(parts, 0);
  }

  const Path stored = vector_file("released-runs");
  const TemporaryFolder folder;
};

TEST_P(ReleasedRuns, GiveTheSameFrame) {
  const Image frame = Interpolator(unpacked("weights"))
                          .interpolate(read_image(stored / "frames/1.png"), read_image(stored / "frames/3.png"));
  EXPECT_LT(relative_error(to_tensor(frame), to_tensor(read_image(stored / GetParam() / "middle.png"))), 1e-3);
}

TEST_P(ReleasedRuns, GoOnAsTheirReleaseDid) {
  unpacked("checkpoint");
  const Tensor start = all_weights(unpacked("weights"));
  ASSERT_TRUE(run(command("train") +
                  Words{"--resume", folder.path(), "--steps=5", "--root", "frames=" + (stored / "frames").string()})
                  .succeeded());
  EXPECT_LT(
      relative_error(all_weights(folder / "weights.safetensors") - start, all_weights(unpacked("finished")) - start),
      1e-3);
}

INSTANTIATE_TEST_SUITE_P(Commits, ReleasedRuns, ::testing::Values("70a20b4", "c0b874d"));

}  // namespace
}  // namespace kinet::testing
