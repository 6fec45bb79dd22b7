#pragma once

#include <kinet/data/sets/objects/object_set.h>

// Labels that name their pictures, as labelling tools write them. A format only turns its files into `Labels`.
namespace kinet {

struct Labels {
  struct Picture {
    std::string file;        ///< As the labels name it. Its first folders, extension and letter case may be wrong.
    std::string alias = {};  ///< Another name to try.
    std::string video = {};  ///< Empty for a still picture.
    int number = 0;          ///< In its video.
    Size size = {};          ///< If the labels say.
    std::vector<Annotation> boxes = {};  ///< One without an identity has a negative `track`.
  };

  ObjectSet set;  ///< All of it but the videos.
  Path file = {};
  std::vector<Path> folders =
      {};  ///< Where the pictures may be, the likeliest first. With none, their names are right.
  std::vector<Picture> pictures = {};
  std::map<std::string, std::string> video_names = {};  ///< Where they differ from what the pictures say.

  /// Puts the classes in the order of their names, so that two exports agree.
  void sort_classes();
};

/// Finds the pictures, and joins them to videos.
ObjectSet arrange(Labels labels);

/// Gives each picture the path that it has in one of the folders.
void find_pictures(std::vector<Labels::Picture>& pictures, const std::vector<Path>& folders);

/// A function that reads each part of a set: "train", "val" or "test". A set without parts is for training.
using LabelParts = std::map<std::string, std::function<Labels()>>;

/// The formats that need an XML or a YAML library. Only the commands add them. Each gives nothing if the folder or file
/// is not of its kind.
std::vector<LabelParts (*)(const Path& root)>& markup_formats();
/// Adds YOLO's, Pascal VOC's and CVAT's, if the program links their libraries. Call it before any thread starts.
void use_markup_formats();

/// The files of COCO or Label Studio whose names, with that of their split's folder, hold all of `words`.
std::vector<Path> find_json_labels(const Path& root, const std::vector<std::string>& words);
Labels read_json_labels(const Path& file);

/// The label of the class with this name in any letter case. A new one is added.
int label_of(std::vector<std::string>& classes, std::string_view name);

/// The box around a rectangle that is turned clockwise about a point.
Box turned_box(const ExactBox& box, double degrees, double about_x, double about_y);

/// These two give nothing if the file is missing. The first reads a name from each line that is not empty, and the
/// second lines of KEY = VALUE, whose keys it gives in lower case.
std::vector<std::string> read_class_names(const Path& file);
std::map<std::string, std::string> read_key_values(const Path& file);

}  // namespace kinet
