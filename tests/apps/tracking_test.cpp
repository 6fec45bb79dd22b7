#include <kinet/data/formats/tensors/safetensors.h>
#include <kinet/inference/tracker.h>
#include <kinet/inference/weights/weights.h>
#include <kinet/tests/apps/process.h>
#include <kinet/tests/support/data_sets.h>

#include <nlohmann/json.hpp>

namespace kinet::testing {
namespace {

class TrackingCommands : public ::testing::Test {
 protected:
  TrackingCommands() { write_video(folder / "frames", 3, {64, 60}); }

  // Fresh weights give every place a score of about 0.01.
  Outcome infer(const Words& rest) const {
    return run(command("infer") + Words{"--weights", weights, "--input-size=64x32", "--threshold=0.005"} + rest);
  }

  const TemporaryFolder folder;
  const Path weights = write_fresh_weights(folder, "dla", {{"class-names", "A,B,C"}});
  const Path frames = folder / "frames";
};

TEST_F(TrackingCommands, InferWritesWhatTheTrackerGives) {
  Tracker tracker(weights, {.settings = {{"input-size", "64x32"}, {"threshold", "0.005"}}});
  Tracks tracks;
  for (const Path& frame : list_folder(frames).files) tracks.push_back(tracker.next(read_image(frame)));
  ASSERT_FALSE(tracks[0].empty());
  EXPECT_TRUE(mentions(infer({frames, "-o", folder / "a.txt"}).err, {"47% of a 64x60 frame is cut off"}));
  EXPECT_EQ(read_file(folder / "a.txt"), encode_tracks(tracks, TrackFormat::mot));
  ASSERT_TRUE(infer({frames, "-o", folder / "a.txt", "--format=kitti"}).succeeded());
  EXPECT_EQ(read_file(folder / "a.txt"), encode_tracks(tracks, TrackFormat::kitti, {"A", "B", "C"}));
  ASSERT_TRUE(infer({frames, "-o", folder / "drawn"}).succeeded());
  EXPECT_TRUE(read_image(folder / "drawn/3.png") == draw_tracks(read_image(frames / "3.png"), tracks[2]));
  ASSERT_TRUE(infer({frames / "1.png", frames / "2.png", "-o", folder / "a.json"}).succeeded());
  const auto json = nlohmann::json::parse(read_file(folder / "a.json"));
  ASSERT_EQ(json.size(), 2);
  EXPECT_EQ(json[0][0], (nlohmann::json{{"tracking_id", 1},
                                        {"class", tracks[0][0].category},
                                        {"score", json[0][0]["score"]},
                                        {"bbox", json[0][0]["bbox"]}}));
  EXPECT_FLOAT_EQ(json[1][0]["bbox"][2], tracks[1][0].box.right);
}

TEST_F(TrackingCommands, InferRefusesWhatDoesNotApply) {
  for (const char* flag : {"--input-size=50x50", "--threshold=2", "--factor=2", "--time=0.5", "--format=flo"}) {
    EXPECT_TRUE(infer({frames, "-o", folder / "a.json", flag}).failed(2, {})) << flag;
  }
  EXPECT_TRUE(infer({frames, "-o", folder / "a.flo"}).failed(2, {".json"}));
}

TEST_F(TrackingCommands, TrainAndEvaluateReadKitti) {
  write_kitti_tracking(folder / "kitti", 4, {64, 32});
  const Words data{"--data", folder / "kitti"};
  ASSERT_TRUE(run(command("train") + data +
                  Words{"--model=dla", "--crop=64x32", "--batch-size=2", "--steps=1", "--out", folder / "run"})
                  .succeeded());
  ASSERT_TRUE(run(command("train") + Words{"--resume", folder / "run", "--steps=2"}).succeeded());
  EXPECT_EQ(read_weights(folder / "run").settings.at("input-size"), "64x32");
  const auto scores =
      nlohmann::json::parse(run(command("evaluate") + data + Words{"--weights", folder / "run", "--json"}).out);
  EXPECT_EQ(scores.at("mota"), 0);
  EXPECT_EQ(scores.at("idf1"), 0);
  EXPECT_EQ(scores.at("rules"), "KITTI");
}

TEST_F(TrackingCommands, TheWeightsClassesAreFoundInTheLabelsByName) {
  // These weights find only their second class, in boxes of 16x16.
  NamedTensors state = read_weights(weights).state;
  state["hm.2.bias"] = Tensor::from(std::vector{-20.0F, -4.0F, -20.0F}, {3});
  state["wh.2.bias"] = Tensor::from(std::vector{4.0F, 4.0F}, {2});
  write_safetensors(weights, {state, {{"kinet.setting.class-names", "A,B,C"}}});
  make_folder(folder / "set/clip/gt");
  ASSERT_TRUE(infer({frames, "-o", folder / "set/clip/gt/gt.txt", "--format=kitti"}).succeeded());
  std::filesystem::rename(frames, folder / "set/clip/img1");
  write_file(folder / "set/clip/gt/labels.txt", {"c\nunseen\na\nb\n"});
  const Outcome outcome = run(command("evaluate") + Words{"--weights", weights, "--input-size=64x32",
                                                          "--threshold=0.005", "--data", folder / "set", "--json"});
  ASSERT_TRUE(outcome.succeeded());
  const auto classes = nlohmann::json::parse(outcome.out).at("classes");
  EXPECT_EQ(classes.size(), 1);
  EXPECT_EQ(classes.at("b").at("mota"), 1);
}

}  // namespace
}  // namespace kinet::testing
