#include <kinet/data/files/job_folder.h>
#include <kinet/data/formats/video/video.h>
#include <kinet/tests/support/support.h>

#include <cstring>

namespace kinet::testing {
namespace {

const VideoFormat tiny{.size = {3, 2}, .rate = {10, 1}};

Tensor frame_of(const VideoFormat& format, int level) {
  Tensor planes = Tensor::empty({format.frame_bytes()}, {}, DType::uint8);
  std::memset(planes.write_bytes(), level, format.frame_bytes());
  return planes;
}

std::vector<int> levels_in(VideoReader& video) {
  std::vector<int> levels;
  while (const std::optional<VideoFrame> frame = video.read())
    levels.push_back(*static_cast<const uint8_t*>(frame->planes.read_bytes()));
  return levels;
}

TEST(Video, RatesAreFractions) {
  EXPECT_EQ(parse_ratio("59.94"), (Ratio{60000, 1001}));
  EXPECT_EQ(parse_ratio("12.5"), (Ratio{25, 2}));
  EXPECT_EQ(parse_ratio("50:2"), (Ratio{25, 1}));
  for (const char* word : {"0", "-1", "1/0", "x", "", "1e9"}) EXPECT_FALSE(parse_ratio(word)) << word;
}

TEST(Video, Y4mRepeatsAndDropsFramesToKeepTheirTimes) {
  const TemporaryFolder folder;
  std::string notices;
  const auto writer =
      create_video("a.y4m", folder / "a.y4m", tiny, {.notice = [&](const std::string& line) { notices += line; }});
  int level = 0;
  for (const Moment moment : {Moment{0, 0.1}, {0.1, 0.3}, {0.4, 0.02}, {0.42, 0.08}})
    writer->write(frame_of(tiny, ++level), moment);
  writer->finish();
  EXPECT_EQ(levels_in(*open_video(folder / "a.y4m")), (std::vector{1, 2, 2, 2, 4}));
  EXPECT_TRUE(mentions(notices, {"a.y4m", "only an even rate"}));
}

TEST(Video, ATruncatedY4mGivesItsWholeFramesAndCanBeContinued) {
  const TemporaryFolder folder;
  const Path file = folder / "a.y4m";
  const auto write = [&](int first_level) {
    const auto writer = create_video(file, file, tiny, {.job = folder.path()});
    for (int i = 0; i < 4; ++i) {
      if (!writer->skip({i * 0.1, 0.1})) writer->write(frame_of(tiny, first_level + i), {i * 0.1, 0.1});
    }
    writer->finish();
  };
  write(1);
  std::filesystem::resize_file(file, std::filesystem::file_size(file) - 20);
  const auto video = open_video(file);
  EXPECT_EQ(levels_in(*video), (std::vector{1, 2}));
  EXPECT_EQ(video->damage(), "it is truncated in frame 3");
  write(11);
  EXPECT_EQ(levels_in(*open_video(file)), (std::vector{1, 2, 13, 14}));
}

TEST(Video, WithoutFfmpegOtherContainersNameTheCure) {
  const TemporaryFolder folder;
  write_file(folder / "a.mp4", {"not Y4M"});
  EXPECT_TRUE(fails_with([&] { open_video(folder / "a.mp4"); }, {"a.mp4", "FFmpeg"}));
  EXPECT_TRUE(fails_with([&] { create_video("b.mp4", folder / "b", tiny); }, {"b.mp4", "FFmpeg"}));
}

TEST(Video, AJobGoesOnOnlyAsItselfAndLeavesOtherFoldersAlone) {
  const TemporaryFolder folder;
  const Path output = folder / "a.mp4";
  const Path job = JobFolder(output, {"kinet 9", "--factor 3"}).path();
  EXPECT_TRUE(fails_with([&] { JobFolder(output, {"kinet 10", "--factor 3"}); }, {"another one", "it had kinet 9"}));
  EXPECT_FALSE(JobFolder(output, {"kinet 9", "--factor 2"}).has_work());
  write_file(job / "work", {"one two"});
  ProgressLog log(job);
  log.commit(job / "work", {1, 0, 4});
  log.commit(job / "work", {2, 4, 7});
  EXPECT_TRUE(fails_with([&] { JobFolder(output, {"kinet 9", "--factor 3"}); }, {"another one", "it had --factor 2"}));
  EXPECT_TRUE(JobFolder(output, {"kinet 9", "--factor 2"}).has_work());
  EXPECT_EQ(ProgressLog(job).recover_all(job / "work").results, 2);
  write_file(job / "work", {"one tw0"});
  EXPECT_EQ(ProgressLog(job).recover_all(job / "work").results, 1);

  make_folder(folder / "b.mp4.partial");
  write_file(folder / "b.mp4.partial/mine", {});
  EXPECT_TRUE(fails_with([&] { JobFolder(folder / "b.mp4", {"kinet 9"}); }, {"in the way"}));
  EXPECT_TRUE(is_file(folder / "b.mp4.partial/mine"));
}

}  // namespace
}  // namespace kinet::testing
