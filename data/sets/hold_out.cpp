#include <kinet/data/sets/hold_out.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace kinet {
namespace {

int64_t sum_of(const std::vector<int64_t>& numbers) {
  return std::accumulate(numbers.begin(), numbers.end(), int64_t{0});
}

std::string_view folder_of(std::string_view file) { return file.substr(0, file.rfind('/')); }

}  // namespace

// Samples in a row share most of their files, so those of the last one are remembered.
FramesOf fingerprints_of_files(const std::function<std::vector<Path>(int64_t)>& files) {
  if (!files) return nullptr;
  return [files, last = std::map<Path, Fingerprint>()](int64_t index) mutable {
    std::map<Path, Fingerprint> known;
    std::vector<Fingerprint> frames;
    for (const Path& file : files(index))
      frames.push_back(known[file] = last.contains(file) ? last[file] : file_fingerprint(file));
    last = std::move(known);
    return frames;
  };
}

Indices spread_over(int64_t size, int64_t count) {
  Indices places(std::min(size, count));
  for (int64_t i = 0; i < std::ssize(places); ++i) places[i] = (2 * i + 1) * size / (2 * std::ssize(places));
  return places;
}

std::vector<int64_t> ends_to_hold_out(const std::vector<int64_t>& lengths, double share) {
  const int64_t total = sum_of(lengths);
  const double wanted = share * static_cast<double>(total);
  std::vector<int64_t> ends(lengths.size());
  const int64_t clips = std::ssize(lengths);
  for (const int64_t clip : spread_over(clips, std::max(std::llround(share * static_cast<double>(clips)), 1LL)))
    ends[clip] = lengths[clip];
  const auto taken = static_cast<double>(sum_of(ends));
  if (taken >= wanted / 2 && taken <= std::max(2 * wanted, 1.0) && sum_of(ends) < total) return ends;
  // What a clip is too short to give is carried to the next.
  for (int64_t clip = 0, seen = 0, held = 0; clip < clips; held += ends[clip++]) {
    seen += lengths[clip];
    ends[clip] = std::min(static_cast<int64_t>(std::ceil(share * static_cast<double>(seen) - 1e-9)), total - 1) - held;
  }
  return ends;
}

Indices samples_to_hold_out(int64_t size, const std::function<std::string(int64_t)>& place, double share) {
  std::vector<std::string> firsts(size);
  for (int64_t i = 0; i < size; ++i) firsts[i] = place(i);
  Indices order(size);
  std::iota(order.begin(), order.end(), 0);
  const auto earlier = [&](int64_t a, int64_t b) { return natural_less(firsts[a], firsts[b]); };
  if (!std::is_sorted(order.begin(), order.end(), earlier))
    std::stable_sort(order.begin(), order.end(), earlier);  // A list may be shuffled.
  std::vector<int64_t> lengths;
  for (int64_t i = 0; i < size; ++i) {
    if (i == 0 || folder_of(firsts[order[i]]) != folder_of(firsts[order[i - 1]])) lengths.push_back(0);
    ++lengths.back();
  }
  const std::vector<int64_t> ends = ends_to_hold_out(lengths, share);
  Indices held;
  for (int64_t clip = 0, end = 0; clip < std::ssize(ends); ++clip) {
    end += lengths[clip];
    held.insert(held.end(), order.begin() + end - ends[clip], order.begin() + end);
  }
  return held;
}

}  // namespace kinet
