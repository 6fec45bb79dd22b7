// Stands in for this folder in a build without the CUDA toolkit.
#include <kinet/core/base/error.h>
#include <kinet/core/base/option.h>
#include <kinet/core/cuda/memory.h>
#include <kinet/core/cuda/report.h>
#include <kinet/core/foreign.h>
#include <kinet/core/graph.h>
#include <kinet/core/stream_backend.h>

namespace kinet {
namespace {

[[noreturn]] void refuse(Device device) {
  fail("cannot use ", device, ": ", find_gpus().why_none,
       ". Install the CUDA toolkit, cuDNN and NCCL and run `make clean all`, or use ", option("device", "cpu"), ".");
}

}  // namespace

GpuCensus find_gpus() { return {.why_none = "this build has no CUDA support"}; }
GpuInfo gpu_info(Device device) { refuse(device); }

void bind_thread(Device device) {
  if (device.is_cuda()) refuse(device);
}

std::shared_ptr<StreamBackend> make_cuda_stream(Device device, Precision /*precision*/) { refuse(device); }
std::unique_ptr<SystemMemory> device_memory(Device device) { refuse(device); }
std::unique_ptr<SystemMemory> pinned_memory(Device device) { refuse(device); }
CudaStreamHandle cuda_handle(const Stream& stream) { refuse(stream.device()); }
void order_streams(Device device, CudaStreamHandle /*earlier*/, CudaStreamHandle /*later*/) { refuse(device); }
std::function<void()> capture_graph(const Stream& stream, const std::function<void()>& /*work*/) {
  refuse(stream.device());
}
void cut_graph(const Stream& stream, const std::function<void()>& /*between*/) { refuse(stream.device()); }
double device_seconds(const Stream& stream, const std::function<void()>& /*work*/) { refuse(stream.device()); }
GraphLog graph_log(const Stream& /*stream*/) { return {}; }
void note_graph_failure(const Stream& stream, const std::string& /*failure*/) { refuse(stream.device()); }
bool can_reach(Device device, const void* /*address*/, Device /*asking*/) { return !device.is_cuda(); }
bool can_reach(Device device, const void* /*address*/) { return !device.is_cuda(); }
std::vector<Component> cuda_components() { return {}; }

}  // namespace kinet
