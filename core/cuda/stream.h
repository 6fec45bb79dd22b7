#pragma once

#include <kinet/core/base/call_site.h>
#include <kinet/core/cuda/runtime.h>
#include <kinet/core/stream_backend.h>

#include <atomic>
#include <typeindex>

namespace kinet {

/// A non-blocking CUDA stream that notes its launches, so that a fault can be traced to an op.
class CudaStream final : public StreamBackend, public std::enable_shared_from_this<CudaStream> {
 public:
  CudaStream(Device device, Precision precision);
  ~CudaStream() override;

  cudaStream_t handle() const { return handle_; }

  /// Follows every kernel or library call that enqueues work. Throws if `status` is a failure, and with
  /// KINET_SYNC=1 also waits for the work and throws if that fails. Counts one launch, which reads and writes `bytes`.
  /// `kernel` must outlive the stream, as a literal does.
  void launched(const char* kernel, cudaError_t status, int64_t bytes = 0);
  /// `launched` for a graph, which counts as its `contents`.
  void launched_graph(cudaError_t status, const KernelTallies& contents);
  /// Until it is called with null, launches count in `captured` and not for the stream.
  void divert_tallies(KernelTallies* captured);
  /// Throws if `status` is a failure, listing the last launches: work queued earlier may be the cause.
  void check_queued(cudaError_t status, const char* call) const;

  /// Throws, once, if a kernel has met an index that is out of range. `culprit` names the kernel.
  void check_bad_index(const std::string& culprit = "") const;

  /// This stream's one `Attachment`, such as a cuDNN handle with its plans, made from the stream on first use.
  template <class Attachment>
  Attachment& attachment() {
    const std::lock_guard lock(attachments_mutex_);
    std::shared_ptr<void>& entry = attachments_[typeid(Attachment)];
    if (!entry) entry = std::make_shared<Attachment>(*this);
    return *static_cast<Attachment*>(entry.get());
  }

  KernelTallies tallies() const override;
  int64_t* bad_index() override;
  void synchronize() override;
  Event record() override;
  void wait(const Event& event) override;
  void copy(void* to, const void* from, size_t bytes) override;

 private:
  void check_launch(const char* kernel, cudaError_t status) const;
  void count(std::string_view kernel, const LaunchTally& work);

  bool wait_after_launch_;
  cudaStream_t handle_ = nullptr;
  mutable std::mutex tallies_mutex_;
  KernelTallies tallies_;
  KernelTallies* counting_in_ = &tallies_;
  std::once_flag bad_index_made_;
  std::atomic<int64_t*> bad_index_ = nullptr;  // In pinned memory, so that no copy is needed. 0 is no fault.
  std::mutex attachments_mutex_;
  std::map<std::type_index, std::shared_ptr<void>> attachments_;
};

/// Runs a trivial kernel and returns CUDA's verdict on it.
cudaError_t launch_probe(cudaStream_t stream);

/// The architecture that the kernels on `device` were compiled for. It is older than the card if that runs an earlier
/// card's PTX, and then the kernels lack what that one lacks.
int compiled_architecture(Device device);
/// Throws unless the kernels on `device` have bfloat16.
void require_bfloat16(Device device);

}  // namespace kinet
