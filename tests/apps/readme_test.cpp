#include <kinet/tests/apps/process.h>
#include <kinet/tests/support/data_sets.h>

#include <sstream>

namespace kinet::testing {
namespace {

// The lines of the README that start with `start`, without their comments.
Words readme_lines(const std::string& start) {
  Words found;
  std::istringstream readme(read_file(Path(KINET_SOURCE_DIR) / "README.md"));
  for (std::string line; std::getline(readme, line);) {
    if (line.starts_with(start)) found.push_back(line.substr(0, line.find(" #")));
  }
  return found;
}

TEST(Readme, ItsTargetsExistAndTheDemoMakesBothPictures) {
  const Words lines = readme_lines("make ");
  ASSERT_FALSE(lines.empty());
  for (const std::string& line : lines)
    EXPECT_TRUE(run({"sh", "-c", "cd \"$0\" && " + line + " --dry-run", KINET_SOURCE_DIR}).succeeded()) << line;

  const TemporaryFolder build;
  std::filesystem::create_directory_symlink(KINET_EXAMPLES_DIR, build / "examples");
  ASSERT_TRUE(run({Path(KINET_SOURCE_DIR) / "cmake/scripts/demo", KINET_BIN_DIR, build.path()}).succeeded());
  for (const char* name : {"demo/middle.png", "demo/flow.png"})
    EXPECT_EQ(read_image(build / name).size(), read_image(build / "demo/first.png").size());
}

// In order, as a shell takes them, on tiny files. Training is cut to one small step, on emulated GPUs.
TEST(EmulatedReadme, ItsCommandsRun) {
  const TemporaryFolder home;
  for (const char* name : {"infer", "evaluate", "doctor"})
    std::filesystem::create_symlink(command(name).back(), home / name);
  std::filesystem::create_symlink(emulated_command("train").back(), home / "train");
  write_frames({home / "a.png", home / "b.png"}, {48, 32});
  make_folder(home / "frames");
  Words frames;
  for (int i = 1; i <= 8; ++i) frames.push_back(home / text("frames/", i, ".png"));
  write_frames({frames.begin(), frames.end()}, {48, 32});
  ASSERT_TRUE(run({"ffmpeg", "-i", home / "frames/%d.png", "-pix_fmt", "yuv420p", home / "clip.mp4"}).succeeded());

  const Words lines = readme_lines("./");
  ASSERT_GE(lines.size(), 5);
  for (const std::string& line : lines) {
    const char* shortened = line.starts_with("./train") ? " --steps 1 --crop 16x16 --batch-size 4 --val none" : "";
    const char* gpus = line.starts_with("./train") ? "KINET_EMULATED_GPUS=4" : "CUDA_VISIBLE_DEVICES=";
    EXPECT_TRUE(run({"env", gpus, "sh", "-c", "cd \"$0\" && " + line + shortened, home.path()}).succeeded()) << line;
  }
  for (const char* made : {"middle.png", "flow.png", "smooth.mp4"}) EXPECT_TRUE(is_file(home / made)) << made;
}

}  // namespace
}  // namespace kinet::testing
