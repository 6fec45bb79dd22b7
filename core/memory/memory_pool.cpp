#include <fmt/format.h>
#include <kinet/core/base/environment.h>
#include <kinet/core/base/error.h>
#include <kinet/core/base/host_device.h>
#include <kinet/core/base/host_limits.h>
#include <kinet/core/base/parse.h>
#include <kinet/core/memory/memory_pool.h>
#include <malloc.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>

namespace kinet {
namespace {

constexpr size_t alignment = 256;
constexpr size_t huge_page = size_t{2} << 20;
constexpr size_t small_segment = huge_page;
constexpr size_t largest_small_block = small_segment / 2;

class HostMemory final : public SystemMemory {
 public:
  void* allocate(size_t bytes) override {
    void* memory = nullptr;
    if (!has_room_for(bytes) || posix_memalign(&memory, bytes >= huge_page ? huge_page : alignment, bytes) != 0)
      return nullptr;
    if (bytes >= huge_page) madvise(memory, bytes, MADV_HUGEPAGE);
    held_ += malloc_usable_size(memory);
    return memory;
  }
  void release(void* memory) noexcept override {
    held_ -= malloc_usable_size(memory);
    std::free(memory);
  }
  std::string describe() const override { return text("the host, which has ", format_bytes(room()), " free"); }

 private:
  // The system is asked after every so many bytes, and as many stay free for the allocations in between.
  static constexpr uint64_t unchecked_limit = 32 << 20;

  static uint64_t room() {
    const uint64_t held = held_;
    const uint64_t untouched = held - std::min(held, resident_host_memory());
    const uint64_t available = available_host_memory();
    return available - std::min(available, untouched + unchecked_limit);
  }

  // Linux grants memory that it does not have, and kills the process that touches it.
  static bool has_room_for(size_t bytes) {
    if ((unchecked_ += bytes) < unchecked_limit) return true;
    if (bytes > room()) return false;
    unchecked_ = 0;
    return true;
  }

  static inline std::atomic<uint64_t> held_ = 0, unchecked_ = 0;  // Over all the pools.
};

}  // namespace

std::unique_ptr<SystemMemory> host_memory() { return std::make_unique<HostMemory>(); }

std::string format_bytes(uint64_t bytes) {
  const auto value = static_cast<double>(bytes);
  if (value >= 1e9) return fmt::format("{:.1f} GB", value / 1e9);
  if (value >= 1e6) return fmt::format("{:.1f} MB", value / 1e6);
  return value >= 1e3 ? fmt::format("{:.1f} kB", value / 1e3) : text(bytes, " bytes");
}

MemoryPool::MemoryPool(std::unique_ptr<SystemMemory> system, bool caching)
    : system_(std::move(system)), caching_(caching && env::pool()) {}

MemoryPool::~MemoryPool() { trim(); }

MemoryPool::FreeList& MemoryPool::free_list(size_t segment_bytes) {
  return segment_bytes > small_segment ? large_ : small_;
}

void* MemoryPool::allocate(size_t bytes) {
  if (bytes == 0) return nullptr;
  const std::lock_guard lock(mutex_);
  size_t segment_bytes = bytes;
  if (caching_) {
    bytes = round_up(bytes, alignment);
    // Segments grow with the pool, so that their unused ends stay a small share of it.
    const size_t least = std::clamp(usage_.reserved / 8, 2 * huge_page, 24 * huge_page);
    segment_bytes = bytes <= largest_small_block ? small_segment : round_up(std::max(bytes, least), huge_page);
  }
  FreeList& list = free_list(segment_bytes);
  Blocks::iterator block;
  if (const auto fit = list.lower_bound({bytes, nullptr}); fit != list.end()) {
    block = blocks_.find(fit->second);
    list.erase(fit);
  } else {
    // The new segment can be split to serve whatever the smaller idle ones did. Each miss trades up, so a repeated
    // workload stops missing.
    release_segments(list, segment_bytes);
    block = grow(segment_bytes);
  }
  auto& [address, chosen] = *block;
  if (chosen.bytes > bytes) {
    blocks_[address + bytes] = {chosen.bytes - bytes, chosen.segment, chosen.segment_bytes, true};
    list.emplace(chosen.bytes - bytes, address + bytes);
    chosen.bytes = bytes;
  }
  chosen.free = false;
  usage_.in_use += bytes;
  return address;
}

MemoryPool::Blocks::iterator MemoryPool::grow(size_t segment_bytes) {
  void* memory = system_->allocate(segment_bytes);
  if (memory == nullptr) {
    for (FreeList* list : {&small_, &large_}) release_segments(*list, SIZE_MAX);
    memory = system_->allocate(segment_bytes);
  }
  if (memory == nullptr) {
    fail<OutOfMemory>("out of memory: wanted ", format_bytes(segment_bytes), " on ", system_->describe(),
                      "; this stream's tensors already hold ", format_bytes(usage_.in_use), ".");
  }
  usage_.reserved += segment_bytes;
  usage_.peak_reserved = std::max(usage_.peak_reserved, usage_.reserved);
  ++usage_.system_allocations;
  auto* segment = static_cast<std::byte*>(memory);
  return blocks_.emplace(segment, Block{segment_bytes, segment, segment_bytes, true}).first;
}

void MemoryPool::release(void* memory) noexcept {
  if (memory == nullptr) return;
  const std::lock_guard lock(mutex_);
  auto block = blocks_.find(static_cast<std::byte*>(memory));
  usage_.in_use -= block->second.bytes;
  block->second.free = true;
  FreeList& list = free_list(block->second.segment_bytes);
  const auto absorb_next = [&](Blocks::iterator first) {
    const auto next = std::next(first);
    if (next == blocks_.end() || !first->second.free || !next->second.free) return false;
    if (next->second.segment != first->second.segment) return false;
    list.erase({first->second.bytes, first->first});
    list.erase({next->second.bytes, next->first});
    first->second.bytes += next->second.bytes;
    blocks_.erase(next);
    return true;
  };
  absorb_next(block);
  if (block != blocks_.begin()) {
    if (const auto previous = std::prev(block); absorb_next(previous)) block = previous;
  }
  list.emplace(block->second.bytes, block->first);
  if (!caching_) release_segments(list, SIZE_MAX);
}

void MemoryPool::release_segments(FreeList& list, size_t smaller_than) noexcept {
  std::erase_if(list, [&](const auto& entry) {
    const auto [bytes, address] = entry;
    if (bytes >= smaller_than || bytes != blocks_.at(address).segment_bytes) return false;
    blocks_.erase(address);
    system_->release(address);
    usage_.reserved -= bytes;
    return true;
  });
}

void MemoryPool::trim() {
  const std::lock_guard lock(mutex_);
  for (FreeList* list : {&small_, &large_}) release_segments(*list, SIZE_MAX);
}

void MemoryPool::consolidate() {
  const std::lock_guard lock(mutex_);
  if (!caching_) return;
  const auto idle = [](const FreeList& list) {
    size_t total = 0;
    for (const auto& entry : list) total += entry.first;
    return total;
  };
  const size_t large = round_up(idle(large_) * 5 / 4 + 2 * huge_page, huge_page);
  for (size_t spare = idle(small_) / small_segment / 2 + 2; spare > 0; --spare)
    small_.emplace(small_segment, grow(small_segment)->first);
  release_segments(large_, SIZE_MAX);
  large_.emplace(large, grow(large)->first);
}

MemoryPool::Usage MemoryPool::usage() const {
  const std::lock_guard lock(mutex_);
  return usage_;
}

}  // namespace kinet
