#pragma once

#include <kinet/core/base/random.h>
#include <kinet/data/files/checksum.h>

#include <memory>

// Setting a part of the training data aside for validation. Frames are known by their content, so no move, copy or
// link puts one on both sides.
namespace kinet {

using Indices = std::vector<int64_t>;
/// The fingerprints of a sample's frames. One thread at a time may call it.
using FramesOf = std::function<std::vector<Fingerprint>(int64_t index)>;

/// A `FramesOf` for samples that are files. Null if `files` is.
FramesOf fingerprints_of_files(const std::function<std::vector<Path>(int64_t index)>& files);

/// At most `count` of the numbers under `size`, evenly spaced.
Indices spread_over(int64_t size, int64_t count);

/// How many samples at the end of each clip make up `share`: whole clips if some add up to about that, and otherwise a
/// stretch of each.
std::vector<int64_t> ends_to_hold_out(const std::vector<int64_t>& lengths, double share);

/// The samples of a set that `ends_to_hold_out` chooses. `place` names a sample's first frame, and the samples of one
/// folder are a clip.
Indices samples_to_hold_out(int64_t size, const std::function<std::string(int64_t index)>& place, double share);

/// Some samples of a `TripletSet` or a `PairSet`.
template <class Set>
Set subset(Set set, Indices chosen) {
  const auto indices = std::make_shared<const Indices>(std::move(chosen));
  set.size = std::ssize(*indices);
  if (set.files) set.files = [indices, files = set.files](int64_t i) { return files(indices->at(i)); };
  set.frames = [indices, frames = set.frames](int64_t i) { return frames(indices->at(i)); };
  set.read = [indices, read = set.read](int64_t i, Random random) { return read(indices->at(i), random); };
  return set;
}

/// For `samples_to_hold_out`. Samples without files are one clip.
template <class Set>
std::string place_of(const Set& set, int64_t index) {
  return set.files ? set.files(index).front().native() : std::to_string(index);
}

/// At most `most_scored` of the held-out samples, spread over them.
template <class Set>
Set held_out_subset(const Set& set, const Indices& held, int64_t most_scored) {
  Indices scored = spread_over(std::ssize(held), most_scored);
  for (int64_t& index : scored) index = held[index];
  Set part = subset(set, std::move(scored));
  part.name += "-held-out";
  return part;
}

}  // namespace kinet
