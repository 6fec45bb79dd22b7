#pragma once

#include <kinet/data/formats/box_table.h>
#include <kinet/data/sets/objects/object_set.h>

// Videos whose labels are a table each, as in KITTI, MOTChallenge and VisDrone. docs/data.md shows the folders.
namespace kinet {

struct LabelledSequence {
  std::string name;
  Path labels, pictures;                      ///< A table and a folder, which may be missing.
  std::optional<BoxLayout> layout = {};       ///< If its place or its name says whose it is.
  int length = 0;                             ///< In frames, if that is stated.
  std::vector<std::string> class_names = {};  ///< What the table's class numbers stand for, if they are one's own.
};

/// These give nothing if `root` does not have the layout. `part` is "train", "val" or "test". All the sequences of a
/// set without parts are for training.
std::vector<LabelledSequence> find_kitti_sequences(const Path& root);
std::vector<LabelledSequence> find_mot_sequences(const Path& root, const std::string& part);
std::vector<LabelledSequence> find_visdrone_sequences(const Path& root, const std::string& part);

/// The tables of a folder, by their stems in lower case.
std::map<std::string, Path> tables_in(const Path& folder);

/// A video with a frame for each picture, numbered as the table does. If the pictures do not go with the table, it has
/// a frame for each number.
Video frames_of(const LabelledSequence& sequence, const BoxTable& table);

ObjectSet open_sequences(const std::vector<LabelledSequence>& sequences);

}  // namespace kinet
