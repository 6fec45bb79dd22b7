#include <kinet/tests/apps/video_commands.h>

#include <algorithm>
#include <array>

// Interlaced video, and film that has been spread over fields.
namespace kinet::testing {
namespace {

class FfmpegFields : public VideoCommands {
 protected:
  /// FFV1 keeps the flags of each frame's fields.
  static constexpr const char* lossless = " -c:v ffv1 ";

  /// Writes camera.nut, a pan of three pixels a frame, and returns its frames.
  std::vector<std::string> shoot(int count, const std::string& rate, const std::string& more = "") const {
    ffmpeg(text("-f lavfi -i color=s=96x64:r=", rate, ",geq=128+50*sin((X+3*N)/4)+40*sin((X+3*N)/9+Y/7):128:128", more,
                " -frames:v ", count, lossless, "camera.nut"));
    return frames_of("camera.nut");
  }

  /// Writes the frames that `infer` takes from this file to out.mkv, and returns them.
  std::vector<std::string> taken_from(const std::string& name) {
    notices = infer(name + " --factor 1 --codec ffv1 -o out.mkv");
    return frames_of("out.mkv");
  }

  void expect_even(double rate, size_t from = 0) const {
    const std::vector<double> times = times_of("out.mkv");
    for (size_t i = from; i < times.size(); ++i)
      ASSERT_NEAR(times[i] - times[from], static_cast<double>(i - from) / rate, 0.0015) << i;
  }

  std::string notices;
};

TEST_F(FfmpegFields, EachFieldIsAFrameInItsTrueOrderWhateverTheFlagSays) {
  const std::vector<std::string> fields = shoot(16, "50");
  for (const char* how : {"scan=tff", "scan=bff", "scan=bff,setfield=tff"}) {
    ffmpeg(text("-i camera.nut -vf interlace=lowpass=0:", how, lossless, "in.mkv"));
    const std::vector<std::string> made = taken_from("in.mkv");
    EXPECT_TRUE(mentions(notices, {"deinterlaced", "50 frames"}));
    ASSERT_EQ(made.size(), fields.size()) << how;
    for (size_t i = 0; i < made.size(); ++i) EXPECT_LT(mean_difference(made[i], fields[i]), 2) << how << i;
    expect_even(50);
  }
}

TEST_F(FfmpegFields, WholeFramesThatAreOnlyFlaggedStayAsTheyAre) {
  ffmpeg(text("-f lavfi -i testsrc2=s=160x96:d=0.5 -vf setfield=tff", lossless, "in.mkv"));
  EXPECT_TRUE(taken_from("in.mkv") == frames_of("in.mkv"));
  EXPECT_FALSE(mentions(notices, {"interlaced"}));
}

TEST_F(FfmpegFields, TelecineIsUndoneExactly) {
  struct Way {
    const char *film, *pixels, *filters;
    double rate;
  };
  for (const auto& [film, pixels, filters, rate] : {Way{"24000/1001", "", "telecine,setfield=tff", 24 / 1.001},
                                                    {"24", ",format=yuv422p10", "telecine=b,setfield=bff", 24},
                                                    {"24", "", "telecine=pattern=2332,setfield=tff", 24},
                                                    {"24", "", "telecine,setfield=prog", 24},
                                                    {"25", "", "telecine=pattern=23232,setfield=tff", 25}}) {
    const std::vector<std::string> frames = shoot(40, film, pixels);
    ffmpeg(text("-i camera.nut -vf ", filters, lossless, "in.mkv"));
    EXPECT_TRUE(taken_from("in.mkv") == frames) << filters << notices;
    expect_even(rate);
  }
}

TEST_F(FfmpegFields, FilmInRgbOrGreyStaysSo) {
  for (const char* pixels : {"bgr0", "gray"}) {
    const std::vector<std::string> frames = shoot(12, "24", text(",format=", pixels));
    ffmpeg(text("-i camera.nut -vf telecine,setfield=tff", lossless, "in.mkv"));
    ASSERT_EQ(taken_from("in.mkv").size(), frames.size());
    EXPECT_TRUE(mentions(ffprobe("-show_streams out.mkv"), {text("pix_fmt=", pixels)}));
    EXPECT_LT(mean_difference(frames_of("out.mkv", "rgb24").at(2), frames_of("camera.nut", "rgb24").at(2)), 0.5)
        << pixels;
  }
}

TEST_F(FfmpegFields, HeldDrawingsAreFilmAndAStumbleInVideoIsNot) {
  shoot(16, "8");
  ffmpeg(text("-i camera.nut -vf fps=24,telecine,setfield=tff", lossless, "in.mkv"));
  EXPECT_TRUE(taken_from("in.mkv").size() == 48 && mentions(notices, {"film"})) << notices;
  shoot(80, "60");
  ffmpeg(text("-i camera.nut -filter_complex split[a][b];[a][b]freezeframes=68:70:68,interlace", lossless, "in.mkv"));
  EXPECT_EQ(taken_from("in.mkv").size(), 80);
}

TEST_F(FfmpegFields, AFilmMayBeginInBlackAndAnywhereInItsCycle) {
  const std::vector<std::string> frames = shoot(80, "24", ",fade=in:48:1");
  for (int phase = 0; phase < 5; ++phase) {
    ffmpeg(text("-i camera.nut -vf telecine,setfield=tff,trim=start_frame=", phase, lossless, "in.mkv"));
    const std::vector<std::string> made = taken_from("in.mkv");
    EXPECT_TRUE(mentions(ffprobe("-show_streams out.mkv"), {"avg_frame_rate=24/1"})) << phase;
    EXPECT_TRUE(std::search(made.begin(), made.end(), frames.begin() + 52, frames.end() - 4) != made.end()) << phase;
    expect_even(24);
  }
}

TEST_F(FfmpegFields, PulldownFlagsGiveEvenTimes) {
  shoot(40, "30000/1001");
  ffmpeg("-i camera.nut -c:v mpeg2video -q:v 2 whole.m2v");
  std::string bytes = read_file(folder / "whole.m2v");
  const std::string extension("\0\0\1\xb5", 4);
  int count = 0;
  for (size_t at = bytes.find(extension); at != std::string::npos; at = bytes.find(extension, at + 1)) {
    const int kind = static_cast<uint8_t>(bytes[at + 4]) >> 4;
    if (kind == 1) bytes[at + 5] &= ~8;  // progressive_sequence
    // top_field_first and repeat_first_field
    if (kind == 8)
      bytes[at + 7] = static_cast<char>((bytes[at + 7] & 0x7d) | std::array{0x80, 0x82, 0, 2}[count++ % 4]);
  }
  write_file(folder / "in.m2v", {bytes});
  ffmpeg("-fflags +genpts -i in.m2v -c copy in.vob");
  for (const char* name : {"in.m2v", "in.vob"}) {
    EXPECT_TRUE(taken_from(name) == frames_of("whole.m2v")) << name;
    expect_even(24 / 1.001);
  }
}

TEST_F(FfmpegFields, FilmAndVideoMayFollowEachOther) {
  const std::vector<std::string> film = shoot(24, "24");
  ffmpeg(text("-i camera.nut -vf telecine", lossless, "film.nut"));
  shoot(60, "60");
  ffmpeg(text("-i film.nut -i camera.nut -filter_complex [1]interlace[v];[0][v]concat,setfield=tff -r 30", lossless,
              "in.mkv"));
  const std::vector<std::string> made = taken_from("in.mkv");
  ASSERT_EQ(made.size(), 84);
  EXPECT_TRUE(std::equal(film.begin(), film.end(), made.begin()));
  EXPECT_NEAR(times_of("out.mkv").at(24), 1, 0.001);
  expect_even(60, 24);
}

TEST_F(FfmpegFields, FlowKeepsTheNumbersOfTheFilesFrames) {
  shoot(12, "24");
  for (const char* filter : {"telecine", "interlace"}) {
    ffmpeg(text("-i camera.nut -vf ", filter, ",setfield=tff", lossless, "in.mkv"));
    infer(text("--model neuflow in.mkv -o ", filter, "/"));
    EXPECT_EQ(entries(filter).size(), frames_of("in.mkv").size() - 1) << filter;
  }
}

}  // namespace
}  // namespace kinet::testing
