#include <kinet/inference/interpolation/interpolator.h>
#include <kinet/inference/weights/bundled.h>
#include <kinet/tests/apps/video_commands.h>
#include <kinet/tests/support/data_sets.h>

#include <csignal>

// Long, stopped and failing jobs, folders, and several inputs.
namespace kinet::testing {
namespace {

uintmax_t bytes_under(const Path& place) {
  uintmax_t bytes = 0;
  std::error_code gone;
  for (std::filesystem::recursive_directory_iterator entry(place, gone); entry != end(entry); entry.increment(gone)) {
    const uintmax_t size = entry->file_size(gone);
    bytes += gone ? 0 : size;
  }
  return bytes;
}

TEST_F(FfmpegCommands, TenTimesTheLengthTakesTheSameMemory) {
  const auto peak = [&](const char* seconds) {
    // Nine frames in ten repeat the one before, and cost no inference.
    ffmpeg(text("-f lavfi -i testsrc2=s=96x64:r=3 -f lavfi -i sine=r=8000 -r 30 -c:v ffv1 -c:a pcm_s16le -t ", seconds,
                " in.mkv"));
    const Outcome outcome = attempt("in.mkv --encoder-option preset=ultrafast -o out.mp4");
    EXPECT_TRUE(outcome.succeeded());
    return outcome.resident_kb;
  };
  const int64_t brief = peak("10");
  EXPECT_LT(peak("100"), brief + 6000);  // Keeping the input's frames would take 25 MB.
}

TEST_F(FfmpegCommands, AKilledJobGoesOnToTheSameFrames) {
  ffmpeg(text(pattern, "-f lavfi -i sine -t 2 in.mp4"));
  for (const std::string kind : {".mp4", ".y4m", "/"}) {
    const std::string flags = "in.mp4 --factor 3 --threads 1 -o ";
    infer(text(flags, "whole", kind));
    const bool files = kind == "/";
    const uintmax_t size =
        files ? bytes_under(folder / "whole") : std::filesystem::file_size(folder / ("whole" + kind));
    Process job(infer_words(text(flags, "out", kind)));
    job.wait_until(
        [&] { return bytes_under(folder / (files ? "out.partial" : text("out", kind, ".partial"))) > size * 3 / 5; });
    job.signal(SIGKILL);
    ASSERT_EQ(job.wait().status, 128 + SIGKILL);

    EXPECT_TRUE(
        attempt(text("--no-scene-cuts ", flags, "out", kind)).failed(2, {"another one", "--no-scene-cuts", "delete"}));
    if (files) make_folder(folder / "out");
    EXPECT_TRUE(mentions(infer(text(flags, "out", kind)), {"those of the job that was stopped"})) << kind;
    const std::string rest = files ? "/%06d.png" : kind;
    EXPECT_TRUE(frames_of("out" + rest) == frames_of("whole" + rest)) << kind;
  }
  EXPECT_TRUE(ffmpeg("-i out.mp4 -f s16le -") == ffmpeg("-i whole.mp4 -f s16le -"));
  EXPECT_EQ(entries(), (Words{"in.mp4", "out", "out.mp4", "out.y4m", "whole", "whole.mp4", "whole.y4m"}));
  EXPECT_EQ(entries("out"), entries("whole"));
}

TEST_F(FfmpegCommands, AJobIsFooledNeitherByAnotherInputNorByItsOwnDamagedWork) {
  ffmpeg(text(pattern, "in.y4m"));
  make_folder(folder / "other");
  ffmpeg(text(pattern, "-vf hflip other/in.y4m"));
  std::filesystem::last_write_time(folder / "other/in.y4m", std::filesystem::last_write_time(folder / "in.y4m"));
  for (const auto& [kind, saved] : {std::pair<std::string, const char*>{".mp4", "out.mp4.partial/packets"},
                                    {".y4m", "out.y4m.partial/output/out.y4m"},
                                    {"/", "out.partial/output/000001.png"}}) {
    const std::string flags = "in.y4m --factor 4 --threads 1 -o ";
    infer(text(flags, "whole", kind));
    Process job(infer_words(text(flags, "out", kind)));
    job.wait_until([&, place = *Path(saved).begin()] { return is_file(folder / place / "progress.txt"); });
    job.signal(SIGKILL);
    job.wait();
    EXPECT_TRUE(attempt(text("other/", flags, "out", kind)).failed(2, {"another one", "in.y4m"}));
    write_file(folder / saved, {read_file(folder / saved).replace(200, 8, "12345678")});
    infer(text(flags, "out", kind));
    const std::string rest = kind == "/" ? "/%06d.png" : kind;
    EXPECT_TRUE(frames_of("out" + rest) == frames_of("whole" + rest)) << kind;
  }
}

TEST_F(VideoCommands, SeveralInputsKeepOnlyTheResultsOfTheSameJob) {
  write_clip("a.y4m", {1, 1});
  write_clip("b.y4m", {2, 2});
  infer("a.y4m b.y4m -o out/");
  EXPECT_TRUE(mentions(infer("a.y4m b.y4m -o out/"), {"a.y4m is there already", "b.y4m is there already"}));
  infer("a.y4m b.y4m --factor 3 -o out/");
  EXPECT_EQ(frames_of("out/b.y4m").size(), 6);
}

TEST_F(VideoCommands, AStoppedJobHarmsNothingAndStaysUntilItIsDeleted) {
  write_clip("in.y4m", {1, 1, 1});
  write_file(folder / "out.y4m", {"earlier"});
  for (const int signal : {SIGTERM, SIGKILL}) {
    Process slow(infer_words("in.y4m --factor=1000 -o out.y4m"));
    slow.wait_until([&] { return bytes_under(folder / "out.y4m.partial") > 10000; });
    slow.signal(signal);
    EXPECT_EQ(slow.wait().status, 128 + signal);
    EXPECT_EQ(read_file(folder / "out.y4m"), "earlier");
  }
  EXPECT_TRUE(attempt("in.y4m -o out.y4m").failed(2, {"out.y4m.partial", "--factor 1000"}));
  EXPECT_GT(bytes_under(folder / "out.y4m.partial"), 10000);
  std::filesystem::remove_all(folder / "out.y4m.partial");
  infer("in.y4m -o out.y4m");
  EXPECT_EQ(entries(), (Words{"in.y4m", "out.y4m"}));
}

TEST_F(VideoCommands, WrongFlagsAndNamesAreRefusedAndMakeNothing) {
  write_clip("in.y4m", {1, 1, 1});
  write_frames({folder / "a.png", folder / "b.png"}, {20, 20});
  EXPECT_TRUE(attempt("in.y4m -o in.y4m").failed(2, {"overwrite"}));
  EXPECT_TRUE(attempt("in.y4m -o clip.mp5").failed(2, {"clip.mp5", ".mp4"}));
  EXPECT_NE(attempt("a.png b.png -o out.webp").status, 0);
  for (const char* flag : {"--factor=0", "--fps=0", "--fps=1000000", "--radius=3", "--slow=0.5", "--start=1:75",
                           "--duration=0", "--crf=20", "--factor=2 --fps=60"})
    EXPECT_TRUE(attempt(text("in.y4m -o out.y4m ", flag)).failed(2, {})) << flag;
  EXPECT_EQ(entries(), (Words{"a.png", "b.png", "in.y4m"}));
}

TEST_F(FfmpegCommands, ADamagedVideoGivesWhatCanBeDecodedAndSaysWhereItBroke) {
  for (const char* kind : {"in.y4m", "in.mkv", "-movflags +faststart -crf 5 in.mp4", "in.avi"}) {
    const std::string name = std::string(kind).substr(std::string(kind).rfind("in."));
    ffmpeg(text(pattern, "-t 1 ", kind));
    std::filesystem::resize_file(folder / name, std::filesystem::file_size(folder / name) * 4 / 5 + 1);
    EXPECT_TRUE(attempt(name + " --codec ffv1 -o out.mkv")
                    .failed(1, {name, name == "in.y4m" ? "in frame 2" : "near 0.", "went into out.mkv"}));
    const size_t frames = frames_of("out.mkv").size();
    EXPECT_TRUE(frames >= 10 && frames < 60) << name << frames;
  }
  write_file(folder / "text.mp4", {"no video"});
  const Words before = entries();
  EXPECT_TRUE(attempt("text.mp4 -o a.mp4").failed(1, {"text.mp4"}));
  EXPECT_TRUE(attempt("in.mkv --codec none -o a.mp4").failed(1, {"a.mp4", "no video encoder 'none'"}));
  EXPECT_TRUE(attempt("in.mkv --encoder-option colour=red -o a.mp4").failed(1, {"does not take colour=red"}));
  EXPECT_EQ(entries(), before);
}

TEST_F(VideoCommands, ASizeThatCannotFitIsRefusedAtOnce) {
  write_clip("in.y4m", {1, 1}, {1920, 1080});
  const Words limited{"prlimit", "--as=4000000000"};
  EXPECT_TRUE(run(limited + infer_words("in.y4m --scale 4 -o out.y4m")).failed(1, {"need over", "--scale 2"}));
}

TEST_F(VideoCommands, AFolderGivesAFrameForEachPairOrAFactorOfThem) {
  write_frames({folder / "in/f2.png", folder / "in/F10.PNG", folder / "in/f11.png"}, {20, 20});
  write_file(folder / "in/notes.txt", {});
  infer("in --plain -o middles");
  EXPECT_EQ(entries("middles"), (Words{"F10.png", "f2.png"}));
  EXPECT_TRUE(read_image(folder / "middles/f2.png") ==
              Interpolator(bundled_weights("ifrnet-s"))
                  .interpolate(read_image(folder / "in/f2.png"), read_image(folder / "in/F10.PNG")));
  infer("in --factor=3 -o more");
  EXPECT_TRUE(mentions(infer("in --factor=2 -o more"), {"Deleted 3"}));
  EXPECT_EQ(entries("more").size(), 6);
  EXPECT_TRUE(read_image(folder / "more/000003.png") == read_image(folder / "in/F10.PNG"));
  EXPECT_TRUE(attempt("in -o more").failed(2, {"would mix", "000001.png"}));
}

TEST_F(VideoCommands, OneBadInputDoesNotStopTheOthers) {
  write_clip("a.y4m", {1, 1});
  write_file(folder / "b.y4m", {});
  write_clip("c.y4m", {2, 2, 2});
  EXPECT_TRUE(attempt("a.y4m b.y4m c.y4m -o out/").failed(1, {"b.y4m", "empty"}));
  EXPECT_EQ(entries("out"), (Words{"a.y4m", "c.y4m"}));
  EXPECT_EQ(frames_of("out/c.y4m").size(), 6);
  EXPECT_TRUE(attempt("a.y4m c.y4m -o out.y4m").failed(2, {"2 inputs", "folder"}));
}

TEST_F(VideoCommands, FlowAndTrackingTakeVideo) {
  write_clip("in.y4m", {1, 1, 1});
  infer("--model neuflow in.y4m -o flows");
  EXPECT_EQ(entries("flows"), (Words{"000001.flo", "000002.flo"}));
  infer("--model neuflow in.y4m -o flow.y4m");
  EXPECT_EQ(frames_of("flow.y4m").size(), 3);
  write_fresh_weights(folder, "dla");
  infer("--weights dla.safetensors --input-size=frame in.y4m -o boxes.y4m");
  EXPECT_EQ(frames_of("boxes.y4m").size(), 3);
}

class EmulatedVideo : public VideoCommands {};

TEST_F(EmulatedVideo, SeveralGpusGiveTheSameFramesAsOneAndNearlyTheCpus) {
  write_clip("in.y4m", {1, 1, 1, 1, 2}, {16, 16});
  infer("in.y4m --factor 5 -o cpu.y4m");
  for (const char* gpus : {"1", "2,3"}) {
    ASSERT_TRUE(run(in_folder(emulated_command("infer") + Words{"in.y4m", "--factor=5", "--precision=fp32", "--gpus",
                                                                gpus, "-o", text(gpus, ".y4m")}))
                    .succeeded());
  }
  EXPECT_TRUE(read_file(folder / "1.y4m") == read_file(folder / "2,3.y4m"));
  EXPECT_LT(mean_difference(read_file(folder / "1.y4m"), read_file(folder / "cpu.y4m")), 0.01);
}

// The defaults are a factor of 2, and on a GPU fp16.
TEST_F(EmulatedVideo, WithNoFlagsAGpuGivesNearlyTheCpusFrames) {
  write_clip("in.y4m", {1, 1, 1, 1, 2}, {32, 32});
  infer("in.y4m -o cpu.y4m");
  const auto outcome = run(in_folder(emulated_command("infer") + Words{"in.y4m", "--device=cuda", "-o", "gpu.y4m"}));
  ASSERT_TRUE(outcome.succeeded());
  EXPECT_TRUE(mentions(outcome.err, {"fp16"}));
  EXPECT_EQ(frames_of("gpu.y4m").size(), 10);
  EXPECT_LT(mean_difference(read_file(folder / "gpu.y4m"), read_file(folder / "cpu.y4m")), 0.01);
}

}  // namespace
}  // namespace kinet::testing
