#pragma once

#include <kinet/data/files/output.h>
#include <kinet/data/sets/objects/object_set.h>
#include <kinet/tests/support/data_sets.h>
#include <kinet/tests/support/support.h>

namespace kinet::testing {

using Names = std::vector<std::string>;

class LabelFiles : public ::testing::Test {
 protected:
  void write(const Path& name, const std::string& content) const {
    make_folder((folder / name).parent_path());
    write_file(folder / name, {content});
  }
  void pictures(const Path& place, const Names& names) const {
    for (const std::string& name : names) write_frames({folder / place / name}, {40, 20});
  }
  ObjectSet open(const Path& place = "", Split split = Split::train) const {
    ObjectSet set = open_objects({"set", folder / place}, split, {});
    require_pictures(set);
    return set;
  }

  /// Each box as "picture class left top right bottom".
  static Names boxes_of(const ObjectSet& set) {
    Names boxes;
    for (const Video& video : set.videos) {
      for (const AnnotatedFrame& frame : video.frames) {
        for (const auto& [box, label, track, crowd] : frame.annotations)
          boxes.push_back(text(Path(frame.file).stem().string(), " ", label > 0 ? set.classes.at(label - 1) : "-", " ",
                               box.left, " ", box.top, " ", box.right, " ", box.bottom));
      }
    }
    return boxes;
  }

  Names mot(const std::string& rows) const {
    write("gt/gt.txt", rows);
    return boxes_of(open());
  }

  const TemporaryFolder folder;
};

}  // namespace kinet::testing
