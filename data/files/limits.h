#pragma once

#include <kinet/core/base/error.h>
#include <kinet/core/base/shape.h>

#include <algorithm>

// What a file may ask for. Each is checked before the memory is allocated; docs/files.md states them.
namespace kinet::limits {

constexpr int64_t side = 32768;
constexpr int64_t pixels = int64_t{1} << 28;
constexpr uint64_t header_bytes = 100'000'000;        ///< Of a pickle, or of the description in a safetensors file.
constexpr uint64_t whole_file_bytes = 4'000'000'000;  ///< Of an image, flow, list or label file.
constexpr uint64_t tensor_bytes = 64'000'000'000;
constexpr int64_t epoch_samples = 200'000'000;  ///< Their order is kept in memory.
constexpr int result_frames = 5'000'000;        ///< Of a table of results or detections.
constexpr int labelled_frames = 1'000'000;      ///< Of a video that is known only by its labels.

/// Compression and repeated views let a checkpoint hold more than its size, but real ones never much more.
inline uint64_t tensor_bytes_in(uint64_t file_bytes) {
  return std::clamp<uint64_t>(100 * file_bytes, 64'000'000, tensor_bytes);
}

inline void require_image(int64_t width, int64_t height) {
  if (width <= side && height <= side && width * height <= pixels) return;
  fail("it is ", width, "x", height, ", over the limit of ", side, " a side and ", pixels, " pixels. Make it smaller.");
}

/// Throws if filling the pause from `from` to `to`, in seconds, would take too many frames at an even `rate`.
inline void require_pause(double from, double to, double rate) {
  constexpr int most_frames = 1'000'000;
  if ((to - from) * rate <= most_frames) return;
  fail("the video's clock jumps from ", from, " s to ", to, " s, and filling that pause would take over ", most_frames,
       " frames. Mend its timestamps, which count seconds, or keep its own uneven rate.");
}

}  // namespace kinet::limits
