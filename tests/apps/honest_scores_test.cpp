// What is scored, what is kept out of training, and which weights count as the best.
#include <kinet/inference/weights/bundled.h>
#include <kinet/tests/apps/video_commands.h>
#include <kinet/tests/support/data_sets.h>
#include <kinet/train/run/checkpoint.h>

namespace kinet::testing {
namespace {

namespace fs = std::filesystem;

class HonestScores : public VideoCommands {
 protected:
  Outcome with(const std::string& name, const Words& flags) const { return run(in_folder(command(name) + flags)); }
  std::string tune(const Words& flags) const {
    const Outcome outcome =
        with("train",
             Words{"--weights", bundled_weights(), "--out=run", "--crop=32x32", "--steps=1", "--batch-size=1"} + flags);
    EXPECT_TRUE(outcome.succeeded());
    return outcome.err;
  }
  void write_clips(const std::string& names) const {
    for (const char name : names) write_video(folder / "all" / std::string(1, name), 6, {32, 32}, name);
  }
};
using FootageScores = HonestScores;

TEST_F(HonestScores, ACopyOfAValidationFrameIsNotTrainedOn) {
  write_clips("abc");
  fs::copy(folder / "all/b", folder / "copy");
  EXPECT_TRUE(mentions(tune({"--data=all", "--val=copy"}),
                       {"4 of the 12 samples of all", "Training on all: 8 triplets", "over 4 samples"}));
  fs::remove_all(folder / "run");
  EXPECT_TRUE(mentions(tune({"--data=all", "--val=copy", "--train-on-val"}), {"all: 12 triplets", "flatter"}));
}

TEST_F(HonestScores, APublishedSetLosesItsValidationSplit) {
  write_sintel(folder / "sintel", {32, 32});
  const Outcome outcome = with("train", {"--model=neuflow", "--data=sintel", "--val=sintel-val", "--root=sintel=sintel",
                                         "--steps=0", "--crop=32x32"});
  EXPECT_TRUE(mentions(outcome.err, {"Training on sintel: 4 pairs", "Validating on sintel-val: 4 pairs"}));
}

TEST_F(HonestScores, TheHeldOutSamplesStayWhenClipsAreAdded) {
  write_clips("mnopq");
  tune({"--data=all", "--hold-out=0.2", "--lr=0"});
  const RunState before = read_checkpoint(folder / "run").state;
  write_clips("abc");
  EXPECT_TRUE(mentions(with("train", {"--resume=run", "--steps=2"}).err, {"all: 28 triplets", "before and is"}));
  EXPECT_EQ(read_checkpoint(folder / "run").state.last_score, before.first_score);
}

TEST_F(HonestScores, TheBestWeightsOutliveAMoveAndAChangeOfTheValidationData) {
  write_clips("abc");
  tune({"--data=all/a", "--val=v", "--root=v=all/b", "--lr=0"});
  const std::string best = read_file(folder / "run/best.safetensors");
  fs::rename(folder / "all/b", folder / "moved");
  EXPECT_TRUE(
      mentions(with("train", {"--resume=run", "--root=v=moved", "--steps=3", "--lr=0.05"}).err, {"before and is"}));
  EXPECT_TRUE(
      mentions(with("train", {"--resume=run", "--root=v=all/c", "--steps=4"}).err, {"best.safetensors, v: psnr"}));
  EXPECT_TRUE(read_file(folder / "run/best.safetensors") == best);
}

TEST_F(HonestScores, RepeatedFramesAreNoSamplesAndNoSetIsDropped) {
  write_clips("ab");
  const std::string plain = with("evaluate", {"--data=all/a", "--json"}).out;
  fs::copy(folder / "all/a/6.png", folder / "all/a/7.png");
  write_image(folder / "all/a/8.bmp", read_image(folder / "all/a/6.png"));
  write_image(folder / "all/a/9.ppm", read_image(folder / "all/a/6.png"));
  EXPECT_EQ(with("evaluate", {"--data=all/a", "--json"}).out, plain);
  EXPECT_TRUE(mentions(with("evaluate", {"--data=all/a", "--data=all/b", "--json"}).out, {"\"samples\":8"}));
}

TEST_F(FootageScores, ABlackEndingAndThumbnailsAreNoData) {
  make_folder(folder / "set");
  write_video(folder / "frames", 8, {32, 32});
  ffmpeg("-i frames/%d.png -vf tpad=stop=10:color=black -c:v ffv1 set/clip.mkv");
  write_video(folder / "set/thumbnails", 3, {8, 8});
  EXPECT_TRUE(mentions(with("evaluate", {"--data=set"}).err, {"set: 6 triplets", "without the 3 pictures"}));
}

TEST_F(HonestScores, NoBoxIsCutOffAndNoIdCountsTwice) {
  write_video(folder / "set/clip/img1", 2, {64, 64});
  make_folder(folder / "set/clip/gt");
  make_folder(folder / "results");
  std::string rows;
  for (int id = 0; id < 300; ++id) rows += text("1,", id + 1, ",", id % 20 * 3, ",", id / 20 * 4, ",3,4,1,1,1\n");
  write_file(folder / "set/clip/gt/gt.txt", {rows});
  ASSERT_TRUE(with("train", {"--model=dla", "--data=set", "--crop=32x32", "--batch-size=2", "--steps=1", "--out=run"})
                  .succeeded());
  EXPECT_EQ(read_checkpoint(folder / "run").settings.model_settings.at("max-objects"), "300");
  write_file(folder / "results/clip.txt", {rows, rows});
  EXPECT_TRUE(with("evaluate", {"--results=results", "--data=set"}).failed(1, {"clip.txt", "id 1 twice"}));
  write_file(folder / "set/clip/gt/gt.txt", {});
  EXPECT_TRUE(with("evaluate", {"--results=results", "--data=set"}).failed(1, {"no boxes to score"}));
}

}  // namespace
}  // namespace kinet::testing
