#pragma once

#include <cstddef>
#include <cstdint>
#include <map>

namespace kinet::emulator {

/// The owner of pinned memory, and the place of all other host memory.
constexpr int pinned_host = -1;
constexpr int pageable_host = -2;

/// All memory that came from the CUDA runtime. Each allocation is a mapping of its own between guarded margins, and
/// starts as NaN. A device's mappings are inaccessible except while its work runs: touching one ends the process with
/// a message.
class Memory {
 public:
  Memory();

  /// Null if the host has no room.
  void* allocate(int owner, size_t bytes, bool poison);
  /// False if `address` is not the start of an allocation.
  bool release(void* address);
  size_t used_by(int device) const;

  /// A device, `pinned_host` or `pageable_host`.
  int owner_of(const void* address) const;
  /// Whether the bytes lie inside one allocation of `owner`.
  bool holds(int owner, const void* address, size_t bytes) const;

  /// Makes the memory of `device` accessible, and that of the others not. `pinned_host` closes all.
  void open(int device);
  /// Whether anything wrote to the margins of the open device. Repairs them.
  bool margins_were_written();

 private:
  struct Allocation {
    int owner;
    std::byte* mapping;
    size_t mapped;
    size_t bytes;
  };

  const Allocation* find(const void* address) const;
  void protect(const Allocation& allocation) const;

  std::map<const std::byte*, Allocation> allocations_;  // By the start of the mapping.
  int open_ = pinned_host;
};

}  // namespace kinet::emulator
