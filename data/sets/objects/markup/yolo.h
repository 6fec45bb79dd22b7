#pragma once

#include <kinet/data/sets/objects/labels.h>

namespace kinet {

/// What a YOLO set says of itself, in Ultralytics' YAML file or Darknet's .data file, or by its folders.
struct YoloSet {
  Path root;
  std::map<std::string, std::vector<Path>> parts = {};  ///< Each has folders of pictures, or files that list them.
  std::map<int, std::string> names = {};                ///< Of the classes.
  Path names_file = {};                                 ///< Where they are from.
  bool has_keypoints = false;
};

/// Reads the labels of these folders or lists.
Labels read_yolo_labels(const YoloSet& set, const std::vector<Path>& sources);

/// The folders that may hold the labels of the pictures in a folder.
std::vector<Path> yolo_label_folders(const Path& pictures);

/// A file of a folder that lists the classes, or nothing.
Path yolo_names_in(const Path& folder);

}  // namespace kinet
