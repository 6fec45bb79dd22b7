#include <kinet/tests/apps/video_commands.h>

#include <algorithm>

// Which frames a video gets, and when they are shown.
namespace kinet::testing {
namespace {

// A screen recording: a busy start, then a frame now and then.
constexpr const char* uneven = R"(-vf select=lt(n\,8)+not(mod(n\,10)) -fps_mode vfr )";

TEST_F(VideoCommands, AFactorKeepsTheOriginalsAndRepeatsAtACut) {
  write_clip("in.y4m", {1, 1, 2});
  const std::vector<std::string> in = frames_of("in.y4m");
  EXPECT_TRUE(mentions(infer("in.y4m --factor=3 -o out.y4m"), {"1 scene cut"}));
  const std::vector<std::string> made = frames_of("out.y4m");
  ASSERT_EQ(made.size(), 9);
  EXPECT_TRUE(mentions(ffprobe("-show_streams out.y4m"), {"r_frame_rate=75/1"}));
  for (size_t i = 0; i < made.size(); ++i) EXPECT_EQ(made[i] == in[i / 3], i == 0 || i >= 3) << i;
  infer("in.y4m --factor=3 --no-scene-cuts -o out.y4m");
  EXPECT_TRUE(frames_of("out.y4m").at(4) != in[1]);
}

TEST_F(VideoCommands, TheCutsArePrintedAndMayBeGiven) {
  write_clip("in.y4m", {1, 1, 1, 2, 2});
  EXPECT_TRUE(mentions(infer("in.y4m --start 0.04 -o found.y4m"), {"--cuts 0.120"}));
  infer("in.y4m --start 0.04 --cuts 0.120 -o given.y4m");
  for (const char* name : {"found.y4m", "given.y4m"}) {
    const std::vector<std::string> made = frames_of(name);
    for (size_t i = 0; i < 3; ++i) EXPECT_EQ(made.at(2 * i + 1) == made[2 * i], i == 1) << name << i;
  }

  write_file(folder / "cuts.txt", {"My cuts\r\n\r\n0:00.16\r\n0,03\r\n"});
  infer("in.y4m --cuts cuts.txt -o given.y4m");
  const std::vector<std::string> made = frames_of("given.y4m");
  for (size_t i = 0; i < 4; ++i) EXPECT_EQ(made.at(2 * i + 1) == made[2 * i], i == 0 || i == 3) << i;
  write_file(folder / "cuts.txt", {"0.04\nsoon\n"});
  EXPECT_TRUE(mentions(attempt("in.y4m --cuts cuts.txt -o out.y4m").err, {"cuts.txt", "line 2"}));
  EXPECT_TRUE(mentions(attempt("in.y4m --cuts 1,x -o out.y4m").err, {"'x'", "a file"}));
}

TEST_F(VideoCommands, ARateThatJustMissesAFactorGetsAHint) {
  write_clip("in.y4m", {1, 1});
  EXPECT_TRUE(mentions(infer("in.y4m --fps 50.05 -o out.y4m"), {"--factor 2 gives 50,"}));
  for (const char* rate : {"50", "60"})
    EXPECT_FALSE(mentions(infer(text("in.y4m -o out.y4m --fps ", rate)), {"--factor"}));
}

TEST_F(VideoCommands, TheFastPresetMakesNearlyTheSameFrames) {
  write_clip("in.y4m", {1, 1, 1}, {160, 128});
  infer("in.y4m -o usual.y4m");
  infer("in.y4m --preset fast -o fast.y4m");
  const double difference = mean_difference(frames_of("usual.y4m").at(1), frames_of("fast.y4m").at(1));
  EXPECT_TRUE(difference > 0 && difference < 2) << difference;
  EXPECT_TRUE(mentions(attempt("in.y4m --preset slow -o out.y4m").err, {"--encoder-option preset=slow"}));
}

TEST_F(VideoCommands, ALongJobTellsItsSpeed) {
  write_clip("in.y4m", std::vector(110, 1), {64, 48});
  // The pipe stalls once it is full, so the job has begun by the time of the pause.
  const char* script = R"((head -c 300000 "$0"; sleep 2; tail -c +300001 "$0") | "$@")";
  const Outcome piped = run(Words{"sh", "-c", script, folder / "in.y4m"} + infer_words("- --factor 1 -o out.y4m"));
  EXPECT_TRUE(mentions(piped.err, {"frame 100, ", " frames/s"}));
}

TEST_F(VideoCommands, AnyRateGoesThroughPipes) {
  write_clip("in.y4m", {1, 1, 1, 1, 1, 1});
  const Outcome outcome =
      run(Words{"sh", "-c", R"(cat "$0" | "$@")", folder / "in.y4m"} + infer_words("- --fps=60 -o -"));
  ASSERT_TRUE(outcome.succeeded());
  write_file(folder / "out.y4m", {outcome.out});
  const std::vector<std::string> made = frames_of("out.y4m");
  ASSERT_EQ(made.size(), 15);
  EXPECT_TRUE(made[12] == frames_of("in.y4m").at(5));
}

TEST_F(FfmpegCommands, UnevenFramesKeepTheirTimes) {
  for (const auto& [name, codec] :
       {std::pair{"in.mkv", "libx264"}, {"in.webm", "libvpx"}, {"in.mp4", "libx264"}, {"in.avi", "mpeg4"}}) {
    ffmpeg(text(pattern, uneven, "-c:v ", codec, " ", name));
    infer(text(name, " --codec ffv1 -o out.mkv"));
    const std::vector<double> before = times_of(name);
    const std::vector<double> after = times_of("out.mkv");
    const std::vector<std::string> in = frames_of(name);
    const std::vector<std::string> made = frames_of("out.mkv");
    ASSERT_EQ(before.size(), 13) << name;
    ASSERT_EQ(after.size(), 26) << name;
    for (size_t i = 0; i < before.size(); ++i) {
      EXPECT_NEAR(after[2 * i], before[i], 0.0011) << name << i;
      EXPECT_TRUE(made.at(2 * i) == in.at(i)) << name << i;
    }
  }
}

TEST_F(FfmpegCommands, UnevenFramesGoToAnEvenRateAndGiveOneFlowForEachPair) {
  ffmpeg(text(pattern, uneven, "in.mkv"));
  infer("in.mkv --fps 20 -o out.mp4");
  const std::vector<double> times = times_of("out.mp4");
  ASSERT_EQ(times.size(), 34);
  for (size_t i = 0; i < times.size(); ++i) EXPECT_NEAR(times[i], static_cast<double>(i) / 20, 1e-4);
  infer("--model neuflow in.mkv -o flows/");
  EXPECT_EQ(entries("flows").size(), 12);
}

TEST_F(FfmpegCommands, AnEvenRateIsThatOfTheFramesAndNotOfTheirGrid) {
  for (const char* name : {"in.mp4", "in.mkv"}) {
    ffmpeg(text(R"(-f lavfi -i testsrc2=s=64x48:r=120:d=0.6 -vf select=not(mod(mod(n\,13)\,4))*lt(mod(n\,13)\,12) )",
                "-fps_mode vfr ", name));
    infer(text(name, " -o out.y4m"));
    EXPECT_TRUE(mentions(ffprobe("-show_streams out.y4m"), {"r_frame_rate=60/1"})) << name;
  }
}

TEST_F(FfmpegCommands, OnlyAStreamWithoutTimesTakesARate) {
  for (const char* name : {"in.mjpeg", "in.h264"}) {
    ffmpeg(text(pattern, "-frames:v 8 ", name));
    infer(text(name, " --input-fps 2 --start 2 -o out.mp4"));
    EXPECT_EQ(times_of("out.mp4"), (std::vector{0.0, 0.25, 0.5, 0.75, 1.0, 1.25, 1.5, 1.75})) << name;
    EXPECT_EQ(static_cast<bool>(mentions(infer(text(name, " -o out.mp4")), {"--input-fps"})),
              name == std::string("in.mjpeg"));
  }
  write_clip("timed.y4m", {1, 1});
  for (const char* name : {"out.mp4", "timed.y4m"})
    EXPECT_TRUE(
        attempt(text(name, " --input-fps 2 -o other.mp4")).failed(2, {"--input-fps", name, "times of its own"}));
}

TEST_F(FfmpegCommands, FramesBeforeTimeZeroMoveBehindItWithTheirSound) {
  ffmpeg(text(pattern, R"(-f lavfi -i aevalsrc=eq(n\,2400):s=8000:n=80 -t 0.4 -c:v ffv1 -c:a pcm_s16le )",
              "-output_ts_offset -0.2 -avoid_negative_ts disabled in.mkv"));
  infer("in.mkv --codec ffv1 -o out.mkv");
  const std::vector<double> times = times_of("out.mkv");
  ASSERT_EQ(times.size(), 24);
  for (size_t i = 0; i < times.size(); ++i) EXPECT_NEAR(times[i], static_cast<double>(i) / 60, 0.003);
  const std::string sound = ffmpeg("-i out.mkv -af aresample=async=1:min_hard_comp=0:first_pts=0 -f s8 -");
  EXPECT_NEAR(static_cast<double>(sound.find_first_not_of('\0')), 2400, 16);
}

TEST_F(FfmpegCommands, OneOrTwoFramesOfHevcHaveTheirTimes) {
  for (const int count : {1, 2, 33, 34}) {  // The encoder starts anew after 32.
    ffmpeg(text(pattern, "-frames:v ", count, " -pix_fmt yuv420p10le -c:v ffv1 in.mkv"));
    infer("in.mkv --factor 1 -o out.mp4");
    EXPECT_EQ(times_of("out.mp4").at(0), 0) << count;
    EXPECT_NEAR(std::stod(ffprobe("-show_entries stream=duration -of csv=p=0 out.mp4")), count / 30.0, 0.002);
  }
}

TEST_F(FfmpegCommands, SlowMotionStretchesTheSoundAndAFactorMayBeAFraction) {
  ffmpeg(text(pattern, "-f lavfi -i sine -t 0.4 in.mp4"));
  EXPECT_TRUE(mentions(infer("in.mp4 --slow 4 -o out.mp4"), {"Stretching the sound"}));
  const std::vector<double> times = times_of("out.mp4");
  ASSERT_EQ(times.size(), 48);
  EXPECT_NEAR(times.back(), 47.0 / 30, 1e-3);
  EXPECT_NEAR(std::stod(ffprobe("-select_streams a -show_entries stream=duration -of csv=p=0 out.mp4")), 1.6, 0.15);
  infer("in.mp4 --factor 2.5 -o out.mp4");
  EXPECT_TRUE(mentions(ffprobe("-show_streams out.mp4"), {"r_frame_rate=75/1", "nb_frames=30\n"}));
}

TEST_F(FfmpegCommands, AnExcerptHasItsOwnFramesAndSound) {
  // The sound is silent but for one click, at 1.1 s.
  ffmpeg(text(pattern, R"(-f lavfi -i aevalsrc=eq(n\,8800):s=8000:d=2:n=80 -c:v libx264 -g 25 -c:a pcm_s16le in.mkv)"));
  infer("in.mkv --start 0:01 --duration 0.2 --codec ffv1 -o out.mkv");
  const std::vector<std::string> in = frames_of("in.mkv");
  const std::vector<std::string> made = frames_of("out.mkv");
  ASSERT_EQ(made.size(), 12);
  for (size_t i = 0; i < 6; ++i) EXPECT_TRUE(made[2 * i] == in.at(30 + i)) << i;
  const std::string sound = ffmpeg("-i out.mkv -af aresample=async=1:min_hard_comp=0:first_pts=0 -f s8 -");
  EXPECT_NEAR(static_cast<double>(sound.find_first_not_of('\0')), 800, 8);
  EXPECT_TRUE(attempt("in.mkv --start 5 -o out.mkv").failed(1, {"in.mkv", "no frames"}));
}

TEST_F(FfmpegCommands, AnimationOnTwosComesOutEven) {
  write_clip("drawings.y4m", {1, 1, 1, 1});
  ffmpeg("-i drawings.y4m -vf fps=50 -crf 10 in.mp4");
  infer("in.mp4 --drop-duplicates --codec ffv1 -o out.mkv");
  const std::vector<std::string> made = frames_of("out.mkv");
  ASSERT_EQ(made.size(), 16);
  std::vector<double> changes(12);
  for (size_t i = 0; i < changes.size(); ++i) changes[i] = mean_difference(made[i], made[i + 1]);
  const auto [least, most] = std::minmax_element(changes.begin(), changes.end());
  EXPECT_GT(*least, 0.3 * *most);
}

TEST_F(FfmpegCommands, AFadeIsNoCutAndStaysEven) {
  ffmpeg(text(pattern, "-frames:v 6 -vf fade=in:0:5 -c:v ffv1 in.mkv"));
  infer("in.mkv --codec ffv1 -o out.mkv");
  const std::vector<std::string> made = frames_of("out.mkv", "gray");
  for (size_t i = 0; i < 10; ++i)
    EXPECT_NEAR(mean_difference(made.at(i), made[0]),
                mean_difference(made.at(10), made[0]) * static_cast<double>(i) / 10, 2)
        << i;
}

}  // namespace
}  // namespace kinet::testing
