#include <kinet/autograd/ops.h>
#include <kinet/core/base/parse.h>
#include <kinet/data/files/natural_order.h>
#include <kinet/data/formats/codecs.h>
#include <kinet/data/formats/image_codec.h>
#include <kinet/data/formats/tensors/safetensors.h>
#include <kinet/tests/support/support.h>

namespace kinet::testing {
namespace {

std::vector<float> expected(const char* folder, const std::string& key) {
  return read_safetensors(vector_file(folder) / "expected.safetensors").tensors.at(key).to_vector();
}

void expect_picture(const std::string& name, const std::string& key, float tolerance = 0) {
  const Image image = read_image(vector_file("images") / name);
  const std::vector<float> levels = expected("images", key);
  ASSERT_EQ(image.size(), (Size{41, 27})) << name;
  const int channels = static_cast<int>(levels.size()) / (41 * 27);
  float worst = 0;
  for (int i = 0; i < std::ssize(levels); ++i) {
    const int level = image.colour(i / channels % 41, i / channels / 41, i % channels);
    worst = std::max(worst, std::abs(static_cast<float>(level) - levels[i]));
  }
  EXPECT_LE(worst, tolerance) << name;
}

TEST(Pictures, LosslessFormatsAreReadExactly) {
  for (const char* name :
       {"rgb8.png", "rgba.png", "interlaced.png", "png_named.jpg", "UPPER.PNG", "rgb.bmp", "rgb8.ppm", "comment.ppm"}) {
    expect_picture(name, "rgb8");
  }
  for (const char* name : {"rgb16.png", "rgb16.ppm"}) expect_picture(name, "rgb16");
  for (const char* name : {"grey8.png", "grey_alpha.png", "grey8.pgm"}) expect_picture(name, "grey8");
  for (const char* name : {"palette.png", "palette_4bit_trns.png"}) expect_picture(name, name);
  expect_picture("grey16.png", "grey16");
}

TEST(Pictures, JpegsHavePillowsPixels) {
  for (const char* name : {"baseline.jpg", "baseline_444.jpg", "grey.jpg", "restart_422.jpg", "exif_orientation6.jpg"})
    expect_picture(name, name);
  expect_picture("progressive.jpg", "baseline.jpg");
  expect_picture("cmyk.jpg", "cmyk.jpg", 1);
}

// A BMP that is two pixels wide. `extra` follows the header: a palette, or the masks of the colours.
std::string bmp_file(int height, int bits, const std::vector<uint32_t>& extra, const std::vector<uint32_t>& rows) {
  const uint32_t compression = bits > 8 && !extra.empty() ? 3 : 0;
  std::vector<uint32_t> words{0,
                              0,
                              static_cast<uint32_t>(54 + 4 * extra.size()),
                              40,
                              2,
                              static_cast<uint32_t>(height),
                              1U | bits << 16,
                              compression,
                              0,
                              0,
                              0,
                              0,
                              0};
  words.insert(words.end(), extra.begin(), extra.end());
  words.insert(words.end(), rows.begin(), rows.end());
  return "BM" + std::string(reinterpret_cast<const char*>(words.data()), 4 * words.size());
}

TEST(Pictures, EveryUncompressedKindOfBmpIsRead) {
  const auto levels = [](const std::string& file) {
    const Image image = decode_image(file);
    return std::vector<int>(image.data(), image.data() + image.byte_count());
  };
  const std::vector red_then_blue{255, 0, 0, 0, 0, 255};
  EXPECT_EQ(levels(bmp_file(1, 1, {0xFF, 0xFF0000}, {0x80})), red_then_blue);
  EXPECT_EQ(levels(bmp_file(1, 4, {0, 0xFF, 0xFF0000}, {0x21})), red_then_blue);
  EXPECT_EQ(levels(bmp_file(1, 8, {0xFF0000, 0xFF}, {0x0100})), red_then_blue);
  EXPECT_EQ(levels(bmp_file(1, 16, {}, {0x001F7C00})), red_then_blue);
  EXPECT_EQ(levels(bmp_file(1, 16, {0xF800, 0x7E0, 0x1F}, {0x001FF800})), red_then_blue);
  EXPECT_EQ(levels(bmp_file(1, 32, {}, {0xFF0000, 0xFF})), red_then_blue);
  EXPECT_EQ(levels(bmp_file(1, 32, {}, {0x80FF0000, 0xFF})), (std::vector{255, 0, 0, 128, 0, 0, 255, 0}));
  EXPECT_EQ(levels(bmp_file(-2, 8, {0, 0xFFFFFF}, {0x0101, 0})).front(), 255);
  EXPECT_EQ(levels(bmp_file(2, 8, {0, 0xFFFFFF}, {0x0101, 0})).front(), 0);
  EXPECT_TRUE(fails_with([&] { levels(bmp_file(2, 32, {}, {0, 0})); }, {"truncated"}));
}

TEST(Pictures, APngWithAChangedByteIsRefused) {
  std::string bytes = read_file(vector_file("images/rgb8.png"));
  bytes[bytes.size() / 2] ^= 1;
  EXPECT_TRUE(fails_with([&] { decode_image(bytes); }, {"damaged"}));
}

TEST(Pictures, AlphaIsKept) {
  for (const char* name : {"rgba.png", "grey_alpha.png"}) {
    const Image image = read_image(vector_file("images") / name);
    int64_t pixel = 0;
    for (const float level : expected("images", "alpha"))
      ASSERT_EQ(image.level(++pixel * image.channels() - 1), level) << name;
  }
}

TEST(Pictures, EachOrientationPutsTheFirstPixelInItsCorner) {
  Image stored({3, 2}, 1);
  stored.set_level(0, 9);
  constexpr std::array places{0, 2, 5, 3, 0, 1, 5, 4};
  for (int orientation = 1; orientation <= 8; ++orientation) {
    const Image shown = upright(stored, orientation);
    EXPECT_EQ(shown.size().width, orientation <= 4 ? 3 : 2);
    EXPECT_EQ(shown.level(places.at(orientation - 1)), 9) << orientation;
  }
}

TEST(Pictures, AHugeOneIsRefusedBeforeItIsDecoded) {
  const TemporaryFolder folder;
  write_file(folder / "huge.ppm", {"P6 30000 30000 255\n"});
  EXPECT_TRUE(fails_with([&] { read_image(folder / "huge.ppm"); }, {"huge.ppm", "30000x30000", "limit"}));
}

TEST(Pictures, BadFilesAreRefusedByNameAndReason) {
  for (const auto& [name, reason] : std::map<std::string, std::string>{{"truncated.png", "truncated"},
                                                                       {"truncated.jpg", "truncated"},
                                                                       {"empty.png", "empty"},
                                                                       {"lossy.webp", "WebP"},
                                                                       {"lossless.webp", "WebP"},
                                                                       {"lzw.tiff", "TIFF"},
                                                                       {"absent.png", "No such file"},
                                                                       {"expected.safetensors", "not a picture"}}) {
    const Path path = vector_file("images") / name;
    EXPECT_TRUE(fails_with([&] { read_image(path); }, {name, reason}));
  }
}

TEST(Pictures, WhatIsWrittenIsReadBack) {
  const TemporaryFolder folder;
  for (const auto& [source, name] : {std::pair{"rgb8.png", "a.png"},
                                     {"rgb8.png", "a.bmp"},
                                     {"rgb8.png", "a.PPM"},
                                     {"rgba.png", "alpha.png"},
                                     {"rgb16.png", "deep.png"},
                                     {"rgb16.png", "deep.ppm"}}) {
    const Image image = read_image(vector_file("images") / source);
    write_image(folder / name, image);
    EXPECT_TRUE(read_image(folder / name) == image) << name;
  }
  const Image image = read_image(vector_file("images/rgb8.png"));
  write_image(folder / "a.jpg", image);
  EXPECT_LT(relative_error(to_tensor(read_image(folder / "a.jpg")), to_tensor(image)), 0.05);
  EXPECT_TRUE(fails_with<UsageError>([&] { write_image(folder / "a.gif", image); }, {"a.gif", ".png"}));
}

TEST(Pictures, ValuesAreRoundedToTheNearestLevel) {
  const Image image = to_image(Tensor::from(std::vector{0.4F / 255, 0.6F / 255, 1.2F}, {1, 1, 3}));
  EXPECT_EQ(std::vector({image.level(0), image.level(1), image.level(2)}), std::vector({0, 1, 255}));
  EXPECT_THROW(to_image(full({1, 1, 3}, NAN)), NonFinite);
}

TEST(Safetensors, TypesViewsAndMetadataSurvive) {
  const TemporaryFolder folder;
  const Tensor x = Tensor::from(std::vector<float>{1, 2, 3, 4, 5, 6}, {2, 3});
  write_safetensors(folder / "a", {{{"turned", x.permute({1, 0})}, {"half", cast(x, DType::bfloat16)}}, {{"k", "v"}}});
  const TensorFile file = read_safetensors(folder / "a");
  EXPECT_EQ(file.tensors.at("turned").to_vector(), (std::vector<float>{1, 4, 2, 5, 3, 6}));
  EXPECT_EQ(file.tensors.at("half").dtype(), DType::bfloat16);
  EXPECT_EQ(file.tensors.at("half").to_vector(), x.to_vector());
  EXPECT_EQ(file.metadata.at("k"), "v");
}

TEST(Safetensors, ACutAnywhereIsRefused) {
  const TemporaryFolder folder;
  write_safetensors(folder / "whole", {{{"x", zeros({2, 3})}}});
  const std::string bytes = read_file(folder / "whole");
  for (size_t length = 0; length < bytes.size(); ++length) {
    OutputFile(folder / "cut").write(bytes.substr(0, length));
    EXPECT_TRUE(fails_with([&] { read_safetensors(folder / "cut"); }, {"cut"})) << length;
  }
}

TEST(Files, FoldersAreListedInNaturalOrderWithoutHiddenFiles) {
  const TemporaryFolder folder;
  for (const char* name : {"f10", "F2", "f1", ".hidden"}) write_file(folder / name, {});
  EXPECT_EQ(list_folder(folder.path()).files, (std::vector{folder / "f1", folder / "F2", folder / "f10"}));
}

TEST(Files, NumbersInNamesAreOrderedByTheirValue) {
  for (const char* line :
       {"1700000000.9 1700000000.95 1700000001.0 1700000001.05 1700000001.1", "t0.25 t0.5 t0.75 t1 t1.5", "0.25 0.5",
        "shot_-010 shot_-002 shot_0000 shot_0001", "s_-10 s_-2", "s-2 s-1 s0 s1", "s--2 s--1 s-0 s-1",
        "t_-1.5 t_-1.25 t_-0.5 t_0.0 t_0.25", "frame-1 frame-2 frame-10", "-000 -001 -002",
        "shot.1.9 shot.1.10 shot.2.1", "v1.3 v1.6 v1.9 v1.12", "shot.1.9 shot.1.11", "clip.0009 clip.0010",
        "2020-01-31 2020-02-01 2020-02-10", "2020.1.9 2020.1.10 2020.2.1",
        "12.30.05.25 12.30.05.5 12.30.05.75 12.30.06.0", "a2_-1 a2_0 a10_-1 b"}) {
    std::vector<std::string> wanted = split(line, ' ');
    for (std::string& name : wanted) name += ".png";
    std::vector<std::string> names(wanted.rbegin(), wanted.rend());
    sort_naturally(names);
    EXPECT_EQ(names, wanted);
  }
}

}  // namespace
}  // namespace kinet::testing
