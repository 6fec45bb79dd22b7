#pragma once

#include <kinet/config.h>
#include <kinet/core/base/api.h>
#include <kinet/core/base/device.h>
#include <kinet/core/memory/memory_pool.h>

#include <cstddef>
#include <map>
#include <memory>

namespace kinet {

class CpuStream;
class CudaStream;
class StreamBackend;

/// How a stream computes. On a GPU, `tf32` rounds the operands of convolutions and matrix products, and with `fp16` and
/// `bf16` a network also stores its activations in 16 bits. All three use tensor cores. A CPU with bfloat16
/// instructions rounds the operands of its convolutions in `bf16`. In every other case it computes in `fp32`.
enum class Precision : uint8_t { fp32, tf32, fp16, bf16 };

/// Reads one of those names.
KINET_API Precision parse_precision(std::string_view name);
KINET_API std::ostream& operator<<(std::ostream& out, Precision precision);

/// An amount of work given to a GPU.
struct LaunchTally {
  int64_t launches = 0;  ///< Kernels, copies and calls of NVIDIA's libraries.
  int64_t bytes = 0;     ///< All that they read and write.

  LaunchTally operator+(const LaunchTally& other) const { return {launches + other.launches, bytes + other.bytes}; }
  LaunchTally operator-(const LaunchTally& other) const { return {launches - other.launches, bytes - other.bytes}; }
  bool operator==(const LaunchTally& other) const = default;
};

using KernelTallies = std::map<std::string_view, LaunchTally>;

struct StreamOptions {
  int threads = 0;  ///< For the CPU. 0 takes `available_cpus()`.
  Precision precision = Precision::fp32;
  /// Lets the CPU convolve with fewer multiplications, which costs about a decimal digit. KINET_WINOGRAD=0 forbids it.
  bool winograd = true;
};

/// A point in a stream's work. The default one has been reached.
class KINET_API Event {
 public:
  class Mark;

  Event() = default;
  explicit Event(std::shared_ptr<Mark> mark) : mark_(std::move(mark)) {}

  /// Does not wait. Throws if the stream has failed.
  bool reached() const;
  const Mark* mark() const { return mark_.get(); }

 private:
  std::shared_ptr<Mark> mark_;
};

/// A handle to an ordered queue of work on one device, with its own memory pool and, on the CPU, threads.
/// Every tensor belongs to a stream, and ops run on the stream of their inputs.
class KINET_API Stream {
 public:
  /// The device's shared stream.
  Stream(Device device = Device::cpu());  // NOLINT(google-explicit-constructor): a device stands for its stream.
  /// A new stream. A GPU is probed first, so a missing device or a build for another card fails here.
  static Stream create(Device device, const StreamOptions& options = {});
  /// A CPU stream whose tensors `device` can copy to and from without making the host wait.
  static Stream staging(Device device);

  Device device() const;
  /// On the CPU it is `fp32`, unless `bf16` was asked for and the processor has that.
  Precision precision() const;
  MemoryPool& pool() const;

  /// All that has been enqueued so far. A graph counts as what it holds, each time it is launched. The CPU counts
  /// nothing.
  LaunchTally tally() const;
  KernelTallies tally_by_kernel() const;

  void synchronize() const;
  Event record() const;
  /// Later work on this stream waits for `event`. The host does not.
  void wait(const Event& event) const;
  /// Enqueues a copy between this device's memory and the host's, or inside this device. If the host's memory is
  /// not pinned, this also waits for the copy, so the caller may free that memory at once.
  void copy(void* to, const void* from, size_t bytes) const;

  /// Where a GPU's kernel stores an index that is out of range, which the next wait then reports. Null on the CPU.
  int64_t* bad_index() const;

  /// Enqueues a kernel: a struct with `run` overloads for both backends.
  template <class Kernel>
  void launch(const Kernel& kernel) const {
#if KINET_WITH_CUDA
    if (device().is_cuda()) return run(cuda(), kernel);
#endif
    run(cpu(), kernel);
  }

  StreamBackend& backend() const;
  CpuStream& cpu() const;
  CudaStream& cuda() const;

  bool operator==(const Stream& other) const = default;

 private:
  explicit Stream(std::shared_ptr<StreamBackend> backend) : backend_(std::move(backend)) {}

  std::shared_ptr<StreamBackend> backend_;
};

}  // namespace kinet
