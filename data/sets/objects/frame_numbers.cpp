// Which image a row of labels or results belongs to.
#include <kinet/core/base/parse.h>
#include <kinet/data/formats/image_codec.h>
#include <kinet/data/formats/mot_rows.h>
#include <kinet/data/sets/objects/layouts.h>

#include <algorithm>
#include <set>

namespace kinet {

Video list_video(const std::string& name, const Path& folder, int first) {
  Video video{name};
  for (const Path& file : images_of(list_folder(folder))) {
    const int next = video.frames.empty() ? first : video.frames.back().number + 1;
    const int number = parse_number<int>(file.stem().native()).value_or(next);
    if ((!video.frames.empty() && number < next) || number < 0 || number == INT_MAX)
      fail(file.string(), " cannot be frame ", number, ". Number the frames from ", first, ", each once.");
    video.frames.push_back({file, number});
  }
  if (video.frames.empty())
    fail(folder.string(), " holds no pictures. Restore them, or remove the labels of ", name, ".");
  return video;
}

AnnotatedFrame& frame_of(const TableRow& row, Video& video) {
  const int number = row.whole(0, 0, INT_MAX);
  const auto found = std::partition_point(video.frames.begin(), video.frames.end(),
                                          [&](const AnnotatedFrame& frame) { return frame.number < number; });
  if (found == video.frames.end() || found->number != number)
    row.refuse(text(video.name, " has no picture of frame ", number));
  return *found;
}

Tracks read_results_for(const Video& video, const Path& file) {
  std::map<int, std::vector<Track>> given = read_mot_frames(file);
  std::set<int> numbers;
  for (const AnnotatedFrame& frame : video.frames) numbers.insert(frame.number);
  const bool has_their_numbers =
      std::all_of(given.begin(), given.end(), [&](const auto& entry) { return numbers.contains(entry.first); });
  const bool by_number = has_their_numbers && (!numbers.contains(0) || given.contains(0));
  if (!by_number && !given.empty() && (given.contains(0) || given.rbegin()->first > std::ssize(video.frames))) {
    fail(file.string(), " goes to frame ", given.rbegin()->first, " from frame ", given.begin()->first,
         ", but the video has ", video.frames.size(), ", numbered from ", *numbers.begin(),
         ". Give the set that it was made for.");
  }
  Tracks tracks;
  for (const AnnotatedFrame& frame : video.frames)
    tracks.push_back(given[by_number ? frame.number : static_cast<int>(tracks.size()) + 1]);
  return tracks;
}

}  // namespace kinet
