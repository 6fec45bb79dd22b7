// The k-th accesses of a warp's lanes are taken for one instruction. That holds while a lane that sits one out says so.
#include <dlfcn.h>
#include <kinet/core/base/environment.h>
#include <kinet/core/base/error.h>
#include <kinet/core/base/host_device.h>
#include <kinet/tests/emulator/accesses.h>
#include <kinet/tests/emulator/executor.h>
#include <kinet/tests/emulator/machine.h>
#include <kinet/tests/emulator/shim.h>

#include <algorithm>
#include <fstream>

namespace kinet::emulator {
namespace {

constexpr size_t lanes_in_warp = 32;

std::vector<std::vector<uintptr_t>> noted;  // By each thread of the block.

bool is_shared(uintptr_t address) { return address - reinterpret_cast<uintptr_t>(dynamic_shared()) < max_shared_bytes; }

// Eight lanes at a time get a pass, in which each of the eight groups of banks gives 128 bits.
void count_shared(const uintptr_t* addresses, Accesses& counts) {
  for (const uintptr_t* first = addresses; first != addresses + lanes_in_warp; first += 8) {
    int in_group[8] = {};
    for (const uintptr_t address : std::set(first, first + 8)) in_group[address / 16 % 8] += address != 0 ? 1 : 0;
    counts.needed += 1;
    counts.wasted += std::max(*std::max_element(in_group, in_group + 8) - 1, 0);
  }
}

void count_global(const uintptr_t* addresses, Accesses& counts) {
  std::set<uintptr_t> chunks(addresses, addresses + lanes_in_warp);
  chunks.erase(0);
  std::set<uintptr_t> sectors;
  for (const uintptr_t address : chunks) sectors.insert(address / 32);
  const int64_t needed = (std::ssize(chunks) + 1) / 2;
  counts.needed += needed;
  counts.wasted += std::ssize(sectors) - needed;
}

}  // namespace

bool counting_accesses = false;

void note_access(const void* address) {
  const size_t thread = threadIdx.x + blockDim.x * (threadIdx.y + size_t{blockDim.y} * threadIdx.z);
  noted.resize(std::max(noted.size(), thread / lanes_in_warp * lanes_in_warp + lanes_in_warp));
  noted[thread].push_back(reinterpret_cast<uintptr_t>(address));
}

void count_block_accesses(Statistics& statistics) {
  for (size_t first = 0; first < noted.size(); first += lanes_in_warp) {
    for (size_t k = 0;; ++k) {
      uintptr_t addresses[lanes_in_warp] = {};
      bool any = false;
      for (size_t i = 0; i < lanes_in_warp; ++i) {
        if (k < noted[first + i].size()) addresses[i] = noted[first + i][k], any = true;
      }
      if (!any) break;
      if (is_shared(addresses[0])) {
        count_shared(addresses, statistics.shared);
      } else {
        count_global(addresses, statistics.global);
      }
    }
  }
  noted.clear();
}

// For tests/machine_code.py, which finds the kernel's name by its place in the program.
void note_kernel(const void* kernel, dim3 threads, size_t shared_bytes) {
  static const std::string path = env::word("KINET_EMULATED_LAUNCH_LOG");
  if (path.empty()) return;
  Dl_info program{};
  dladdr(kernel, &program);
  const std::string line = text(static_cast<const char*>(kernel) - static_cast<const char*>(program.dli_fbase), " ",
                                threads.x * threads.y * threads.z, " ", shared_bytes, "\n");
  const Machine::Access locked;
  static std::set<std::string> logged;
  if (logged.insert(line).second) std::ofstream(path, std::ios::app) << line;
}

void note_job(const char* name, int64_t bytes, dim3 blocks, dim3 threads) {
  const int64_t count = int64_t{blocks.x} * blocks.y * blocks.z;
  const int64_t warps = count * ceil_div<int64_t>(int64_t{threads.x} * threads.y * threads.z, lanes_in_warp);
  if ((bytes > 4'000'000 && count < 80) || warps < std::min<int64_t>(bytes / 32'000, 512)) {
    Machine::Access()->statistics.thin_launches.insert(
        text(name, ": ", bytes, " bytes in ", count, " blocks with ", warps, " warps"));
  }
}

}  // namespace kinet::emulator
