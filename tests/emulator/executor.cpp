// Fibers share the state in this file without synchronisation, so it is built without TSan's instrumentation, and
// what runs on a fiber keeps to plain arrays: library templates might be linked in from instrumented files.
#include <kinet/tests/emulator/executor.h>
#include <kinet/tests/emulator/fiber.h>
#include <kinet/tests/emulator/shim.h>

#include <algorithm>
#include <utility>

uint3 threadIdx;
uint3 blockIdx;
dim3 blockDim;
dim3 gridDim;

namespace kinet::emulator {
namespace {

constexpr int lanes = 32;

enum class State : uint8_t { ready, at_barrier, at_shuffle, done };

struct Thread {
  uint3 index;
  State state;
  Fiber* fiber;
  int line;       // Of its barrier.
  bool vote;      // At a barrier, its own. After it, that of any thread.
  unsigned mask;  // These three describe its shuffle.
  int source;
  uint64_t value;
  void* brought;  // If it waits at an instruction of the whole warp in place of a shuffle, these two say which.
  void (*instruction)(void* const* lanes);
  PendingCopies copies;
};

struct StaticArray {
  void* address;
  size_t bytes;
};
constexpr int most_static_arrays = 16;

struct Block {
  const std::function<void()>* kernel;
  bool reversed;
  int size;
  int started;
  int startable;  // Those of the warps that have had their turn.
  int finished;
  Thread* current;
  Thread threads[max_block_threads];
  Fiber* fibers[max_block_threads];
  alignas(16) unsigned char shared[max_shared_bytes];
  size_t shared_bytes;  // The dynamic ones, and those of the static arrays that the launch has reached.
  StaticArray statics[most_static_arrays];
  int static_count;
  // For TSan: what the threads have handed to the scheduler, and what it has handed to them.
  char handed_in;
  char handed_out;

  Thread& in_turn(int turn) { return threads[reversed ? size - 1 - turn : turn]; }

  void enter(Thread& thread) {
    current = &thread;
    threadIdx = thread.index;
  }
} block;

// Lets TSan know that all that the threads have done so far comes before all that they do next.
void order_threads() { KINET_IF_TSAN(__tsan_acquire(&block.handed_in); __tsan_release(&block.handed_out)); }

// A fiber starts thread after thread until one has to wait, so most kernels hardly switch. TSan needs one each.
void serve(Fiber& fiber) {
  while (true) {
    do {
      Thread& thread = block.in_turn(block.started++);
      thread.fiber = &fiber;
      thread.copies.first = thread.copies.end = thread.copies.groups = 0;
      block.enter(thread);
      KINET_IF_TSAN(__tsan_acquire(&block.handed_out));
      (*block.kernel)();
      KINET_IF_TSAN(__tsan_release(&block.handed_in));
      thread.state = State::done;
      ++block.finished;
    } while (!under_tsan && block.started < block.startable);
    fiber.suspend();
  }
}

// Completes the shuffle of `first` if every lane that it names has arrived.
bool try_shuffle(int first) {
  const unsigned mask = block.threads[first].mask;
  const int base = first - first % lanes;
  Thread* warp = &block.threads[base];
  const auto named = [&](int lane) { return (mask >> lane & 1U) != 0; };
  uint64_t values[lanes];
  void* brought[lanes];
  for (int lane = 0; lane < lanes; ++lane) {
    values[lane] = named(lane) ? warp[lane].value : UINT64_MAX;
    if (named(lane) && (base + lane >= block.size || warp[lane].state != State::at_shuffle || warp[lane].mask != mask ||
                        warp[lane].instruction != block.threads[first].instruction)) {
      return false;
    }
    brought[lane] = warp[lane].brought;
  }
  if (block.threads[first].instruction != nullptr) block.threads[first].instruction(brought);
  for (int lane = 0; lane < lanes; ++lane) {
    if (!named(lane)) continue;
    warp[lane].value = values[warp[lane].source];
    warp[lane].state = State::ready;
  }
  return named(first - base);
}

// The turns from `begin` to `end` are one warp's. It runs until all its threads are done or at a barrier.
const char* run_warp(int begin, int end, int& fibers_used) {
  for (block.startable = end; block.started < end; ++fibers_used) {
    if (block.fibers[fibers_used] == nullptr) block.fibers[fibers_used] = new Fiber(serve);
    block.fibers[fibers_used]->resume();
  }
  while (true) {
    bool shuffling = false;
    for (int turn = begin; turn < end; ++turn) {
      Thread& thread = block.in_turn(turn);
      if (thread.state == State::ready) {
        block.enter(thread);
        thread.fiber->resume();
      }
      shuffling = shuffling || thread.state == State::at_shuffle;
    }
    if (!shuffling) return nullptr;
    bool released = false;
    for (int turn = begin; turn < end; ++turn) {
      Thread& thread = block.in_turn(turn);
      if (thread.state == State::at_shuffle)
        released = try_shuffle(static_cast<int>(&thread - block.threads)) || released;
    }
    if (!released) return "a shuffle names lanes that never reach it";
  }
}

// Called when every thread is done or at a barrier. Makes the latter ready, or says why they cannot be.
const char* release_threads() {
  int line = 0;
  bool any = false;
  for (int i = 0; i < block.size; ++i)
    any = any || (block.threads[i].state == State::at_barrier && block.threads[i].vote);
  for (int i = 0; i < block.size; ++i) {
    Thread& thread = block.threads[i];
    if (thread.state != State::at_barrier) continue;
    if (line != 0 && line != thread.line) return "threads of one block wait at different barriers";
    line = thread.line;
    thread.vote = any;
    thread.state = State::ready;
  }
  order_threads();
  return nullptr;
}

const char* execute_block() {
  block.started = block.finished = 0;
  order_threads();
  const char* fault = nullptr;
  const int first_warp = block.reversed ? (block.size - 1) % lanes + 1 : lanes;
  for (int fibers_used = 0; fault == nullptr && block.finished < block.size;) {
    for (int begin = 0, end = first_warp; fault == nullptr && begin < block.size; begin = end, end += lanes)
      fault = run_warp(begin, end < block.size ? end : block.size, fibers_used);
    if (fault == nullptr) fault = release_threads();
  }
  order_threads();
  if (fault == nullptr) return nullptr;
  for (Thread& thread : block.threads) thread.instruction = nullptr;
  for (Fiber*& fiber : block.fibers) delete std::exchange(fiber, nullptr);  // They stop inside the kernel.
  return fault;
}

uint3 position(uint64_t index, dim3 size) {
  return {static_cast<unsigned>(index % size.x), static_cast<unsigned>(index / size.x % size.y),
          static_cast<unsigned>(index / size.x / size.y)};
}

}  // namespace

const char* execute_grid(dim3 blocks, dim3 threads, size_t shared_bytes, bool reversed,
                         const std::function<void()>& thread, const std::function<void()>& after_block) {
  gridDim = blocks;
  blockDim = threads;
  block.kernel = &thread;
  block.reversed = reversed;
  block.shared_bytes = shared_bytes;
  block.static_count = 0;
  block.size = static_cast<int>(threads.x * threads.y * threads.z);
  for (int i = 0; i < block.size; ++i) block.threads[i].index = position(i, threads);
  KINET_IF_ASAN(ASAN_POISON_MEMORY_REGION(block.shared, max_shared_bytes));
  KINET_IF_ASAN(ASAN_UNPOISON_MEMORY_REGION(block.shared, shared_bytes));

  const uint64_t count = uint64_t{blocks.x} * blocks.y * blocks.z;
  for (uint64_t i = 0; i < count; ++i) {
    blockIdx = position(reversed ? count - 1 - i : i, blocks);
    std::fill_n(block.shared, shared_bytes, 0xFF);
    if (const char* fault = execute_block()) return fault;
    if (block.static_count > 0 && block.shared_bytes > default_shared_bytes)
      return "static and dynamic shared memory together are over 48 KiB";
    for (int k = 0; k < block.static_count; ++k) std::memset(block.statics[k].address, 0xFF, block.statics[k].bytes);
    if (after_block) after_block();
  }
  return nullptr;
}

void* dynamic_shared() { return block.shared; }

int lane() { return static_cast<int>(block.current - block.threads) % lanes; }

void note_static_shared(void* address, size_t bytes) {
  for (int k = 0; k < block.static_count; ++k) {
    if (block.statics[k].address == address) return;
  }
  if (block.static_count == most_static_arrays) std::abort();
  block.statics[block.static_count++] = {address, bytes};
  block.shared_bytes += bytes;
}

bool barrier(int line, bool vote) {
  Thread& thread = *block.current;
  thread.state = State::at_barrier;
  thread.line = line;
  thread.vote = vote;
  KINET_IF_TSAN(__tsan_release(&block.handed_in));
  thread.fiber->suspend();
  KINET_IF_TSAN(__tsan_acquire(&block.handed_out));
  return thread.vote;
}

PendingCopies& pending_copies() { return block.current->copies; }

void meet_warp(void* brought, void (*instruction)(void* const* lanes)) {
  Thread& thread = *block.current;
  thread.brought = brought;
  thread.instruction = instruction;
  shuffle(0xFFFFFFFFU, 0, 0);
  thread.instruction = nullptr;
}

uint64_t shuffle(unsigned mask, uint64_t value, int source) {
  Thread& thread = *block.current;
  thread.state = State::at_shuffle;
  thread.mask = mask;
  thread.value = value;
  thread.source = source;
  KINET_IF_TSAN(__tsan_release(&block.handed_in));  // Only the scheduler learns of it: a shuffle is no barrier.
  thread.fiber->suspend();
  return thread.value;
}

}  // namespace kinet::emulator
