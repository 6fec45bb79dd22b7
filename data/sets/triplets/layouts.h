#pragma once

#include <kinet/data/sets/triplets/triplet_set.h>

// The ways in which triplets lie on disk. docs/data.md shows each.
namespace kinet {

/// A text file with a sample on each line.
TripletSet open_triplet_list(const Path& list);

/// Every three consecutive images of each folder, unless two of them are the same file again.
TripletSet open_frame_folders(const std::vector<std::vector<Path>>& folders);

/// A set that reads the files which `locate` names.
TripletSet set_of_files(std::string layout, int64_t size, const std::function<TripletFiles(int64_t)>& locate);

}  // namespace kinet
