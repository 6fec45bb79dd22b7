// Labels as tools and spreadsheets write them.
#include <kinet/data/formats/image_codec.h>
#include <kinet/data/sets/objects/results.h>
#include <kinet/data/sets/triplets/triplet_set.h>
#include <kinet/tests/data/label_files.h>

namespace kinet::testing {
namespace {

TEST_F(LabelFiles, EveryWayToSaveATableGivesTheCleanResult) {
  pictures("img1", {"1.png", "2.png"});
  for (const char* rows :
       {"1,1,2.5,3,10,8,1,1,1\n2,1,4,5,6,7,1,1,1\n", "1;1;2,5;3;10;8;1;1;1,0\r\n;;;;;;;;\r\n2;1;4;5;6;7;1;1;1\r\n",
        "sep=;\nClip 7, take 2\n\n1;1;2.5;3;10;8;;;\n2;1;4;5;6;7;;;", "1\t1\t2,5\t3\t10\t8\n\t\t\t\n2\t1\t4\t5\t6\t7\n",
        "1  1 2,5 3 10 8\n2 1 4 5 6 7\n", "1, 1, 2.5, 3, 10, 8, -1, -1, -1, -1\n2|1|4|5|6|7\n",
        "\"1\",\"1\",\"2,5\",\"3\",\"10\",\"8\",,\n,,,,,,\n2.0,1.0,4,5,6,7e0,0.5,,\n",
        "2024\nBild,Nummer,links,oben,Breite,Hoehe\n1,1,2.5,3,10,8\n2,1,4,5,6,7\n",
        "Frame,ID,bb_left,bb_top,bb_width,bb_height,conf,x,y,z\n1,1,2.5,3,10,8,1,-1,-1,-1\n2,1,4,5,6,7,1,7,7,7\n",
        ",Track ID,Frame,W,H,X,Y\n0,1,1,10,8,2.5,3\n1,1,2,6,7,4,5\n",
        "frame,id,x_center,y_center,w,h\n1,1,7.5,7,10,8\n2,1,7,8.5,6,7\n",
        "# id, frame, left (px), top (px), width (px), height (px)\n1,1,2.5,3,10,8\n1,2,4,5,6,7\n",
        "a,b,c,d,e,f,g,frame,id,x,y,w,h\nx,x,x,x,x,x,x,1,1,2.5,3,10,8\nx,x,x,x,x,x,x,2,1,4,5,6,7\n",
        "1,1,2.5,3,10,8,1,1,0.5,9,9,9\n2,1,4,5,6,7,1,1,1,9,9,9,checked\n",
        "1,1,2.5,3,10,8,1,4.5,-7.1,0\n2,1,4,5,6,7,1,4,-7,0\n", "1,1,2.5,3,10,8,1,0,0,0\n2,1,4,5,6,7,1,0,0,0\n",
        "\"1 1 2.5 3 10 8\"\n\"2 1 4 5 6 7\"\n", "frame,id,x1,y1,x2,y2\n1,1,2.5,3,12.5,11\n2,1,4,5,10,12\n"}) {
    EXPECT_EQ(mot(rows), (Names{"1 person 2.5 3 12.5 11", "2 person 4 5 10 12"})) << rows;
  }
}

TEST_F(LabelFiles, WhatIsAmbiguousInATableIsNamed) {
  pictures("img1", {"1.png", "2.png"});
  for (const auto& [rows, cause] : std::vector<std::pair<std::string, Names>>{
           {"1,1,,3,10,8,1,1,1\n", {"line 1", "field 3 is empty"}},
           {"\t1\t2\t3\t10\t8\t1\t1\n", {"line 1", "field 1 is empty"}},
           {"1,1,2,5,3,0,10,0,8,0,1,1,1\n", {"13 fields", "decimal commas"}},
           {"1,1,2,3,10,8\nTotal,1\n", {"line 2", "Total"}},
           {"1,1,2,3,10,8,1,1,1\n1,2,2,3,10,8,1,1,0,5\n", {"line 2", "decimal commas"}},
           {"1,1,n/a,3,10,8,1,-1,-1,-1\n", {"field 3", "n/a"}},
           {"1,1,0.1,0.2,0.3,0.4\n", {"shares of the picture"}},
           {"1,1,2,3,10,8,1,5,40,0\n1,2,2,3,10,8,1,6,41,0\n", {"field 8", "header"}},
           {"id,frame,w,h,a,b\n1,1,2,3,10,8\n", {"no column 'left'"}},
           {"<html>\n", {"row of numbers"}},
           {"9,1,2,3,10,8\n", {"no picture of frame 9"}}}) {
    EXPECT_TRUE(fails_with([this, &given = rows] { mot(given); }, cause)) << rows;
  }
}

TEST_F(LabelFiles, FramesMayStartAnywhere) {
  const auto first_box = [&](const Names& names, int from) {
    std::filesystem::remove_all(folder / "img1");
    pictures("img1", names);
    return mot(text(from, ",1,0,0,1,1\n", from + 1, ",1,0,0,1,1\n")).at(0);
  };
  EXPECT_EQ(first_box({"60.png", "61.png"}, 60), "60 person 0 0 1 1");
  EXPECT_EQ(first_box({"60.png", "61.png"}, 1), "60 person 0 0 1 1");
  EXPECT_EQ(first_box({"0.png", "1.png"}, 0), "0 person 0 0 1 1");
  EXPECT_EQ(first_box({"0.png", "1.png"}, 1), "0 person 0 0 1 1");
  EXPECT_TRUE(fails_with([&] { first_box({"0.png", "1.png", "2.png"}, 1); }, {"first or the second"}));
  EXPECT_EQ(first_box({"frame_000000.PNG", "frame_000001.PNG"}, 1), "frame_000000 person 0 0 1 1");
  EXPECT_EQ(first_box({"f60.png", "f61.png"}, 60), "f60 person 0 0 1 1");
  for (const char* results : {"61,1,0,0,1,1", "2,1,0,0,1,1"}) {
    write("results.txt", results);
    ObjectSet set = open();
    EXPECT_EQ(read_results(set, folder / "results.txt").videos.at(0).at(1).size(), 1) << results;
  }
}

TEST_F(LabelFiles, MotsClassesAreOnesOwnIfTheyAreListedAndWhatIsLeftOutIsCounted) {
  pictures("img1", {"1.png"});
  const std::string rows = "1,1,0,0,1,1,1,1,1\n1,2,0,0,2,2,1,3,1\n1,3,0,0,3,3,0,2,1\n";
  EXPECT_EQ(mot(rows).size(), 1);
  EXPECT_TRUE(mentions(check_objects(open(), false),
                       {"person 1", "1 that are not people", "labels.txt", "1 that have 0 in column 7"}));
  write("gt/labels.txt", "forklift\r\npallet\r\ntruck\r\n\r\n");
  EXPECT_EQ(mot(rows), (Names{"1 forklift 0 0 1 1", "1 truck 0 0 2 2"}));
  EXPECT_TRUE(mentions(check_objects(open(), false), {"forklift 1, pallet 0, truck 1"}));
  EXPECT_EQ(mot("1,1,0,0,1,1,1,Pallet,1"), Names{"1 pallet 0 0 1 1"});
  EXPECT_TRUE(fails_with([&] { mot("1,1,0,0,1,1,1,4,1"); }, {"line 1", "from 1 to 3"}));
  mot("");
  EXPECT_TRUE(fails_with([&] { require_boxes(open(), {"set", folder.path()}); }, {"no boxes"}));
}

TEST_F(LabelFiles, OnlyMot17sClassNumbersMakePeople) {
  pictures("img1", {"1.png"});
  EXPECT_EQ(mot("1,1,0,0,1,1,1,1,0,0\n1,2,0,0,2,2,1,4,1,2\n"), (Names{"1 pedestrian 0 0 1 1", "1 car 0 0 2 2"}));
  EXPECT_EQ(mot("1,1,0,0,1,1,1,0,1\n1,2,0,0,2,2,1,20,1\n"), (Names{"1 class 0 0 0 1 1", "1 class 20 0 0 2 2"}));
  EXPECT_EQ(mot("1,1,0,0,1,1,1,1,-1,-1\n1,2,0,0,2,2,1,3,-1,-1\n"), (Names{"1 class 1 0 0 1 1", "1 class 3 0 0 2 2"}));
  write("gt/labels.txt", "cat\ndog\n");
  EXPECT_EQ(mot("1,1,0,0,1,1,1,0,1\n1,2,0,0,2,2,1,1,1\n"), (Names{"1 cat 0 0 1 1", "1 dog 0 0 2 2"}));
}

TEST_F(LabelFiles, VisDroneAsItUnpacks) {
  for (const Path part : {"VisDrone2019-MOT-train", "VisDrone2019-MOT-val"}) {
    pictures(part / "sequences" / part, {"0000001.jpg"});
    write(part / "annotations" / (part.string() + ".txt"), "1,0,0,0,9,9,0,0,0,0\n1,3,1,2,3,4,1,9,0,1\n");
  }
  EXPECT_EQ(boxes_of(open()), (Names{"0000001 - 0 0 9 9", "0000001 bus 1 2 4 6"}));
  EXPECT_EQ(open().videos.at(0).name, "VisDrone2019-MOT-train");
  EXPECT_EQ(open("", Split::test).videos.at(0).name, "VisDrone2019-MOT-val");
  write("VisDrone2019-MOT-train/annotations/still.txt", "1,2,3,4,1,9,0,1\n");
  EXPECT_TRUE(fails_with([&] { open(); }, {"still.txt", "still pictures"}));
}

TEST_F(LabelFiles, SeqinfoNamesThePictures) {
  pictures("clip/colour", {"1.png"});
  write("clip/gt/GT.csv", "1,1,0,0,1,1");
  EXPECT_TRUE(fails_with([&] { open(); }, {"GT.csv", "img1 holds no pictures"}));
  write("clip/seqinfo.ini", "[Sequence]\r\nimDir = colour\r\n");
  EXPECT_EQ(boxes_of(open()), Names{"1 person 0 0 1 1"});
  EXPECT_FALSE(held_out_objects({"set", folder.path()}));
}

TEST_F(LabelFiles, ASizeFromBeforeARotationIsNamed) {
  std::filesystem::copy_file(vector_file("images/exif_orientation6.jpg"), folder / "a.jpg");
  const Size upright = read_image(folder / "a.jpg").size();
  EXPECT_EQ(read_image_size(folder / "a.jpg"), upright);
  write("labels.json", text(R"({"categories": [{"id": 1}], "images": [{"id": 0, "file_name": "a.jpg", "width": )",
                            upright.height, R"(, "height": )", upright.width, "}]}"));
  EXPECT_TRUE(fails_with([&] { check_objects(open(), false); }, {"a.jpg", "EXIF orientation rotates"}));
}

TEST_F(LabelFiles, TheValidationFolderIsScoredAndNotTrainedOn) {
  for (const Path split : {"mot/train/seen", "mot/Valid/new"}) {
    pictures(split / "img1", {"1.png"});
    write(split / "gt/gt.txt", "1,1,0,0,1,1");
  }
  for (const std::string split : {"train", "valid", "test"}) {
    pictures("roboflow/" + split, {split + ".png"});
    write("roboflow/" + split + "/_annotations.coco.json",
          text(R"({"categories": [{"id": 1}], "images": [{"id": 0, "file_name": ")", split, R"(.png"}]})"));
  }
  for (const auto& [set, trained, scored] :
       {std::tuple{"mot", "seen", "new"}, {"roboflow", "train.png", "valid.png"}}) {
    EXPECT_EQ(open(set).videos.at(0).name, trained);
    EXPECT_EQ(open(set, Split::test).videos.at(0).name, scored);
    EXPECT_EQ(open_objects(held_out_objects({"set", folder / set}).value(), Split::test, {}).videos.at(0).name, scored);
  }
}

TEST_F(LabelFiles, CvatsCocoIsAVideoIfItHasTracks) {
  pictures("images/default", {"f9.png", "f10.png"});
  const auto labels = [&](int width) {
    write("annotations/instances_default.json", text(R"({"categories": [{"id": 1, "name": "car"}], "images": [
        {"id": 1, "file_name": "C:\\work\\f10.png"}, {"id": 2, "file_name": "C:\\work\\f9.png", "height": 20, "width": )",
                                                     width, R"(}], "annotations": [
        {"image_id": 1, "category_id": 1, "bbox": ["1", 2, 3, 4], "iscrowd": null, "attributes": {"track_id": 0}},
        {"image_id": 2, "category_id": 1, "bbox": [0, 0, 3, 4], "attributes": {"track_id": 0}},
        {"image_id": 2, "category_id": 1, "bbox": []}]})"));
    return open();
  };
  const ObjectSet set = labels(40);
  EXPECT_EQ(boxes_of(set), (Names{"f9 car 0 0 3 4", "f10 car 1 2 4 6"}));
  EXPECT_EQ(set.videos.at(0).frames.at(1).annotations.at(0).track, set.videos[0].frames[0].annotations.at(0).track);
  EXPECT_TRUE(mentions(check_objects(set, false), {"car 2", "1 that are annotations without a bbox"}));
  EXPECT_TRUE(fails_with([&] { check_objects(labels(80), false); }, {"f9.png", "40x20", "80x20"}));
}

TEST_F(LabelFiles, LabelStudiosTwoFormsGivePixels) {
  pictures("images", {"a.png"});
  const std::string size = R"("original_width": 40, "original_height": 20)";
  const std::string box = R"("x": 50, "y": 25, "width": 10, "height": 50, "rectanglelabels": ["cat"])";
  write(
      "project.json",
      text(
          R"([{"data": {"image": "/data/upload/3/a.png"}, "annotations": [{"result": [{)", size, R"(, "value": {)", box,
          R"(}}, {"value": {"choices": ["x"]}}]}]}, {"data": {"image": "/data/upload/3/b.png"}, "annotations": []}])"));
  EXPECT_EQ(boxes_of(open()), Names{"a cat 20 5 24 15"});
  EXPECT_TRUE(mentions(check_objects(open(), false), {"1 frames", "Label Studio", "1 that are not rectangles"}));
  write("project.json",
        text(R"([{"image": "/data/local-files/?d=x/a.png", "label": [{"rotation": 90, )", size, ", ", box, "}]}]"));
  EXPECT_EQ(boxes_of(open()), Names{"a cat 10 5 20 9"});
  write("project.json", R"([{"video": "/a/b.mp4", "box": [{"sequence": []}]}])");
  EXPECT_TRUE(fails_with([&] { open(); }, {"project.json", "on a video"}));
}

TEST_F(LabelFiles, AListMayComeFromASpreadsheet) {
  pictures("my clip", {"1.png", "2.png", "3.png"});
  const auto listed = [&](const std::string& header) {
    write("list.csv", "My triplets;;;\n" + header + "\n;;;\n\"my clip\\1.png\";my clip/2.png;my clip/3.png;0,25\n");
    return open_triplets({"list", folder / "list.csv"}, Split::train, {}).at(0);
  };
  EXPECT_EQ(listed("First;Middle;Last;Time").size, 1);
  EXPECT_EQ(listed("").read(0, Random(0)).time, 0.25F);
  EXPECT_TRUE(fails_with([&] { listed("first;last;middle;time"); }, {"line 2", "'middle' in column 3"}));
}

}  // namespace
}  // namespace kinet::testing
