#include <kinet/core/cuda/launch.cuh>

namespace kinet {
namespace {

__global__ void __launch_bounds__(block_size, resident_blocks) probe_kernel() {}

}  // namespace

cudaError_t launch_probe(cudaStream_t stream) { return try_launch(stream, probe_kernel, Grid::over(1)); }

int compiled_architecture(Device device) {
  const OnDevice on(device);
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, reinterpret_cast<const void*>(probe_kernel)), "cudaFuncGetAttributes");
  return attributes.ptxVersion;
}

}  // namespace kinet
