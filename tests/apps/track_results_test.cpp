// `evaluate --results`, on sets without pictures. tests/trackeval_test.py holds the benchmarks' rules to TrackEval.
#include <kinet/data/formats/tracks.h>
#include <kinet/tests/apps/video_commands.h>

#include <nlohmann/json.hpp>

namespace kinet::testing {
namespace {

class ResultFiles : public VideoCommands {
 protected:
  void write(const Path& name, const std::string& content) const {
    make_folder((folder / name).parent_path());
    write_file(folder / name, {content});
  }
  Outcome evaluate(const Words& flags = {}) const {
    return run(in_folder(command("evaluate") + Words{"--results=results", "--data=set"} + flags));
  }
  Outcome evaluate(const std::string& name, const std::string& rows, const Words& flags = {"--json"}) const {
    std::filesystem::remove_all(folder / "results");
    write("results" / Path(name), rows);
    return evaluate(flags);
  }
  nlohmann::json scores(const std::string& name, const std::string& rows) const {
    const Outcome outcome = evaluate(name, rows);
    EXPECT_TRUE(outcome.succeeded());
    return nlohmann::json::parse(outcome.out);
  }

  // A car in frames 1 and 2, and a school bus in frame 2.
  void write_car_and_bus() const {
    write("set/clip/gt/labels.txt", "car\nschool bus\n");
    write("set/clip/gt/gt.txt", "1,1,0,0,30,30,1,1,1\n2,1,0,0,30,30,1,1,1\n2,2,50,0,30,30,1,2,1\n");
  }
};

TEST_F(ResultFiles, EveryFormOfTheSameResultsHasTheSameScores) {
  write_car_and_bus();
  const Tracks tracks{{}, {{1, 1, 1, {0, 0, 30, 30}}, {2, 2, 1, {50, 0, 80, 30}}}};
  for (const auto& [name, rows] : std::vector<std::pair<std::string, std::string>>{
           {"clip.txt", encode_tracks(tracks, TrackFormat::kitti, {"Car", "school bus"})},
           {"clip.txt", encode_tracks(tracks, TrackFormat::kitti)},
           {"clip.json", encode_tracks(tracks, TrackFormat::json)},
           {"data/clip.txt", "2,1,0,0,30,30,0.9,1,-1,-1\n2,2,50,0,30,30,0.9,2,-1,-1\n"},
           {"CLIP.CSV",
            "x_min,y_min,x_max,y_max,class_id,confidence,tracker_id,frame_index\n0,0,30,30,0,0.9,1,2\n"
            "50,0,80,30,1,0.9,2,2\n9,9,20,20,0,0.2,,2\n"},
           {"clip.tsv",
            "id\tframe\ttrack_id\tx\ty\tw\th\tclass_id\tclass_name\n7\t2\t1\t0\t0\t30\t30\t2\tcar\n"
            "7\t2\t2\t50\t0\t30\t30\t5\tSchool\u00A0Bus\n7\t2\t3\t0\t50\t9\t9\t16\tdog\n"}}) {
    const nlohmann::json all = scores(name, rows);
    EXPECT_DOUBLE_EQ(all["mota"], 2.0 / 3) << rows;
    EXPECT_DOUBLE_EQ(all["idf1"], 0.8) << rows;
    EXPECT_EQ(all["classes"]["car"]["recall"], 0.5) << rows;
    EXPECT_EQ(all["classes"]["school bus"]["recall"], 1) << rows;
  }
}

TEST_F(ResultFiles, ClassesMustAgreeOrBeLeftUnsaid) {
  write_car_and_bus();
  EXPECT_EQ(scores("clip.txt", "2,1,0,0,30,30,1,2\n2,2,50,0,30,30,1,1\n")["recall"], 0);
  EXPECT_TRUE(evaluate("clip.txt", "2,1,0,0,30,30,1,2\n2,2,50,0,30,30,1,5\n").failed(1, {"2 to 5", "school bus"}));
  EXPECT_TRUE(
      mentions(evaluate("clip.txt", "2,1,0,0,30,30,1,dog\n", {"--quiet"}).out, {"recall 0.0", "lack them: dog"}));
  EXPECT_EQ(scores("clip.txt", "1,1,0,0,30,30,1,car\n2,1,0,0,30,30,1,car_\n")["classes"]["car"]["recall"], 1);
  EXPECT_TRUE(evaluate("clip.txt", "2,1,0,0,30,30,1,(1)\n").failed(1, {"line 1", "not a number"}));
  const Outcome unsaid = evaluate("clip.txt", "2,1,0,0,30,30,1,-1,-1,-1\n2,2,50,0,30,30,1,-1,-1,-1\n", {});
  EXPECT_TRUE(mentions(unsaid.out + unsaid.err, {"recall 0.6667", "by the plain rules", "say no classes"}));
}

TEST_F(ResultFiles, AVideoGoesOnAfterItsLastLabelUnlessItsLengthIsStated) {
  write("set/clip/gt/gt.txt", "1,1,0,0,30,30\n");
  EXPECT_EQ(scores("clip.txt", "1,1,0,0,30,30\n9,1,0,0,30,30\n")["precision"], 0.5);
  write("set/clip/seqinfo.ini", "[Sequence]\nseqLength=4\n");
  EXPECT_TRUE(evaluate().failed(1, {"clip.txt", "frame 9", "has 4"}));
  EXPECT_TRUE(evaluate("other.txt", "").failed(1, {"no clip.txt"}));
}

TEST_F(ResultFiles, AHalfIsNumberedFromOneOrAsTheWhole) {
  write("set/clip/gt/gt.txt", "1,1,0,0,9,9\n5,1,0,0,30,30\n6,1,40,0,30,30\n");
  const auto on_half = [&](const std::string& rows) {
    write("results/clip.txt", rows);
    return run(in_folder(command("evaluate") + Words{"--results=results", "--data=mot-val_half", "--root=mot=set"}));
  };
  EXPECT_TRUE(mentions(on_half("1,1,0,0,30,30\n2,1,40,0,30,30\n").out, {"MOTA 1.0"}));
  EXPECT_TRUE(mentions(on_half("5,1,0,0,30,30\n6,1,40,0,30,30\n").out, {"MOTA 1.0"}));
  EXPECT_TRUE(on_half("1,1,0,0,9,9\n6,1,40,0,30,30\n").failed(1, {"frame 6", "has 2"}));
}

TEST_F(ResultFiles, ScoresOfIdentitiesNeedThemOnBothSides) {
  const std::string with_ids = "1,1,0,0,30,30\n2,1,0,0,30,30\n";
  const std::string without = "1,-1,0,0,30,30\n2,-1,0,0,30,30\n";
  for (const auto& [labels, results] : {std::pair{with_ids, without}, {without, with_ids}}) {
    write("set/clip/gt/gt.txt", labels);
    const nlohmann::json all = scores("clip.txt", results);
    EXPECT_EQ(all["mota"], 1);
    for (const char* metric : {"idf1", "hota", "assa", "switches"}) EXPECT_TRUE(all[metric].is_null()) << metric;
    const Outcome outcome = evaluate(Words{"--csv=each.csv"});
    EXPECT_EQ(outcome.out.find("IDF1 "), std::string::npos);
    EXPECT_TRUE(mentions(outcome.out, {"no identities", "left out"}));
    EXPECT_TRUE(mentions(read_file(folder / "each.csv"), {"\"clip\",1,,1,1,,,1,\n"}));
  }
}

TEST_F(ResultFiles, StillsOfOneFolderMayHaveOneTable) {
  write("set/labels.json", R"({"categories": [{"id": 1}], "images": [{"id": 1, "file_name": "yard/10.jpg"},
      {"id": 2, "file_name": "yard/9.jpg"}], "annotations": [{"image_id": 1, "category_id": 1, "bbox": [0, 0, 30, 30]}]})");
  EXPECT_EQ(scores("yard.txt", "2,1,0,0,30,30\n")["mota"], 1);
}

TEST_F(ResultFiles, TheLayoutChoosesTheRulesForDistractorsAndRegions) {
  const std::string found = "1,1,0,0,30,30\n1,2,50,0,30,30\n";
  for (const auto& [name, rules, mota] : {std::tuple{"MOT17-02", "MOT17", 0}, {"MOT20-02", "MOT20", 1}}) {
    std::filesystem::remove_all(folder / "set");
    write(Path("set") / name / "gt/gt.txt", "1,1,0,0,30,30,1,1,1\n1,2,50,0,30,30,0,6,1\n");
    EXPECT_EQ(scores(text(name, ".txt"), found)["mota"], mota);
    EXPECT_TRUE(mentions(evaluate().out, {text("by the ", rules, " rules")}));
  }
  std::filesystem::remove_all(folder / "set");
  write("set/annotations/drone.txt", "1,1,0,0,30,30,1,4,0,0\n1,0,40,0,60,60,0,0,0,0\n");
  EXPECT_EQ(scores("drone.txt", found)["mota"], 1);
  write("set/label_02/0000.txt", "0 1 Car 0 0 0 0 0 30 30\n0 2 Van 0 0 0 50 0 80 30\n0 3 Car 1 0 0 0 50 30 80\n");
  EXPECT_EQ(scores("0000.txt", found + "1,3,99,0,30,25\n")["mota"], 1);
}

}  // namespace
}  // namespace kinet::testing
