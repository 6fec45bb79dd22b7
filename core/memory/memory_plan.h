#pragma once

#include <kinet/core/memory/memory_pool.h>

#include <vector>

// Work that repeats makes the same allocations each time, so their places can be chosen once, from their lifetimes.
namespace kinet {

/// What some work did with memory: its allocations, numbered in order, and the order in which they came and went.
struct MemoryTrace {
  std::vector<size_t> sizes;
  /// An allocation's number is here once for when it was made, and again if it was released.
  std::vector<size_t> events;
};

/// Each allocation's place in one of two blocks. What the work releases again is in the scratch block, which other work
/// may use between its runs. What outlives it, such as its results, is in the lasting block.
struct MemoryPlan {
  struct Place {
    size_t bytes = 0;
    size_t offset = 0;
    bool lasting = true;
  };

  std::vector<Place> places;
  size_t scratch_bytes = 0;
  size_t lasting_bytes = 0;
};

/// Allocations that are alive together never overlap. Offsets are multiples of 256.
MemoryPlan plan_memory(const MemoryTrace& trace);

/// A pool that takes its memory from `source`, and adds all that it is asked for to `trace`.
std::shared_ptr<MemoryPool> tracing_pool(std::shared_ptr<MemoryPool> source, std::shared_ptr<MemoryTrace> trace);

/// Memory that goes back to its pool with the last handle.
using MemoryBlock = std::shared_ptr<std::byte>;
MemoryBlock allocate_block(const std::shared_ptr<MemoryPool>& pool, size_t bytes);

/// Hands out the places of a plan, in order.
class PlannedMemory {
 public:
  PlannedMemory(const MemoryPlan& plan, MemoryBlock scratch, MemoryBlock lasting);

  /// It throws if it is asked for anything but the next place, or if that is still taken.
  const std::shared_ptr<MemoryPool>& pool() const { return pool_; }
  /// Throws if any scratch memory is still in use. Otherwise the pool lets go of that block.
  void finish() const;

 private:
  class PlanAllocator;

  PlanAllocator* allocator_;  // Belongs to the pool, which the tensors keep alive.
  std::shared_ptr<MemoryPool> pool_;
};

}  // namespace kinet
