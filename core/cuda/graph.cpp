#include <kinet/core/base/error.h>
#include <kinet/core/cuda/stream.h>
#include <kinet/core/graph.h>

#include <utility>

namespace kinet {
namespace {

struct KeptGraphLog {
  explicit KeptGraphLog(CudaStream& /*stream*/) {}

  std::mutex mutex;
  GraphLog log;
};

template <class Use>
auto with_graph_log(const Stream& stream, const Use& use) {
  auto& kept = stream.cuda().attachment<KeptGraphLog>();
  const std::lock_guard lock(kept.mutex);
  return use(kept.log);
}

// One call of cuDNN or cuBLAS may launch several kernels, and only a graph shows them.
void count_hidden_launches(cudaGraph_t graph, KernelTallies& contents) {
  size_t nodes = 0;
  check(cudaGraphGetNodes(graph, nullptr, &nodes), "cudaGraphGetNodes");
  auto hidden = static_cast<int64_t>(nodes);
  for (const auto& entry : contents) hidden -= entry.second.launches;
  if (hidden != 0) contents["others inside library calls"].launches = hidden;
}

/// The graphs that one capture has made so far.
class GraphRecorder {
 public:
  explicit GraphRecorder(CudaStream& stream) : stream_(stream) {}

  // In this mode other threads, the application's among them, may go on using CUDA as they like.
  void begin() {
    check(cudaStreamBeginCapture(stream_.handle(), cudaStreamCaptureModeThreadLocal), "cudaStreamBeginCapture");
    contents_.clear();
    stream_.divert_tallies(&contents_);
    open_ = true;
  }

  /// Unless the work has failed, adds the launch of the graph to `steps`.
  void end(const std::exception_ptr& failure = nullptr) {
    if (!std::exchange(open_, false)) std::rethrow_exception(failure);
    stream_.divert_tallies(nullptr);
    cudaGraph_t recorded = nullptr;
    const cudaError_t status = cudaStreamEndCapture(stream_.handle(), &recorded);
    discard(status);
    const std::unique_ptr<CUgraph_st, decltype(&cudaGraphDestroy)> graph(recorded, cudaGraphDestroy);
    if (status == cudaErrorStreamCaptureInvalidated) {
      fail(
          "the work waited for the GPU, as reading a tensor's value does, or another thread called "
          "cudaDeviceSynchronize");
    }
    if (failure) std::rethrow_exception(failure);
    check(status, "cudaStreamEndCapture");
    count_hidden_launches(graph.get(), contents_);
    cudaGraphExec_t made = nullptr;
    check(cudaGraphInstantiate(&made, graph.get(), 0), "cudaGraphInstantiate");
    const std::shared_ptr<CUgraphExec_st> executable(made, [device = stream_.device()](cudaGraphExec_t old) {
      const OnDevice on(device, std::nothrow);
      discard(cudaGraphExecDestroy(old));
    });
    steps.emplace_back([&stream = stream_, executable, contents = contents_] {
      const OnDevice on(stream.device());
      stream.launched_graph(cudaGraphLaunch(executable.get(), stream.handle()), contents);
    });
  }

  std::vector<std::function<void()>> steps;

 private:
  CudaStream& stream_;
  KernelTallies contents_;
  bool open_ = false;
};

std::vector<std::function<void()>> record_steps(CudaStream& stream, const std::function<void()>& work) {
  const OnDevice on(stream.device());
  auto& recorder = stream.attachment<GraphRecorder>();
  recorder.begin();
  std::exception_ptr failure;
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  try {
    recorder.end(failure);
  } catch (...) {
    recorder.steps.clear();
    throw;
  }
  return std::exchange(recorder.steps, {});
}

}  // namespace

std::function<void()> capture_graph(const Stream& stream, const std::function<void()>& work) {
  return [stream, steps = record_steps(stream.cuda(), work)] {
    for (const std::function<void()>& step : steps) step();
    with_graph_log(stream, [](GraphLog& log) { ++log.launches; });
  };
}

void cut_graph(const Stream& stream, const std::function<void()>& between) {
  const OnDevice on(stream.device());
  auto& recorder = stream.cuda().attachment<GraphRecorder>();
  recorder.end();
  recorder.steps.push_back(between);
  recorder.begin();
}

GraphLog graph_log(const Stream& stream) {
  return stream.device().is_cuda() ? with_graph_log(stream, [](const GraphLog& log) { return log; }) : GraphLog();
}

void note_graph_failure(const Stream& stream, const std::string& failure) {
  with_graph_log(stream, [&](GraphLog& log) {
    if (log.failure.empty()) log.failure = failure;
  });
}

}  // namespace kinet
