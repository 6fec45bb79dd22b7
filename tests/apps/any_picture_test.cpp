#include <kinet/data/formats/image_codec.h>
#include <kinet/data/formats/picture_tags.h>
#include <kinet/tests/apps/video_commands.h>

namespace kinet::testing {
namespace {

class FfmpegPictures : public VideoCommands {
 protected:
  /// An uncompressed stack of grey floats. Each page is 32x32 and has one value.
  void write_stack(const std::string& name, const std::vector<float>& values) const {
    std::string file("II*\0", 4);
    const auto add = [&](auto number) { file.append(reinterpret_cast<const char*>(&number), sizeof(number)); };
    for (const float value : values) {
      const auto start = static_cast<uint32_t>(file.size() + 4);
      add(start + 4096);
      for (int i = 0; i < 1024; ++i) add(value);
      const std::map<uint16_t, uint32_t> fields{{256, 32},    {257, 32},   {258, 32}, {262, 1},
                                                {273, start}, {279, 4096}, {339, 3}};
      add(static_cast<uint16_t>(fields.size()));
      for (const auto& [tag, number] : fields) add(std::array<uint32_t, 3>{tag | 4U << 16, 1, number});
    }
    add(0U);
    write_file(folder / name, {file});
  }

  void cut_short(const std::string& name) const {
    const std::string bytes = read_file(folder / name);
    write_file(folder / name, {bytes.substr(0, bytes.size() * 3 / 4)});
  }
};

TEST_F(FfmpegPictures, FoldersOfAnyFormatGiveTheirPixels) {
  for (const auto& [extension, options] : std::map<std::string, std::string>{{"tif", "-pix_fmt rgb48le"},
                                                                             {"tiff", "-pix_fmt pal8"},
                                                                             {"dpx", "-pix_fmt gbrp10le"},
                                                                             {"exr", "-pix_fmt gbrpf32le"},
                                                                             {"tga", "-pix_fmt bgr24"},
                                                                             {"webp", "-c:v libwebp -lossless 1"}}) {
    make_folder(folder / extension);
    ffmpeg(text(pattern, "-frames:v 2 -vf format=rgb24 ", options, " -f image2 ", extension, "/%d.", extension));
    infer(text(extension, " --factor 1 -o out_", extension, "/"));
    const std::string second = text(extension, "/2.", extension);
    EXPECT_LT(mean_difference(frames_of(text("out_", extension, "/000002.png"), "gbrp").at(0),
                              frames_of(second, "gbrp").at(0)),
              1)
        << extension;
    cut_short(second);
    const Outcome outcome = attempt(extension + " -o cut.y4m");
    EXPECT_EQ(outcome.status, 1) << extension;
    EXPECT_NE(outcome.err.find(second), std::string::npos) << outcome.err;
  }
}

TEST_F(FfmpegPictures, AFoldersEntriesAreFramesOrAreNamed) {
  make_folder(folder / "in/more");
  for (const char* output : {"in/1.png", "-c:v mjpeg in/2.jfif", "-c:v libwebp in/3.webp", "-c:v tiff in/4", "in/5.png",
                             "in/5.exr", "in/depth_1.tif"})
    ffmpeg(text(pattern, "-frames:v 1 -f image2 ", output));
  write_file(folder / "in/notes.txt", {"Take two."});
  infer("in --factor 1 -o in/out.gif");
  const std::string notices = infer("in --factor 1 -o in/out.gif");
  EXPECT_EQ(times_of("in/out.gif").size(), 5);
  for (const char* name : {"more/", "5.exr", "depth_1.tif", "notes.txt"})
    EXPECT_NE(notices.find(name), std::string::npos) << notices;
  make_folder(folder / "twins");
  ffmpeg(text(pattern, "-frames:v 2 twins/%d.dpx -frames:v 2 twins/%d.tif"));
  EXPECT_NE(infer("twins --factor 1 -o twins.y4m").find("1.tif and 1 more"), std::string::npos);
}

TEST_F(FfmpegPictures, AStacksValuesShareOneScale) {
  write_stack("counts.tif", {-100, 100, 400});
  EXPECT_NE(infer("counts.tif --factor 1 -o counts/").find("-100 to 400"), std::string::npos);
  write_stack("unit.tif", {0.2F, 0.4F, 0.6F});
  infer("unit.tif --factor 1 --input-fps 5 -o unit/");
  for (const char* name : {"counts/000002.png", "unit/000002.png"}) {
    const Image second = read_image(folder / name);
    EXPECT_EQ(second.channels(), 1);
    EXPECT_EQ(second.level(0), 65535 * 2 / 5) << name;
  }
  cut_short("unit.tif");
  EXPECT_EQ(attempt("unit.tif --factor 1 -o cut/").status, 1);
  EXPECT_EQ(entries("cut").size(), 2);
}

TEST_F(FfmpegPictures, AnimationsAreVideosWithTheirOwnTimes) {
  make_folder(folder / "in");
  for (const auto& [name, options] : {std::pair{"in/1.webp", "-c:v libwebp_anim"}, {"in/2.png", "-f apng"}}) {
    ffmpeg(text(pattern, "-vf fps=10 -frames:v 3 ", options, " ", name));
    infer(text(name, " --codec ffv1 -o out.mkv"));
    const std::vector<double> times = times_of("out.mkv");
    ASSERT_EQ(times.size(), 6) << name;
    EXPECT_NEAR(times[4], 0.2, 0.002) << name;
  }
  ffmpeg(text(pattern, "-frames:v 1 in/3.png"));
  EXPECT_NE(attempt("in -o out.mkv").err.find("2.png: it holds several frames"), std::string::npos);
}

TEST_F(FfmpegPictures, AVideosTagsAreKeptOrNamed) {
  ffmpeg(text(pattern, "-frames:v 2 -metadata title=Dusk -c:v ffv1 -vf setsar=32/27,",
              "setparams=colorspace=bt2020nc:color_primaries=bt2020:color_trc=arib-std-b67 in.mkv"));
  EXPECT_NE(infer("in.mkv -o png/").find("lacks: pixel aspect ratio, title."), std::string::npos);
  EXPECT_NE(infer("in.mkv --format jpg -o jpg/").find("HDR"), std::string::npos);
  infer("png --codec ffv1 -o back.mkv");
  EXPECT_EQ(ffprobe("-show_entries stream=color_transfer,color_primaries -of csv=p=0 back.mkv"),
            "arib-std-b67,bt2020\n");
}

TEST_F(VideoCommands, APicturesProfileIsKeptOrNamed) {
  PictureTags tags{{{"iCCP", std::string(70000, 'x').replace(16, 4, "RGB ")}}};
  tags.set_resolution(11811, 11811, true);
  for (const std::string extension : {".png", ".jpg"}) {
    std::string file = encode_image(Image({32, 32}), image_format_for("a" + extension));
    EXPECT_TRUE(add_tags(file, tags).empty());
    write_file(folder / "a", {file});
    for (const char* output : {"out.png", "out.jpg"}) {
      EXPECT_EQ(infer(text("a a -o ", output)).find("lacks"), std::string::npos);
      EXPECT_TRUE(read_tags(read_file(folder / output)).lasting == tags.lasting) << extension << " to " << output;
    }
  }
  for (const char* output : {"out.bmp", "out.y4m"})
    EXPECT_NE(infer(text("a a -o ", output)).find("lacks: ICC profile, resolution."), std::string::npos) << output;
  write_image(folder / "plain.png", Image({32, 32}));
  EXPECT_NE(infer("plain.png a -o out.png").find("ICC profile of a later picture"), std::string::npos);
}

}  // namespace
}  // namespace kinet::testing
