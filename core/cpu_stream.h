#pragma once

#include <kinet/core/base/host_device.h>
#include <kinet/core/stream_backend.h>
#include <kinet/core/threads/thread_pool.h>

#include <cstring>

namespace kinet {

/// What the CPU's convolutions, correlations and attention multiply. Sums and tensors are always float32.
enum class Operands : uint8_t { float32, bfloat16, simulated_bfloat16 };

/// What a stream of that precision gets on this processor. With KINET_CPU_BF16=0 it is never bfloat16, and with 1 that
/// is simulated if need be.
Operands cpu_operands(Precision precision);

/// The CPU's stream. Its work is done by the time a call returns.
class CpuStream final : public StreamBackend {
 public:
  CpuStream(int threads, std::unique_ptr<SystemMemory> memory, bool winograd = false,
            Operands operands = Operands::float32)
      : StreamBackend(Device::cpu(), std::move(memory),
                      operands == Operands::float32 ? Precision::fp32 : Precision::bf16),
        threads_(threads),
        winograd_(winograd),
        operands_(operands) {}

  /// For packed weights. They last, and would pin the segments that activations come and go in.
  const std::shared_ptr<MemoryPool>& lasting_pool() const { return lasting_pool_; }
  bool allows_winograd() const { return winograd_; }
  Operands operands() const { return operands_; }
  ThreadPool& threads() { return threads_; }

  /// How many of `count` items make a piece: `most`, or fewer if each thread would not get several tasks. A piece is
  /// `ways` tasks. No result may depend on it.
  int64_t grain_to_share(int64_t count, int64_t most, int64_t ways = 1) const {
    return lesser(most, greater<int64_t>(count * ways / (int64_t{8} * threads_.threads()), 1));
  }

  /// Calls `body(begin, end)` on pieces of 0..count-1, each `grain` long but the last.
  template <class Body>
  void for_ranges(int64_t count, int64_t grain, const Body& body) {
    threads_.run(ceil_div(count, grain),
                 [&](int64_t piece, int) { body(piece * grain, lesser(count, (piece + 1) * grain)); });
  }

  /// The sum of `body(begin, end)` over the same pieces, added in order: the thread count does not change it.
  template <class Body>
  double sum_ranges(int64_t count, int64_t grain, const Body& body) {
    const int64_t pieces = ceil_div(count, grain);
    const Scratch<double> sums(pool(), pieces);
    for_ranges(count, grain, [&](int64_t begin, int64_t end) { sums[begin / grain] = body(begin, end); });
    double total = 0;
    for (int64_t piece = 0; piece < pieces; ++piece) total += sums[piece];
    return total;
  }

  void synchronize() override {}
  Event record() override { return {}; }
  void wait(const Event& event) override {
    while (!event.reached()) std::this_thread::yield();
  }
  void copy(void* to, const void* from, size_t bytes) override { std::memcpy(to, from, bytes); }

 private:
  ThreadPool threads_;
  bool winograd_;
  Operands operands_;
  std::shared_ptr<MemoryPool> lasting_pool_ = std::make_shared<MemoryPool>(host_memory());
};

/// Items per piece that make a piece worth a thread, when one item costs about `work` simple operations.
inline int64_t grain_for(int64_t work) { return greater<int64_t>(1, 16384 / greater<int64_t>(work, 1)); }

}  // namespace kinet
