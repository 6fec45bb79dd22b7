#include <kinet/core/cuda/stream.h>
#include <kinet/core/graph.h>

namespace kinet {

std::function<void()> capture_graph(const Stream& stream, const std::function<void()>& work) {
  cudaStream_t handle = stream.cuda().handle();
  const OnDevice on(stream.device());
  // In this mode other threads, the application's among them, may go on using CUDA as they like.
  check(cudaStreamBeginCapture(handle, cudaStreamCaptureModeThreadLocal), "cudaStreamBeginCapture");
  std::exception_ptr failure;
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  cudaGraph_t recorded = nullptr;
  const cudaError_t status = cudaStreamEndCapture(handle, &recorded);
  discard(status);
  const std::unique_ptr<CUgraph_st, decltype(&cudaGraphDestroy)> graph(recorded, cudaGraphDestroy);
  if (failure) std::rethrow_exception(failure);
  check(status, "cudaStreamEndCapture");
  cudaGraphExec_t made = nullptr;
  check(cudaGraphInstantiate(&made, graph.get(), 0), "cudaGraphInstantiate");
  const std::shared_ptr<CUgraphExec_st> executable(made, [device = stream.device()](cudaGraphExec_t old) {
    const OnDevice again(device, std::nothrow);
    discard(cudaGraphExecDestroy(old));
  });
  return [stream, executable] {
    const OnDevice again(stream.device());
    stream.cuda().launched("graph", cudaGraphLaunch(executable.get(), stream.cuda().handle()));
  };
}

}  // namespace kinet
