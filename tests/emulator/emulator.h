#pragma once

#include <cstdint>
#include <set>
#include <string>

// What a test can change about the emulated machine. docs/contributing/testing.md lists the matching environment
// variables.
namespace kinet::emulator {

struct Settings {
  int gpus = 1;
  int architecture = 90;
  int compiled_architecture = 0;  ///< If not 0, the cards run the PTX of this earlier one.
  uint64_t memory_bytes = uint64_t{80} << 30;
  /// Runs blocks and their threads from last to first. Between them, the two orders expose a missing barrier.
  bool reverse_order = false;
  /// Checks and plans everything, on any architecture, but computes nothing and touches no memory.
  bool dry_run = false;
  /// Counts how the 128-bit accesses of each warp fall on banks and sectors, which is slow.
  bool count_accesses = false;
  /// If positive, these count kernel launches down. The one that reaches 0 is refused, or faults once it runs.
  int64_t launches_until_refusal = 0;
  int64_t launches_until_fault = 0;
  /// If positive, the plan of the convolution that counts this down to 0 never runs.
  int64_t convolutions_until_refusal = 0;
  /// If positive, cuDNN's convolutions into more pixels than these are a tenth too small: a fault that small tests do
  /// not meet.
  int64_t wrong_above_pixels = 0;
};

Settings settings();

/// Also clears the devices' faults and the statistics.
void configure(const Settings& settings);

/// Of the 128-bit accesses to one kind of memory.
struct Accesses {
  int64_t needed = 0;  ///< Passes through the banks of shared memory, or 32-byte sectors of global memory.
  int64_t wasted = 0;  ///< Further ones, from bank conflicts or from accesses that do not coalesce.
};

/// Since the last `configure`.
struct Statistics {
  int64_t launches = 0;
  int64_t graph_launches = 0;
  int64_t kernels = 0;  ///< The launches that were not captured, and all that the launched graphs hold.
  std::set<const void*> replaying_streams;
  int64_t captured = 0;  ///< Kernels, copies and calls of cuDNN or cuBLAS that went into graphs.
  int64_t allocations = 0;
  int64_t convolutions = 0;
  int64_t tensor_core_convolutions = 0;
  int64_t transformed_convolutions = 0;   ///< By Winograd's or Fourier's method.
  int64_t unrepeatable_convolutions = 0;  ///< Of an image, by an engine whose bits vary from run to run.
  int64_t products = 0;                   ///< The multiply-adds of the convolutions, and of those on tensor cores.
  int64_t tensor_core_products = 0;
  int64_t largest_workspace = 0;
  int64_t collectives = 0;
  Accesses shared, global;
  /// Those that move over 4 MB with under 80 blocks, or over 32 kB for each warp with under 512 warps.
  std::set<std::string> thin_launches;
  int64_t uploads = 0;
  int64_t downloads = 0;
  int64_t host_waits = 0;       ///< For a stream or a whole device.
  int64_t pageable_copies = 0;  ///< To or from host memory that is not pinned.
  std::set<int> opened;         ///< The devices on which a call needed a context, and CUDA would have made one.
};

Statistics statistics();

/// While it lives, this thread is in a context of its own, as a decoder makes one with `cuCtxCreate`.
class OwnContext {
 public:
  explicit OwnContext(int device);
  ~OwnContext();
  OwnContext(const OwnContext&) = delete;
  OwnContext& operator=(const OwnContext&) = delete;

  static bool is_current();
};

/// Changes the settings while it lives.
class Reconfigured {
 public:
  template <class Change>
  explicit Reconfigured(const Change& change) : before_(settings()) {
    Settings changed = before_;
    change(changed);
    configure(changed);
  }
  ~Reconfigured() { configure(before_); }
  Reconfigured(const Reconfigured&) = delete;
  Reconfigured& operator=(const Reconfigured&) = delete;

 private:
  Settings before_;
};

}  // namespace kinet::emulator
