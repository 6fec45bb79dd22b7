#include <kinet/tests/apps/video_commands.h>

// What a video holds beside its frames, and what each container makes of that.
namespace kinet::testing {
namespace {

TEST_F(FfmpegCommands, TenBitsSoundTagsAndLengthAreKeptAndAStillStaysStill) {
  ffmpeg(
      "-f lavfi -i color=0x406080:s=48x32:r=24000/1001:d=0.5 -f lavfi -i sine=d=0.5 -vf format=yuv420p10le,setsar=4/3,"
      "setparams=colorspace=bt2020nc:color_trc=smpte2084:color_primaries=bt2020 in.mp4");
  const Path odd = folder / "-é $(a) %d b:c.mp4";
  std::filesystem::copy_file(folder / "in.mp4", odd);
  ASSERT_TRUE(run(infer_words("-o out.mp4") + Words{odd}).succeeded());
  EXPECT_TRUE(mentions(ffprobe("-show_streams out.mp4"),
                       {"yuv420p10le", "r_frame_rate=48000/1001", "nb_frames=24\n", "duration=0.500", "bt2020nc",
                        "smpte2084", "codec_name=aac", "codec_tag_string=hvc1", "sample_aspect_ratio=4:3"}));
  infer("in.mp4 -o out.y4m");
  EXPECT_TRUE(frames_of("out.y4m") == std::vector(24, frames_of("in.mp4").at(0)));
}

TEST_F(FfmpegCommands, EveryStreamGoesAlongOrIsNamed) {
  write_file(folder / "in.srt", {"1\n00:00:00,100 --> 00:00:00,200\nHello\n"});
  write_file(folder / "tags.txt",
             {";FFMETADATA1\ntitle=Holiday\n[CHAPTER]\nTIMEBASE=1/10\nSTART=0\nEND=2\ntitle=Beach\n"});
  write_file(folder / "font.ttf", {"letters"});
  ffmpeg(text(
      pattern,
      "-f lavfi -i sine -i in.srt -i tags.txt -t 0.3 -map 0 -map 1 -map 1 -map 2 -map_metadata 3 -c:a:0 aac -c:a:1 "
      "pcm_s16le -metadata:s:a:1 language=deu -attach font.ttf -metadata:s:t mimetype=font/ttf in.mkv"));
  const std::string all = "-show_streams -show_chapters -show_format ";
  infer("in.mkv -o out.mkv");
  EXPECT_TRUE(mentions(ffprobe(all + "out.mkv"), {"codec_name=aac", "codec_name=pcm_s16le", "language=deu",
                                                  "codec_type=subtitle", "font.ttf", "Holiday", "Beach"}));
  EXPECT_TRUE(ffmpeg("-i out.mkv -map 0:a:1 -f s16le -") == ffmpeg("-i in.mkv -map 0:a:1 -f s16le -"));

  EXPECT_TRUE(mentions(infer("in.mkv -o out.mp4"), {"cannot hold the attachment", "Converting the subtitles"}));
  EXPECT_TRUE(mentions(ffprobe(all + "out.mp4"), {"codec_name=mov_text", "language=deu", "Holiday", "Beach"}));
  EXPECT_TRUE(mentions(ffmpeg("-i out.mp4 -f srt -"), {"Hello"}));
  for (const char* name : {"out.webm", "out.mov", "out.avi", "out.ts", "out.mpg", "out.flv"}) {
    ffmpeg(text(pattern, "-f lavfi -i sine -t 0.2 in.mp4"));
    infer(text("in.mp4 -o ", name));
    EXPECT_EQ(frames_of(name).size(), 12) << name;
    EXPECT_TRUE(mentions(ffprobe(text("-show_streams ", name)), {"codec_type=audio"})) << name;
  }
}

TEST_F(FfmpegCommands, AlphaIsKeptOrNamed) {
  ffmpeg(text(pattern, R"(-t 0.1 -vf format=rgba,geq=r=r(X\,Y):g=g(X\,Y):b=b(X\,Y):a=255*gt(X\,32) -c:v png in.mov)"));
  for (const char* name : {"out.mkv", "out.mov"}) {
    infer(text("in.mov -o ", name));
    const std::string made = frames_of(name, "rgba").at(1);
    EXPECT_EQ(made.at(4 * (64 * 20 + 8) + 3), '\0') << name;
    EXPECT_EQ(made.at(4 * (64 * 20 + 56) + 3), '\xff') << name;
  }
  EXPECT_TRUE(mentions(infer("in.mov -o out.mp4"), {"cannot hold alpha"}));
}

TEST_F(FfmpegCommands, AlphaMayBeginLate) {
  ffmpeg(text(pattern, "-frames:v 6 -vf format=rgba,fade=out:3:2:alpha=1 -c:v png in.mov"));
  std::filesystem::create_directory(folder / "frames");
  ffmpeg("-i in.mov frames/%d.png");
  for (const auto& [input, name] : {std::pair{"in.mov", "out.mkv"}, {"in.mov", "out.mov"}, {"frames", "other.mov"}}) {
    infer(text(input, " -o ", name));
    EXPECT_EQ(frames_of(name, "rgba").back().at(3), '\0') << name;
  }
  infer("in.mov --duration 0.1 -o opaque.mov");
  EXPECT_TRUE(mentions(ffprobe("-show_streams opaque.mov"), {"codec_name=h264"}));
}

TEST_F(FfmpegCommands, Hdr10IsKept) {
  ffmpeg(text(pattern,
              "-t 0.1 -vf format=yuv420p10le,setparams=colorspace=bt2020nc:color_trc=smpte2084:color_primaries=bt2020 "
              "-c:v libx265 "
              "-x265-params master-display=G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,1):"
              "max-cll=1000,400:log-level=error in.mkv"));
  infer("in.mkv -o out.mp4");
  EXPECT_TRUE(mentions(ffprobe("-show_frames out.mp4"),
                       {"smpte2084", "green_x=13250/50000", "max_luminance=10000000/10000", "max_content=1000"}));
}

TEST_F(FfmpegCommands, AnyTagIsKeptOrNamedAndOrdinaryFilesGetNoNotice) {
  ffmpeg(text(pattern,
              "-t 0.1 -metadata org.example.lens=wide -metadata title=Holiday -movflags use_metadata_tags in.mov"));
  for (const char* name : {"out.mp4", "out.mov", "out.mkv"}) {
    EXPECT_FALSE(mentions(infer(text("in.mov -o ", name)), {"lacks"})) << name;
    EXPECT_TRUE(mentions(ffprobe(text("-show_format ", name)), {"=wide", "=Holiday"})) << name;
  }
  EXPECT_TRUE(mentions(infer("in.mov -o out.avi"), {"out.avi lacks: org.example.lens."}));
  for (const char* name : {"plain.mp4", "plain.mkv", "plain.mpg"}) {
    ffmpeg(text(pattern, "-f lavfi -i sine -t 0.1 ", name));
    EXPECT_FALSE(mentions(infer(text(name, " -o out.ts")), {"lacks"})) << name;
  }
}

TEST_F(FfmpegCommands, SideDataOfTheStreamIsKeptOrNamed) {
  ffmpeg(text(pattern, "-t 0.1 -c:v ffv1 -metadata:s:v stereo_mode=left_right in.mkv"));
  infer("in.mkv --codec mpeg4 -o out.mp4");
  EXPECT_TRUE(mentions(ffprobe("-show_streams out.mp4"), {"side by side"}));
  EXPECT_TRUE(mentions(infer("in.mkv -o out.gif"), {"out.gif lacks", "Stereo 3D"}));
}

TEST_F(FfmpegCommands, CaptionsInALaterFrameAreNamed) {
  ffmpeg(text(pattern, "-frames:v 4 -bf 0 -threads 1 plain.h264"));
  std::string bytes = read_file(folder / "plain.h264");
  const std::string caption("\0\0\1\6\4\x0e\xb5\0\x31GA94\3\x41\xff\xfc\xc8\xe9\xff\x80", 21);
  write_file(folder / "in.h264", {bytes.insert(bytes.rfind(std::string("\0\0\1", 3)), caption)});
  EXPECT_TRUE(mentions(infer("in.h264 -o out.mp4"), {"out.mp4 lacks", "Closed Captions"}));
}

TEST_F(FfmpegCommands, AGifIsPlayedAsOftenAsBefore) {
  const auto repeats = [&](const char* name) {
    const std::string bytes = read_file(folder / name);
    const size_t mark = bytes.find("NETSCAPE2.0");
    return mark == std::string::npos ? -1 : bytes.at(mark + 13);
  };
  for (const int count : {-1, 0, 3}) {
    ffmpeg(text(pattern, "-t 0.1 -loop ", count, " in.gif"));
    infer("in.gif -o out.gif");
    EXPECT_EQ(repeats("out.gif"), count);
  }
}

TEST_F(FfmpegCommands, ColoursAndTheirTagsAreKept) {
  for (const char* range : {"tv", "pc"}) {
    ffmpeg(text(pattern, "-t 0.1 -vf setparams=colorspace=bt709:color_primaries=bt709:color_trc=bt709:range=", range,
                " -color_range ", range, " -c:v ffv1 in.mkv"));
    infer("in.mkv --codec ffv1 -o out.mkv");
    EXPECT_TRUE(mentions(ffprobe("-show_streams out.mkv"),
                         {"color_space=bt709", "color_transfer=bt709", text("color_range=", range)}));
    EXPECT_TRUE(frames_of("out.mkv", "rgb24").at(2) == frames_of("in.mkv", "rgb24").at(1)) << range;
  }
}

TEST_F(FfmpegCommands, APhonesVideoStaysUpright) {
  ffmpeg(text(pattern, "-t 0.1 level.mp4"));
  // The matrix in the track's header turns it by a quarter.
  std::string bytes = read_file(folder / "level.mp4");
  const std::string turn("\0\0\0\0\0\1\0\0\0\0\0\0\xff\xff\0\0\0\0\0\0", 20);
  write_file(folder / "in.mp4", {bytes.replace(bytes.find("tkhd") + 44, turn.size(), turn)});
  infer("in.mp4 --codec ffv1 -o out.mkv");
  EXPECT_TRUE(mentions(ffprobe("-show_streams out.mkv"), {"width=48", "height=64"}));
  EXPECT_TRUE(frames_of("out.mkv").at(0) == frames_of("in.mp4").at(0));
}

TEST_F(FfmpegCommands, TheDefaultMp4IsOneThatPlayersTake) {
  for (const char* kind : {"-c:v png", "-vf scale=65:49 -pix_fmt yuv444p -c:v ffv1", "-pix_fmt gray -c:v ffv1"}) {
    ffmpeg(text(pattern, "-frames:v 2 ", kind, " in.mkv"));
    infer("in.mkv -o out.mp4");
    EXPECT_TRUE(mentions(ffprobe("-show_streams out.mp4"), {"codec_name=h264", "420p\n", "nb_frames=4"})) << kind;
    const std::string bytes = read_file(folder / "out.mp4");
    EXPECT_LT(bytes.find("moov"), bytes.find("mdat")) << kind;
  }
}

TEST_F(FfmpegCommands, AGifKeepsItsColours) {
  write_clip("in.y4m", {1, 1, 1});
  ffmpeg("-i in.y4m -vf split[a][b];[a]palettegen[p];[b][p]paletteuse=dither=none in.gif");
  infer("in.gif -o out.gif");
  const std::vector<std::string> made = frames_of("out.gif", "rgb24");
  ASSERT_EQ(made.size(), 6);
  EXPECT_LT(mean_difference(made[2], frames_of("in.gif", "rgb24").at(1)), 0.5);
}

TEST_F(FfmpegCommands, TheUsersOwnRateControlWins) {
  ffmpeg(text(pattern, "-t 0.1 -c:v ffv1 in.mkv"));
  infer("in.mkv --encoder-option qp=0 -o out.mkv");
  EXPECT_TRUE(frames_of("out.mkv").at(0) == frames_of("in.mkv").at(0));
  EXPECT_TRUE(attempt("in.mkv --crf 20 --encoder-option b=50k -o out.mkv").failed(1, {"--crf", "both set"}));
}

TEST_F(FfmpegCommands, TheDefaultStreamIsTakenAndAChangeOfSizeIsNamed) {
  ffmpeg(text(pattern,
              "-f lavfi -i testsrc2=s=32x16 -map 0 -map 1 -t 0.1 -disposition:0 0 -disposition:1 default two.mkv"));
  EXPECT_TRUE(mentions(infer("two.mkv -o out.mkv"), {"(32x16)", "Only the main video"}));
  ffmpeg(text(pattern, "-t 0.1 a.ts"));
  ffmpeg(text(pattern, "-t 0.1 -s 128x96 b.ts"));
  write_file(folder / "both.ts", {read_file(folder / "a.ts"), read_file(folder / "b.ts")});
  EXPECT_TRUE(mentions(infer("both.ts -o out.mkv"), {"from 64x48 to 128x96"}));
  for (const char* name : {"a", "b"})
    std::filesystem::rename(folder / text(name, ".ts"), folder / text(name, ".recording"));
  infer("a.recording b.recording --factor 1 -o several/");
  EXPECT_EQ(entries("several"), (Words{"a.mp4", "b.mp4"}));
}

TEST_F(FfmpegCommands, AChangeOfShapeGetsBars) {
  ffmpeg("-f lavfi -i color=white:s=64x32:d=0.12 -c:v libx264 a.ts");
  for (const char* later : {"s=48x48:d=0.12", "s=64x32:d=0.12,setsar=1/2"}) {
    ffmpeg(text("-f lavfi -i color=white:", later, " -c:v libx264 b.ts"));
    write_file(folder / "both.ts", {read_file(folder / "a.ts"), read_file(folder / "b.ts")});
    infer("both.ts --factor 1 --codec ffv1 -o out.mkv");
    const std::string bar(16, '\0');
    std::string square;
    for (int y = 0; y < 32; ++y) square += text(bar, std::string(32, '\xff'), bar);
    EXPECT_LT(mean_difference(frames_of("out.mkv", "gray").back(), square), 1) << later;
  }
}

TEST_F(FfmpegCommands, AJumpOfTheClockIsNotFilled) {
  ffmpeg(text(pattern, "-frames:v 6 -vf setpts=PTS+trunc(N/3)*1700000000/TB -fps_mode passthrough -c:v ffv1 in.mkv"));
  for (const char* flags : {"--fps 60 -o out.mp4", "-o out.y4m"})
    EXPECT_TRUE(attempt(text("in.mkv ", flags)).failed(1, {"clock jumps"}));
}

}  // namespace
}  // namespace kinet::testing
