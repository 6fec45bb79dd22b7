#pragma once

#include <vector_types.h>

#include <functional>

namespace kinet::emulator {

constexpr unsigned max_block_threads = 1024;
/// Static and dynamic together, on every architecture, for a kernel that has not opted in to more.
constexpr size_t default_shared_bytes = size_t{48} << 10;
/// What any card gives a kernel that has.
constexpr size_t max_shared_bytes = size_t{227} << 10;

/// Runs `thread` for every thread of a grid, block after block. A warp runs as far as it can before the next one
/// starts. Returns null, or what the kernel did wrong. Only one host thread at a time may call it.
const char* execute_grid(dim3 blocks, dim3 threads, size_t shared_bytes, bool reversed,
                         const std::function<void()>& thread, const std::function<void()>& after_block = {});

/// Waits for all lanes of the calling thread's warp. Then `instruction` is called once, with what each of them brought.
void meet_warp(void* brought, void (*instruction)(void* const* lanes));

}  // namespace kinet::emulator
