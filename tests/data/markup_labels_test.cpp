// YOLO's, Pascal VOC's and CVAT's labels, in the folders that tools export. The pictures are 40x20.
#include <kinet/data/sets/objects/labels.h>
#include <kinet/tests/data/label_files.h>

namespace kinet::testing {
namespace {

class CpuMarkupLabels : public LabelFiles {
 protected:
  void SetUp() override {
    use_markup_formats();
    if (markup_formats().empty()) GTEST_SKIP() << "This program has no pugixml or yaml-cpp.";
  }

  Names yolo(const std::string& rows) const {
    write("labels/a.txt", rows);
    return boxes_of(open());
  }

  static std::string voc(const std::string& objects, const std::string& picture = "old.jpg") {
    return text("<annotation><filename>", picture, "</filename>\n<size><width>40</width><height>20</height></size>\n",
                objects, "</annotation>");
  }
  static std::string voc_object(const std::string& name, const std::string& more = "") {
    return text("<object><name>", name, "</name>", more,
                "<bndbox><xmin>1</xmin><ymin>2</ymin><xmax> 3.5 </xmax><ymax>4</ymax></bndbox></object>");
  }

  bool validates_on(const Path& set, const std::string& picture) const {
    const std::optional<DataSource> part = held_out_objects({"set", folder / set});
    return part && Path(open_objects(*part, Split::test, {}).videos.at(0).frames.at(0).file).filename() == picture;
  }
};

TEST_F(CpuMarkupLabels, YoloInEachToolsFolders) {
  struct Export {
    Path pictures, labels;
    std::map<Path, std::string> files;
  };
  const std::vector<Export> exports{
      {"images/train",
       "labels/train",
       {{"pets.yaml", "path: ../datasets/pets\ntrain: images/train\nval: images/train\nnames:\n  0: dog\n  1: cat\n"}}},
      {"train/images",
       "train/labels",
       {{"data.yaml", "train: ../train/images\nval: ../valid/images\nnc: 2\nnames: ['dog', 'cat']\n"}}},
      {"images/x",
       "labels/x",
       {{"data.yml", "path: C:\\work\\pets\ntrain: [images\\x]\nval: valid/images\nnames: [dog, cat]\n"}}},
      {"images/Train",
       "labels/Train",
       {{"data.yaml", "Train: Train.txt\nnames: [dog, cat]\n"}, {"Train.txt", "data/images/Train/a.png\n"}}},
      {"obj_train_data",
       "obj_train_data",
       {{"obj.data", "classes = 2\ntrain = data/list.txt\nvalid = data/test.txt\nnames = data/obj.names\n"},
        {"obj.names", "dog\r\ncat\r\n"},
        {"list.txt", "data/obj_train_data/a.PNG\r\n"}}},
      {"train", "train", {{"train/_darknet.labels", "dog\ncat"}}},
      {"images", "labels", {{"classes.txt", "dog\ncat\n"}, {"notes.json", R"({"categories": []})"}}},
      {"images/train/clip", "labels/train/clip", {{"labels/classes.txt", "dog\ncat\n"}}},
      {"", "", {{"classes.txt", "dog\ncat\n"}}}};
  for (int i = 0; const auto& [place, labels, files] : exports) {
    const Path set = text(i++);
    pictures(set / place, {"a.png"});
    write(set / labels / "a.txt", "1 0.5 0.5 0.25 0.5\n");
    for (const auto& [name, content] : files) write(set / name, content);
    EXPECT_EQ(boxes_of(open(set)), Names{"a cat 15 5 25 15"}) << set;
    EXPECT_EQ(open(set, Split::test).classes, (Names{"dog", "cat"})) << set;
    EXPECT_FALSE(held_out_objects({"set", folder / set})) << set;
  }
  pictures("1/valid/images", {"b.png"});
  EXPECT_TRUE(validates_on("1", "b.png"));
  EXPECT_TRUE(validates_on("1/data.yaml", "b.png"));
}

TEST_F(CpuMarkupLabels, YolosRowsOfEveryTask) {
  pictures("images", {"a.png", "b.png"});
  for (const char* rows :
       {"3 0.5 0.5 0.25 0.5", "\uFEFF3.0\t0,5\t0,5\t0,25\t0,5\r\n\r\n", "class,x,y,w,h\n3,0.5,0.5,0.25,0.5\n",
        "3 0.5 0.5 0.25 0.5 0.91", "3 0.375 0.25 0.625 0.5 0.5 0.75"})
    EXPECT_EQ(yolo(rows), Names{"a class 3 15 5 25 15"}) << rows;
  write("labels/lost.txt", "");
  EXPECT_TRUE(
      mentions(check_objects(open(), false), {"2 frames of 2 videos", "1 pictures have no label file", "lost.txt"}));
  write("labels/b.txt", "3 0.5 0.5 0.25 0.5 7");
  yolo("3 0.5 0.5 0.25 0.5 7");
  ASSERT_EQ(open().videos.size(), 1);
  EXPECT_EQ(open().videos[0].frames.at(1).annotations.at(0).track, 7);
  write("data.yaml", "names: {3: hand}\nkpt_shape: [2, 3]");
  EXPECT_EQ(yolo("3 0.5 0.5 0.25 0.5 0.1 0.1 2 0 0 0").at(0), "a hand 15 5 25 15");
}

TEST_F(CpuMarkupLabels, WhatIsWrongWithYolosFilesIsNamed) {
  pictures("images", {"a.png"});
  write("classes.txt", "dog\n");
  for (const auto& [rows, cause] : std::vector<std::pair<std::string, Names>>{
           {"0 20 10 10 10", {"a.txt, line 1", "pixels"}},
           {"0 0.5 0.5 0.2 0.2\n1 0.5 0.5 0.2 0.2", {"line 2", "classes.txt names 1"}},
           {"0 0.5 0.5 0.2", {"only 4 fields"}},
           {"0,0,5,0,5,0,1,0,1", {"line 1"}},
           {"class xmin ymin xmax ymax\n0 0.1 0.1 0.2 0.2", {"header"}}})
    EXPECT_TRUE(fails_with([this, &given = rows] { yolo(given); }, cause)) << rows;
  write("data.yaml", "train: images\nnames: [dog\n");
  EXPECT_TRUE(fails_with([&] { open(); }, {"data.yaml, line"}));
  write("data.yaml", "train: elsewhere\nnames: [dog]\n");
  EXPECT_TRUE(fails_with([&] { open(); }, {"elsewhere"}));
}

TEST_F(CpuMarkupLabels, VocWithItsListsAndItsDifficultObjects) {
  const Path year = "VOCdevkit/VOC2012";
  pictures(year / "JPEGImages", {"a.PNG", "b.jpg"});
  const std::string hand = "<part><name>hand</name><bndbox><xmin>0</xmin></bndbox></part>";
  write(year / "Annotations/a.xml",
        voc(voc_object("R&amp;D", hand) + voc_object("Cat", "<difficult>1</difficult>") + voc_object("cat")));
  write(year / "Annotations/renamed.XML", voc(voc_object("cat"), "C:\\b.jpg"));
  EXPECT_EQ(boxes_of(open()), (Names{"a R&D 1 2 3.5 4", "a Cat 1 2 3.5 4", "a Cat 1 2 3.5 4", "b Cat 1 2 3.5 4"}));
  EXPECT_TRUE(mentions(check_objects(open(), false), {"Cat 2, R&D 1", "1 that are crowds, difficult"}));
  write(year / "ImageSets/Main/train.txt", "a\r\n");
  write(year / "ImageSets/Main/val.txt", "renamed\r\n");
  EXPECT_EQ(open().videos.size(), 1);
  EXPECT_TRUE(validates_on("", "b.jpg"));
}

TEST_F(CpuMarkupLabels, VocBesideItsPicturesAndWhatIsWrongWithIt) {
  for (const std::string part : {"train", "valid"}) {
    pictures(part, {part + ".png"});
    write(Path(part) / (part + ".xml"), voc(voc_object("cat")));
  }
  EXPECT_EQ(boxes_of(open()), Names{"train cat 1 2 3.5 4"});
  EXPECT_TRUE(validates_on("", "valid.png"));
  for (const auto& [content, cause] : std::vector<std::pair<std::string, Names>>{
           {voc(voc_object("")), {"train.xml, line 3", "has no name"}},
           {voc("<object><name>a</name><bndbox><xmin>x</xmin></bndbox></object>"), {"xmin", "not a number"}},
           {voc(voc_object("cat")).substr(0, 120), {"train.xml", "not valid XML"}},
           {voc("") + voc(""), {"second"}}}) {
    write("train/train.xml", content);
    EXPECT_TRUE(fails_with([&] { open(); }, cause)) << content;
  }
}

TEST_F(CpuMarkupLabels, CvatsImagesHaveTheBoxAroundEachShape) {
  pictures("images/Train", {"a.png"});
  write("annotations.xml", R"(<annotations><meta><project><labels><label><name>dog</name></label><label><name>cat</name>
      </label></labels></project></meta><image name="a.jpg" subset="Train" width="40" height="20"><tag label="day"/>
      <box label="cat" xtl="2" ytl="4" xbr="10" ybr="8" rotation="90"/><polygon label="dog" points="1,5;3,2;4,4"/>
      <polyline label="dog" points="1,1;2,2"/></image></annotations>)");
  EXPECT_EQ(boxes_of(open()), (Names{"a cat 4 2 8 10", "a dog 1 2 4 5"}));
  EXPECT_TRUE(mentions(check_objects(open("annotations.xml"), false), {"dog 1, cat 1", "1 that are lines"}));
}

TEST_F(CpuMarkupLabels, CvatsTracksMoveBetweenKeyFramesAndEndOutside) {
  write("annotations.xml", R"(<annotations><meta><task><name>yard</name><size>4</size><start_frame>10</start_frame>
      <frame_filter>step=2</frame_filter></task></meta><track id="5" label="cat"><box frame="10" xtl="0" ytl="0" xbr="4" ybr="4"/>
      <box frame="14" xtl="8" ytl="0" xbr="12" ybr="4" outside="0"/><box frame="16" xtl="8" ytl="0" xbr="12" ybr="4" outside="1"/>
      </track></annotations>)");
  pictures("images", {"1.jpg", "2.jpg", "3.jpg", "4.jpg"});
  EXPECT_EQ(boxes_of(open()), (Names{"1 cat 0 0 4 4", "2 cat 4 0 8 4", "3 cat 8 0 12 4"}));
  EXPECT_EQ(open().videos.at(0).name, "yard");
  pictures("images", {"frame_000010.PNG", "frame_000012.PNG", "frame_000014.PNG"});
  EXPECT_EQ(boxes_of(open()).at(1), "frame_000012 cat 4 0 8 4");
  EXPECT_TRUE(fails_with([&] { check_objects(open(), false); }, {"lacks", "frame_000016"}));
}

TEST_F(CpuMarkupLabels, JsonComesFirstWhereASetHasBoth) {
  pictures("images", {"a.png"});
  write("labels.json", R"({"categories": [{"id": 1, "name": "cat"}], "images": [{"id": 0, "file_name": "a.png"}]})");
  EXPECT_EQ(yolo("0 0.5 0.5 0.2 0.2"), Names());
}

}  // namespace
}  // namespace kinet::testing
