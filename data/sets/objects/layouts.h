#pragma once

#include <kinet/data/files/table.h>
#include <kinet/data/sets/objects/object_set.h>

// The ways in which videos with boxes lie on disk. docs/data.md shows each. A `find_` function gives nothing if `root`
// does not have that layout.
namespace kinet {

/// The folder of the label files.
Path find_kitti_labels(const Path& root);
ObjectSet open_kitti_tracking(const Path& root);
/// Adds a label file's rows to the frames of those numbers.
void read_kitti_labels(const Path& file, Video& video);

/// The images of a folder, numbered by their names or, if those are not numbers, in order from `first`.
Video list_video(const std::string& name, const Path& folder, int first);
/// The frame whose number is the row's first field.
AnnotatedFrame& frame_of(const TableRow& row, Video& video);

/// `split` is "train", "val" or "test". With none, the training part, or all if there are no parts.
std::vector<Path> find_mot_sequences(const Path& root, const std::string& split = "");
ObjectSet open_mot(const Path& root, const std::string& split);
/// Adds a label file's rows to the set's last video. `names` are the classes that its numbers stand for, if not
/// MOT17's.
void read_mot_labels(const Path& file, const std::vector<std::string>& names, ObjectSet& set);

/// The files whose names, with that of their split's folder, hold all of `words`.
std::vector<Path> find_coco_files(const Path& root, const std::vector<std::string>& words);
/// Reads COCO's JSON, or Label Studio's own.
ObjectSet open_coco(const Path& file);

}  // namespace kinet
