#pragma once

#include <kinet/apps/command.h>
#include <kinet/inference/video/frame_source.h>

// What `infer` is given to read.
namespace kinet::apps {

/// One sequence of frames.
struct InputSequence {
  enum Kind : uint8_t { pair, pictures, video };

  Kind kind;
  Path path;                ///< The video, the folder, or the first picture.
  std::vector<Path> files;  ///< Pictures that were named one by one.

  /// Those, or the pictures of the folder. A notice names its other entries.
  std::vector<Path> list_pictures(const Notice& notice) const;
};

/// Throws `UsageError` unless the files are two pictures or more, or folders and videos.
std::vector<InputSequence> inputs_of(const Arguments& arguments);

/// --start and --duration.
Excerpt excerpt_of(const Arguments& arguments);

/// The times of --cuts in the input, in rising order.
std::vector<double> cuts_of(const Arguments& arguments);

/// A flag such as --fps.
std::optional<Ratio> ratio_of(const Arguments& arguments, const std::string& flag);

}  // namespace kinet::apps
