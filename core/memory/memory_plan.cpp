#include <kinet/core/base/error.h>
#include <kinet/core/base/host_device.h>
#include <kinet/core/memory/memory_plan.h>

#include <algorithm>
#include <unordered_map>

namespace kinet {
namespace {

size_t room_for(size_t bytes) { return round_up<size_t>(bytes, 256); }

/// The free ranges of a block that grows as it must.
class Gaps {
 public:
  /// The start of the smallest gap that fits, or else of the block's free end.
  size_t take(size_t bytes) {
    const auto fit = by_size_.lower_bound({bytes, 0});
    if (fit == by_size_.end()) {
      top_ += bytes;
      peak_ = std::max(peak_, top_);
      return top_ - bytes;
    }
    const auto [size, start] = *fit;
    remove(by_start_.find(start));
    if (size > bytes) add(start + bytes, size - bytes);
    return start;
  }

  void give_back(size_t start, size_t bytes) {
    if (const auto after = by_start_.find(start + bytes); after != by_start_.end()) {
      bytes += after->second;
      remove(after);
    }
    if (auto before = by_start_.lower_bound(start); before != by_start_.begin()) {
      if (--before; before->first + before->second == start) {
        start = before->first;
        bytes += before->second;
        remove(before);
      }
    }
    if (start + bytes == top_) {
      top_ = start;
    } else {
      add(start, bytes);
    }
  }

  size_t peak() const { return peak_; }

 private:
  void add(size_t start, size_t bytes) {
    by_start_[start] = bytes;
    by_size_.emplace(bytes, start);
  }
  void remove(std::map<size_t, size_t>::iterator gap) {
    by_size_.erase({gap->second, gap->first});
    by_start_.erase(gap);
  }

  std::map<size_t, size_t> by_start_;
  std::set<std::pair<size_t, size_t>> by_size_;
  size_t top_ = 0;
  size_t peak_ = 0;
};

class Tracer final : public SystemMemory {
 public:
  Tracer(std::shared_ptr<MemoryPool> source, std::shared_ptr<MemoryTrace> trace)
      : source_(std::move(source)), trace_(std::move(trace)) {}

  void* allocate(size_t bytes) override {
    void* memory = source_->allocate(bytes);
    trace_->events.push_back(numbers_[memory] = trace_->sizes.size());
    trace_->sizes.push_back(bytes);
    return memory;
  }
  void release(void* memory) noexcept override {
    trace_->events.push_back(numbers_.extract(memory).mapped());
    source_->release(memory);
  }
  std::string describe() const override { return "a traced pool"; }

 private:
  std::shared_ptr<MemoryPool> source_;
  std::shared_ptr<MemoryTrace> trace_;
  std::unordered_map<void*, size_t> numbers_;
};

}  // namespace

MemoryPlan plan_memory(const MemoryTrace& trace) {
  MemoryPlan plan;
  for (const size_t bytes : trace.sizes) plan.places.push_back({.bytes = bytes});
  size_t made = 0;
  for (const size_t number : trace.events) {
    if (number == made) {
      ++made;
    } else {
      plan.places.at(number).lasting = false;
    }
  }
  Gaps scratch;
  Gaps lasting;
  made = 0;
  for (const size_t number : trace.events) {
    MemoryPlan::Place& place = plan.places.at(number);
    if (number == made) {
      ++made;
      place.offset = (place.lasting ? lasting : scratch).take(room_for(place.bytes));
    } else {
      scratch.give_back(place.offset, room_for(place.bytes));
    }
  }
  plan.scratch_bytes = scratch.peak();
  plan.lasting_bytes = lasting.peak();
  return plan;
}

std::shared_ptr<MemoryPool> tracing_pool(std::shared_ptr<MemoryPool> source, std::shared_ptr<MemoryTrace> trace) {
  return std::make_shared<MemoryPool>(std::make_unique<Tracer>(std::move(source), std::move(trace)), false);
}

MemoryBlock allocate_block(const std::shared_ptr<MemoryPool>& pool, size_t bytes) {
  return {static_cast<std::byte*>(pool->allocate(bytes)), [pool](std::byte* memory) { pool->release(memory); }};
}

class PlannedMemory::PlanAllocator final : public SystemMemory {
 public:
  PlanAllocator(const MemoryPlan& plan, MemoryBlock scratch, MemoryBlock lasting)
      : places_(plan.places), scratch_(std::move(scratch)), lasting_(std::move(lasting)) {}

  void* allocate(size_t bytes) override {
    if (next_ == places_.size() || places_[next_].bytes != bytes) refuse();
    const MemoryPlan::Place& place = places_[next_++];
    if (place.lasting) return lasting_.get() + place.offset;
    std::byte* start = scratch_.get() + place.offset;
    const auto after = taken_.lower_bound(start + bytes);
    if (after != taken_.begin() && std::prev(after)->second > start) refuse();
    taken_[start] = start + bytes;
    return start;
  }
  void release(void* memory) noexcept override { taken_.erase(static_cast<std::byte*>(memory)); }
  std::string describe() const override { return "a planned block"; }

  void finish() {
    if (!taken_.empty()) refuse();
    places_.resize(next_ = 0);
    scratch_.reset();
  }

 private:
  [[noreturn]] static void refuse() { fail("the work does not make the same tensors in every call"); }

  std::vector<MemoryPlan::Place> places_;
  size_t next_ = 0;
  MemoryBlock scratch_;
  MemoryBlock lasting_;
  std::map<std::byte*, std::byte*> taken_;  // The starts and ends of what is in use in the scratch block.
};

PlannedMemory::PlannedMemory(const MemoryPlan& plan, MemoryBlock scratch, MemoryBlock lasting) {
  auto allocator = std::make_unique<PlanAllocator>(plan, std::move(scratch), std::move(lasting));
  allocator_ = allocator.get();
  pool_ = std::make_shared<MemoryPool>(std::move(allocator), false);
}

void PlannedMemory::finish() const { allocator_->finish(); }

}  // namespace kinet
