#pragma once

#include <kinet/data/file.h>
#include <kinet/data/image.h>

// Small data sets on disk, drawn from synthetic scenes.
namespace kinet::testing {

/// Frames of one scene at even steps of time. Folders are made as needed.
void write_frames(const std::vector<Path>& files, Size size, uint64_t seed = 0);

/// 1.png, 2.png and so on.
void write_video(const Path& folder, int frames, Size size, uint64_t seed = 0);

/// Sequences 00001/0, 00001/1 and so on, of which the last `test` are in the test list.
void write_vimeo(const Path& root, int train, int test, Size size);

}  // namespace kinet::testing
