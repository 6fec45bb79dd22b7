// No command replaces or deletes what the user did not name and kinet did not write.
#include <kinet/inference/weights/bundled.h>
#include <kinet/tests/apps/video_commands.h>
#include <kinet/tests/support/data_sets.h>

#include <csignal>

namespace kinet::testing {
namespace {

class Ownership : public VideoCommands {
 protected:
  Outcome attempt_with(const std::string& name, const Words& flags) const {
    return run(in_folder(command(name) + flags));
  }
};

TEST_F(Ownership, ASecondCheckpointIsNoOutput) {
  for (const char* name : {"a.pth", "b.pth"}) std::filesystem::copy(bundled_weights(), folder / name);
  EXPECT_TRUE(attempt_with("convert", {"a.pth", "b.pth"}).failed(2, {"b.pth", "-o"}));
  EXPECT_TRUE(read_file(folder / "b.pth") == read_file(bundled_weights()));
}

TEST_F(Ownership, AFolderLosesOnlyFramesThatKinetWroteAndNobodyChanged) {
  write_clip("in.y4m", {1, 1});
  write_frames({folder / "mine/000009.png"}, {8, 8});
  EXPECT_TRUE(attempt("in.y4m -o mine/").failed(2, {"mine/000009.png", "not known to be kinet's"}));
  infer("in.y4m -o out/");
  EXPECT_TRUE(attempt("in.y4m --format jpg -o out/").failed(2, {"would mix"}));
  EXPECT_TRUE(attempt("out --factor 2 -o out/").failed(2, {"overwrite the input"}));
  OutputFile(folder / "out/000004.png", 100).write("retouched");
  EXPECT_TRUE(attempt("in.y4m --factor 1 -o out/").failed(2, {"000004.png"}));
  EXPECT_EQ(entries("out").size(), 4);
}

TEST_F(Ownership, ANameThatTheCommandMadeUpReplacesNoFileOfTheUsers) {
  write_clip("a.y4m", {1, 1});
  write_clip("b.y4m", {2, 2});
  write_frames({folder / "out/preview.png"}, {8, 8});
  write_file(folder / "out/a.y4m", {"mine"});
  EXPECT_TRUE(attempt("a.y4m b.y4m -o out/").failed(2, {"out/a.y4m"}));
  EXPECT_EQ(read_file(folder / "out/a.y4m"), "mine");
  EXPECT_TRUE(attempt_with("train", small_run(folder / "out", 1)).failed(2, {"preview.png"}));
}

TEST_F(Ownership, EveryFileThatWasReadIsAnInputUnderAnyName) {
  write_video(folder / "set", 3, {16, 16});
  write_file(folder / "list.csv", {"set/1.png,set/2.png,set/3.png\n"});
  std::filesystem::create_hard_link(folder / "list.csv", folder / "link.csv");
  for (const char* scores : {"link.csv", "set/2.png"}) {
    EXPECT_TRUE(attempt_with("evaluate", {"--data=mine", "--root=mine=list.csv", "--csv", scores})
                    .failed(2, {"overwrite the input", scores}));
  }
}

TEST_F(Ownership, AReplacedFileKeepsItsModeAndANameMayBeLong) {
  write_clip("in.y4m", {1, 1});
  write_frames({folder / "a.png", folder / "b.png"}, {16, 16});
  for (const auto& [input, name] :
       {std::pair<std::string, std::string>{"a.png b.png", "out.png"}, {"in.y4m", std::string(250, 'n') + ".y4m"}}) {
    write_file(folder / name, {});
    std::filesystem::permissions(folder / name, std::filesystem::perms(0600));
    infer(text(input, " -o ", name));
    EXPECT_EQ(std::filesystem::status(folder / name).permissions(), std::filesystem::perms(0600));
    EXPECT_FALSE(read_file(folder / name).empty());
  }
}

TEST_F(Ownership, AFileOfFlagsHasOnlySettingsAndKnowsTheHomeFolder) {
  write_file(folder / "run.json", {R"({"version": 1})"});
  EXPECT_TRUE(attempt_with("train", {"--config=run.json"}).failed(2, {"'version'"}));
  const ScopedVariable home("HOME", folder / "home");
  ASSERT_TRUE(attempt_with("train", small_run("~/run", 0)).succeeded());
  EXPECT_EQ(entries(), (Words{"home", "run.json"}));
}

TEST_F(FfmpegCommands, APlaylistIsReadWholeAndItsPartsAreInputs) {
  ffmpeg(text(pattern, "-g 10 -hls_time 0.3 -hls_list_size 0 -hls_flags omit_endlist list.m3u8"));
  infer("list.m3u8 --factor 1 -o out.mkv");
  EXPECT_EQ(frames_of("out.mkv").size(), 60);
  EXPECT_TRUE(attempt("list.m3u8 --duration 0.1 -o list5.ts").failed(2, {"overwrite the input list5.ts"}));
  std::filesystem::remove(folder / "list2.ts");
  EXPECT_TRUE(attempt("list.m3u8 --factor 1 -o out.mkv").failed(1, {"list2.ts is missing"}));
}

// As under `docker run`, the command is process 1.
class Containers : public VideoCommands {
 protected:
  void SetUp() override {
    if (!run(container + Words{"true"}).succeeded()) GTEST_SKIP() << "it needs the right to make namespaces";
  }

  const Words container{"unshare", "-r", "--pid", "--mount", "--fork", "--kill-child"};
};

TEST_F(Containers, ProcessOneStopsWhenTold) {
  write_clip("in.y4m", {1, 1, 1});
  Process job(container + infer_words("in.y4m --factor=1000 -o out.y4m"));
  job.wait_until([&] { return is_file(folder / "out.y4m.partial/progress.txt"); });
  kill(std::stoi(read_file(text("/proc/", job.id(), "/task/", job.id(), "/children"))), SIGTERM);
  EXPECT_EQ(job.wait().status, 128 + SIGTERM);
}

TEST_F(Containers, AMemoryLimitGivesAnErrorAndNoKill) {
  write_video(folder / "set", 3, {1600, 900});
  const Words limited{"sh", "-c",
                      R"(mount -t tmpfs none /sys/fs/cgroup && echo 300000000 >/sys/fs/cgroup/memory.max && exec "$@")",
                      "sh"};
  for (const Words& words :
       {infer_words("set/1.png set/2.png --plain -o out.png"), in_folder(command("evaluate") + Words{"--data=set"})}) {
    const Outcome outcome = run(container + limited + words);
    EXPECT_TRUE(outcome.failed(1, {"out of memory"}));
    EXPECT_LT(outcome.resident_kb * 1024, 300'000'000);
  }
}

}  // namespace
}  // namespace kinet::testing
