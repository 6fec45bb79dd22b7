#pragma once

#include <kinet/core/base/random.h>
#include <kinet/data/formats/flow.h>
#include <kinet/data/sets/decoded_cache.h>
#include <kinet/data/sets/hold_out.h>
#include <kinet/data/sets/source.h>

#include <array>
#include <functional>

namespace kinet {

/// Two frames and the true flow from the first into the last, all of one size.
struct FlowPair {
  std::array<Image, 2> frames;
  FlowField flow;
  bool sparse = false;  ///< The flow is known at scattered points, so it cannot be interpolated.
};

inline uint64_t decoded_bytes(const FlowPair& pair) {
  return decoded_bytes(pair.frames[0]) + decoded_bytes(pair.frames[1]) + decoded_bytes(pair.flow);
}

/// A registered set needs only its `size` and `read`.
struct KINET_API PairSet {
  std::string name = {};
  std::string key = {};     ///< What recipes call its layout, such as "chairs". Empty for a plain folder or list.
  std::string layout = {};  ///< In words.
  int64_t size = 0;
  /// Its pairs are made at the wanted size, anew each time, so they need no cropping.
  bool is_generated = false;

  /// The files that a pair is made of, if it has any.
  std::function<std::vector<Path>(int64_t index)> files = nullptr;
  /// Many threads call it at once. Only generated training pairs depend on `random`.
  std::function<FlowPair(int64_t index, Random random)> read = nullptr;
  bool keeps_colours = false;  ///< Augmentation leaves them alone, as for scenes that vary enough as they are.
  FramesOf frames = nullptr;   ///< Null for synthetic scenes.

  std::string describe(int64_t index) const;
};

/// The first frame, the last, and the flow. Strings take a tenth of the memory of paths.
using PairFiles = std::array<std::string, 3>;

constexpr float usual_flow_limit = 10000;

/// A set that reads these files. A component that reaches `limit` makes its vector invalid.
KINET_API PairSet pairs_from_files(std::vector<PairFiles> pairs, float limit = usual_flow_limit);

/// Recognises the source's layout and lists its pairs, reading no image. As in PTLFlow, a published set without
/// options means all of it. Generated pairs are made at `scene_size`.
PairSet open_pairs(const DataSource& source, Split split, Size scene_size);

/// The `key` that `open_pairs` would give.
std::string pair_layout_key(const DataSource& source);

/// The validation part that goes with a source, if it leaves that out.
std::optional<DataSource> held_out_pairs(const DataSource& source);

/// Looks for a spread of the set's files, and reads one sample, by `check_samples`. Returns the size of its frames.
Size check_pairs(const PairSet& set, bool tolerant);

}  // namespace kinet
