#pragma once

#include <kinet/data/formats/flow.h>

#include <map>
#include <memory>
#include <mutex>

namespace kinet {

inline uint64_t decoded_bytes(const Image& image) { return image.byte_count(); }
inline uint64_t decoded_bytes(const FlowField& flow) { return flow.vectors.size() * sizeof(float) + flow.valid.size(); }

/// Keeps decoded samples until it is full, and drops none. Each epoch reads them all in a new order, so no other choice
/// would find more of them again. Any thread may use it.
class DecodedCache {
 public:
  explicit DecodedCache(uint64_t bytes) : room_(bytes) {}

  /// What `read()` gave for this key, if that was kept.
  template <class Read>
  auto get(const void* owner, int64_t index, const Read& read) {
    using Decoded = const decltype(read());
    std::unique_lock lock(mutex_);
    if (const auto found = kept_.find({owner, index}); found != kept_.end())
      return std::static_pointer_cast<Decoded>(found->second);
    lock.unlock();
    std::shared_ptr<Decoded> decoded = std::make_shared<Decoded>(read());
    const uint64_t bytes = decoded_bytes(*decoded) + 256;  // With the allocations' own.
    lock.lock();
    if (bytes <= room_ && kept_.emplace(std::pair(owner, index), decoded).second) room_ -= bytes;
    return decoded;
  }

 private:
  std::mutex mutex_;
  uint64_t room_;
  std::map<std::pair<const void*, int64_t>, std::shared_ptr<const void>> kept_;
};

}  // namespace kinet
