#include <kinet/core/base/environment.h>
#include <kinet/core/base/error.h>
#include <kinet/core/base/option.h>
#include <kinet/core/cuda/faults.h>
#include <kinet/core/cuda/memory.h>
#include <kinet/core/cuda/stream.h>
#include <kinet/kernels_hash.h>

#include <algorithm>

namespace kinet {
namespace {

class CudaEvent final : public Event::Mark {
 public:
  explicit CudaEvent(std::shared_ptr<const CudaStream> stream) : stream_(std::move(stream)) {
    stream_->check_queued(cudaEventCreateWithFlags(&handle_, cudaEventDisableTiming), "cudaEventCreate");
  }
  ~CudaEvent() override {
    const OnDevice on(stream_->device(), std::nothrow);
    discard(cudaEventDestroy(handle_));
  }

  cudaEvent_t handle() const { return handle_; }

  bool reached() const override {
    const OnDevice on(stream_->device());
    const cudaError_t status = cudaEventQuery(handle_);
    discard(status);
    if (status != cudaErrorNotReady) stream_->check_queued(status, "cudaEventQuery");
    if (status == cudaSuccess) stream_->check_bad_index();
    return status == cudaSuccess;
  }

 private:
  std::shared_ptr<const CudaStream> stream_;
  cudaEvent_t handle_ = nullptr;
};

cudaMemoryType kind_of_memory(const void* address) {
  cudaPointerAttributes memory{};
  check(cudaPointerGetAttributes(&memory, address), "cudaPointerGetAttributes");
  return memory.type;
}

void probe(CudaStream& stream) {
  const OnDevice on(stream.device());
  const cudaError_t status = launch_probe(stream.handle());
  if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorUnsupportedPtxVersion ||
      status == cudaErrorInvalidDeviceFunction) {
    const GpuInfo gpu = gpu_info(stream.device());
    if (gpu.architecture < 75) {
      fail(stream.device(), " (", gpu.name, ") is sm_", gpu.architecture,
           ", but kinet needs sm_75 (Turing) or later. Use ", option("device", "cpu"), ".");
    }
    fail(stream.device(), " (", gpu.name, ") is sm_", gpu.architecture, ", but this build has kernels for ",
         KINET_CUDA_ARCHITECTURES, ": ", describe(status), ". Rebuild with `make CUDA_ARCHS=", gpu.architecture,
         "` (CMake: -DCMAKE_CUDA_ARCHITECTURES=", gpu.architecture, "), or use ", option("device", "cpu"), ".");
  }
  stream.launched("probe", status);
  stream.synchronize();
}

std::string tuning_file(const GpuInfo& gpu) {
  if (env::cache_folder().empty()) return "";
  int driver = 0;
  check(cudaDriverGetVersion(&driver), "cudaDriverGetVersion");
  std::string name =
      text(gpu.name, " sm", gpu.architecture, "x", gpu.multiprocessors, " driver", driver, " " KINET_KERNELS_HASH);
  std::replace_if(
      name.begin(), name.end(), [](unsigned char c) { return std::isalnum(c) == 0; }, '-');
  return text(env::cache_folder(), "/tuning/", name, ".tsv");
}

}  // namespace

void require_bfloat16(Device device) {
  if (compiled_architecture(device) >= 80) return;
  const GpuInfo gpu = gpu_info(device);
  if (gpu.architecture >= 80) {
    fail(device, " (", gpu.name,
         ") runs this build's kernels for sm_75, which have no bf16. Rebuild with `make CUDA_ARCHS=", gpu.architecture,
         "`, or use ", option("precision", "fp16"), ".");
  }
  fail(device, " (", gpu.name, ") is older than sm_80, and has no bf16. Use ", option("precision", "fp16"),
       " or fp32.");
}

std::shared_ptr<StreamBackend> make_cuda_stream(Device device, Precision precision) {
  require_gpu(device);
  auto stream = std::make_shared<CudaStream>(device, precision);
  probe(*stream);
  if (precision == Precision::bf16) require_bfloat16(device);
  Tuning& tuning = stream->tuning();
  tuning.fuses = (precision == Precision::fp16 || precision == Precision::bf16) &&
                 compiled_architecture(device) >= 80 && env::fusion();
  const int architecture = stream->gpu().architecture;
  tuning.sums_in_half = architecture != 80 && (architecture < 90 || architecture >= 120);
  if (env::tune()) tuning.share(tuning_file(stream->gpu()));
  tuning.enabled = env::tune() && env::pool() && !env::sync();  // The other two put waits between the kernels.
  return stream;
}

CudaStream& Stream::cuda() const {
  if (!device().is_cuda()) fail("a CUDA kernel was given a CPU stream");
  return static_cast<CudaStream&>(*backend_);
}

CudaStream::CudaStream(Device device, Precision precision)
    : StreamBackend(device, device_memory(device), precision, gpu_info(device)), wait_after_launch_(env::sync()) {
  const OnDevice on(device);
  check(cudaStreamCreateWithFlags(&handle_, cudaStreamNonBlocking), "cudaStreamCreate");
}

CudaStream::~CudaStream() {
  const OnDevice on(device(), std::nothrow);
  discard(cudaStreamSynchronize(handle_));
  attachments_.clear();
  if (bad_index_ != nullptr) discard(cudaFreeHost(bad_index_));
  discard(cudaStreamDestroy(handle_));
}

void CudaStream::launched(const char* kernel, cudaError_t status, int64_t bytes) {
  check_launch(kernel, status);
  count(kernel, {1, bytes});
}

void CudaStream::launched_graph(cudaError_t status, const KernelTallies& contents) {
  check_launch("graph", status);
  for (const auto& [kernel, work] : contents) count(kernel, work);
}

void CudaStream::count(std::string_view kernel, const LaunchTally& work) {
  const std::lock_guard lock(tallies_mutex_);
  LaunchTally& sum = (*counting_in_)[kernel];
  sum = sum + work;
}

void CudaStream::divert_tallies(KernelTallies* captured) {
  const std::lock_guard lock(tallies_mutex_);
  counting_in_ = captured != nullptr ? captured : &tallies_;
}

KernelTallies CudaStream::tallies() const {
  const std::lock_guard lock(tallies_mutex_);
  return tallies_;
}

void CudaStream::check_launch(const char* kernel, cudaError_t status) const {
  const NotedLaunch launch{kernel, current_call_site()};
  if (status != cudaSuccess) {
    const OnDevice on(device());
    // A fault of earlier work is sticky, so the stream shows it too. A refused launch leaves the stream healthy.
    discard(status);
    if (cudaStreamQuery(handle_) == status) check_queued(status, "a launch");
    discard(status);
    fail<RefusedLaunch>(launch.describe(device()), ", failed: ", describe(status));
  }
  if (wait_after_launch_) {
    const OnDevice on(device());
    status = cudaStreamSynchronize(handle_);
    discard(status);
    if (status != cudaSuccess) fail(launch.describe(device()), ", failed: ", describe(status));
    if (bad_index_ != nullptr) check_bad_index(launch.describe(device()));
  }
  note_launch(device(), launch);
}

void CudaStream::check_queued(cudaError_t status, const char* call) const {
  if (status == cudaSuccess) return;
  discard(status);
  blame_earlier_launches(device(), status, call);
}

int64_t* CudaStream::bad_index() {
  std::call_once(bad_index_made_, [&] {
    void* memory = pinned_memory(device())->allocate(sizeof(int64_t));
    if (memory == nullptr) fail<OutOfMemory>("out of pinned memory on the host.");
    bad_index_ = new (memory) int64_t(0);
  });
  return bad_index_;
}

void CudaStream::check_bad_index(const std::string& culprit) const {
  const int64_t index = bad_index_ != nullptr ? std::atomic_ref(*bad_index_).exchange(0) : 0;
  if (index == 0) return;
  if (!culprit.empty()) fail(culprit, ": the index ", index, " is out of range");
  fail("an earlier gather, index_select or embedding on ", device(), " was given the index ", index,
       ", which is out of range. KINET_SYNC=1 names the call.");
}

void CudaStream::synchronize() {
  const OnDevice on(device());
  check_queued(cudaStreamSynchronize(handle_), "cudaStreamSynchronize");
  check_bad_index();
}

Event CudaStream::record() {
  const OnDevice on(device());
  auto event = std::make_shared<CudaEvent>(shared_from_this());
  check_queued(cudaEventRecord(event->handle(), handle_), "cudaEventRecord");
  return Event(std::move(event));
}

void CudaStream::wait(const Event& event) {
  if (event.mark() == nullptr) return;
  const OnDevice on(device());
  check_queued(cudaStreamWaitEvent(handle_, static_cast<const CudaEvent*>(event.mark())->handle(), 0),
               "cudaStreamWaitEvent");
}

void CudaStream::copy(void* to, const void* from, size_t bytes) {
  const OnDevice on(device());
  const cudaMemoryType target = kind_of_memory(to);
  const cudaMemoryType source = kind_of_memory(from);
  check_queued(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, handle_), "cudaMemcpyAsync");
  const auto size = static_cast<int64_t>(bytes);
  if (source != cudaMemoryTypeDevice) {
    count("upload", {1, size});
  } else if (target != cudaMemoryTypeDevice) {
    count("download", {1, size});
  } else {
    count("copy", {1, 2 * size});
  }
  // CUDA only says that such a copy might end before the call returns.
  if (source == cudaMemoryTypeUnregistered || target == cudaMemoryTypeUnregistered) synchronize();
}

}  // namespace kinet
