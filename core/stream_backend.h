#pragma once

#include <kinet/core/memory/memory_pool.h>
#include <kinet/core/stream.h>
#include <kinet/core/tuning.h>

namespace kinet {

class Event::Mark {
 public:
  virtual ~Mark() = default;
  virtual bool reached() const = 0;
};

/// What `Stream` needs from a kind of device.
class StreamBackend {
 public:
  StreamBackend(Device device, std::unique_ptr<SystemMemory> memory, Precision precision = Precision::fp32,
                GpuInfo gpu = {})
      : device_(device),
        precision_(precision),
        pool_(std::make_shared<MemoryPool>(std::move(memory))),
        gpu_(std::move(gpu)) {}
  virtual ~StreamBackend() = default;

  Device device() const { return device_; }
  Precision precision() const { return precision_; }
  MemoryPool& pool() { return *pool_; }
  const std::shared_ptr<MemoryPool>& shared_pool() const { return pool_; }
  /// New tensors come from `other` until it is swapped back. Work that is replayed needs memory that nothing else gets.
  void swap_pool(std::shared_ptr<MemoryPool>& other) { pool_.swap(other); }

  Tuning& tuning() { return tuning_; }
  /// Empty for the CPU.
  const GpuInfo& gpu() const { return gpu_; }

  virtual KernelTallies tallies() const { return {}; }
  virtual int64_t* bad_index() { return nullptr; }
  virtual void synchronize() = 0;
  virtual Event record() = 0;
  virtual void wait(const Event& event) = 0;
  virtual void copy(void* to, const void* from, size_t bytes) = 0;

 private:
  Device device_;
  Precision precision_;
  std::shared_ptr<MemoryPool> pool_;
  Tuning tuning_;
  GpuInfo gpu_;
};

// These two come from core/cuda/. In a build without CUDA they throw.
std::shared_ptr<StreamBackend> make_cuda_stream(Device device, Precision precision);
std::unique_ptr<SystemMemory> pinned_memory(Device device);

}  // namespace kinet
