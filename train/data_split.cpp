#include <kinet/train/data_split.h>

#include <algorithm>
#include <set>
#include <unordered_set>

namespace kinet {
namespace {

Fingerprint key_of_sample(const std::vector<Fingerprint>& frames) {
  uint64_t key = 0;
  for (const Fingerprint frame : frames) key = Random(key).fork(frame).next();
  return key;
}

}  // namespace

std::vector<Fingerprint> hold_out(std::vector<SplitSet>& sets, const std::vector<Fingerprint>& held_before) {
  const std::set<Fingerprint> earlier(held_before.begin(), held_before.end());
  std::set<Fingerprint> held = earlier;
  std::vector<std::vector<Fingerprint>> keys;
  for (const SplitSet& each : sets) {
    std::vector<Fingerprint>& own = keys.emplace_back(each.share > 0 ? each.set.size : 0);
    for (int64_t i = 0; i < std::ssize(own); ++i) own[i] = key_of_sample(each.set.frames(i));
    if (own.empty() || std::any_of(own.begin(), own.end(), [&](Fingerprint key) { return earlier.contains(key); }))
      continue;
    for (const int64_t i : samples_to_hold_out(each.set.size, each.set.place, each.share)) held.insert(own[i]);
  }
  for (size_t k = 0; k < sets.size(); ++k) {
    for (int64_t i = 0; i < std::ssize(keys[k]); ++i) {
      if (held.contains(keys[k][i])) sets[k].held.push_back(i);
    }
  }
  return {held.begin(), held.end()};
}

void leave_out_scored(std::vector<SplitSet>& sets, const std::vector<Benchmark>& validation) {
  std::unordered_set<Fingerprint> scored;
  const auto add = [&](const std::vector<Fingerprint>& frames) { scored.insert(frames.begin(), frames.end()); };
  for (const SplitSet& each : sets) {
    for (const int64_t i : each.held) add(each.set.frames(i));
  }
  for (const Benchmark& benchmark : validation) {
    for (int64_t i = 0; i < benchmark.size && benchmark.frames; ++i) add(benchmark.frames(i));
  }
  for (SplitSet& each : sets) {
    if (!each.set.frames || scored.empty()) continue;
    Indices kept;
    for (int64_t i = 0; i < each.set.size; ++i) {
      const std::vector<Fingerprint> frames = each.set.frames(i);
      if (std::none_of(frames.begin(), frames.end(), [&](Fingerprint frame) { return scored.contains(frame); }))
        kept.push_back(i);
    }
    if (std::ssize(kept) < each.set.size) each.trained = std::move(kept);
  }
}

std::string content_key(int64_t size, const FramesOf& frames, const std::string& fallback) {
  std::vector<Fingerprint> keys;
  for (const int64_t i : spread_over(frames ? size : 0, 200)) keys.push_back(key_of_sample(frames(i)));
  return text(size, " of ", frames ? text(key_of_sample(keys)) : fallback, "; ");
}

}  // namespace kinet
