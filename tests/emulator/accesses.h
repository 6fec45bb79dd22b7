#pragma once

#include <kinet/tests/emulator/emulator.h>
#include <vector_types.h>

namespace kinet::emulator {

/// Writes a launch to the log that tests/machine_code.py reads, if there is one.
void note_kernel(const void* kernel, dim3 threads, size_t shared_bytes);

/// Adds the accesses that the threads of a block have noted to the counts, and forgets them.
void count_block_accesses(Statistics& statistics);

}  // namespace kinet::emulator
