#pragma once

#include <kinet/data/sets/triplets/triplet_set.h>

// The ways in which triplets lie on disk. docs/data.md shows each.
namespace kinet {

/// What a source's options select.
struct Selection {
  bool train = false;
  bool test = false;
  std::vector<std::string> difficulties;  ///< Of SNU-FILM. Empty for all.
};

struct TripletLayout {
  const char* key;       ///< What people call a source of this layout.
  const char* expected;  ///< What such a folder holds, for errors.
  std::vector<std::string> options;
  bool (*recognise)(const Path& root);
  std::vector<TripletSet> (*open)(const Path& root, const Selection& selection);
};

/// The published layouts.
const std::vector<TripletLayout>& triplet_layouts();

/// A text file with a sample on each line.
TripletSet open_triplet_list(const Path& list);

/// Every three consecutive images of each folder, unless two of them are the same file again.
TripletSet open_frame_folders(const std::vector<std::vector<Path>>& folders);

struct TripletFiles {
  std::array<Path, 3> frames;
  float time = 0.5F;
  std::vector<Path> flows;
};

/// A set that reads the files which `locate` names.
TripletSet set_of_files(std::string layout, int64_t size, const std::function<TripletFiles(int64_t)>& locate);

}  // namespace kinet
