// The CUDA runtime: streams, events, kernel launches and graphs.
#include <kinet/core/base/error.h>
#include <kinet/tests/emulator/executor.h>
#include <kinet/tests/emulator/machine.h>
#include <kinet/tests/emulator/shim.h>

#include <kinet/tests/emulator/accesses.h>
#include <climits>
#include <utility>

using kinet::emulator::Capture;
using kinet::emulator::conclude;
using kinet::emulator::Machine;
using kinet::emulator::Queue;

struct CUstream_st {};

struct CUevent_st {
  int device;
  std::shared_ptr<Queue> queue;  // Null until it is recorded.
  uint64_t position = 0;
  bool asked = false;
  std::shared_ptr<Capture> capture;
  kinet::emulator::Progress captured;
  double seconds = 0;
};

struct CUgraph_st {
  int device;
  std::vector<kinet::emulator::Task> tasks;
  size_t nodes;
};

struct CUgraphExec_st : CUgraph_st {};

namespace {

/// Calls `body(machine, queue)` if the stream exists and its device has not faulted.
template <class Body>
cudaError_t on_stream(cudaStream_t stream, const Body& body) {
  const Machine::Access machine;
  machine->open_current();
  const std::shared_ptr<Queue> queue = machine->queue(stream);
  if (!queue)
    return conclude(machine->refuse(cudaErrorInvalidResourceHandle, "the default stream, or a destroyed one"));
  if (const cudaError_t fault = machine->fault(queue->device)) return conclude(fault);
  return conclude(body(*machine, queue));
}

cudaError_t refuse_wait_in_capture(Machine& machine) {
  machine.spoil_captures();
  return machine.refuse(cudaErrorStreamCaptureUnsupported, "a wait on the host");
}

cudaError_t poll(Machine& machine, Queue& queue, uint64_t position) {
  const bool reached = machine.advance(queue, position);
  if (const cudaError_t fault = machine.fault(queue.device)) return fault;
  return reached ? cudaSuccess : cudaErrorNotReady;
}

bool counts_down_to_zero(int64_t& counter) { return counter > 0 && --counter == 0; }

cudaError_t check_launch(Machine& machine, const Queue& queue, const void* kernel, dim3 blocks, dim3 threads,
                         size_t shared_bytes) {
  if (Machine::in_foreign_context()) return machine.open_current();
  if (queue.device != Machine::current_device()) {
    return machine.refuse(cudaErrorInvalidResourceHandle,
                          kinet::text("a launch on a stream of cuda:", queue.device,
                                      " while cuda:", Machine::current_device(), " is current"));
  }
  const uint64_t block_threads = uint64_t{threads.x} * threads.y * threads.z;
  if (blocks.x == 0 || blocks.y == 0 || blocks.z == 0 || blocks.x > INT_MAX || blocks.y > 65535 || blocks.z > 65535 ||
      block_threads == 0 || block_threads > kinet::emulator::max_block_threads || threads.z > 64) {
    return machine.refuse(
        cudaErrorInvalidConfiguration,
        kinet::text("a grid of ", blocks.x, "x", blocks.y, "x", blocks.z, " blocks of ", block_threads, " threads"));
  }
  if (shared_bytes >
      std::max(kinet::emulator::default_shared_bytes, machine.allowed_shared_bytes[{queue.device, kernel}]))
    return machine.refuse(cudaErrorInvalidValue, "too much shared memory");
  if (!machine.settings.dry_run && !kinet::emulator::has_kernels_for(machine.settings.architecture)) {
    return cudaErrorNoKernelImageForDevice;
  }
  if (counts_down_to_zero(machine.settings.launches_until_refusal))
    return machine.refuse(cudaErrorLaunchOutOfResources, "injected");
  return cudaSuccess;
}

}  // namespace

void kinet::emulator::launch(const void* kernel, dim3 blocks, dim3 threads, size_t shared_bytes, cudaStream_t stream,
                             std::function<void()> thread) {
  note_kernel(kernel, threads, shared_bytes);
  on_stream(stream, [&](Machine& machine, const auto& queue) {
    if (const cudaError_t refusal = check_launch(machine, *queue, kernel, blocks, threads, shared_bytes))
      return refusal;
    ++machine.statistics.launches;
    machine.statistics.kernels += queue->capture ? 0 : 1;
    queue->spend(int64_t{blocks.x} * blocks.y * blocks.z * threads.x * threads.y * threads.z);
    const bool doomed = counts_down_to_zero(machine.settings.launches_until_fault);
    machine.enqueue_work(*queue, [=, &machine, device = queue->device, thread = std::move(thread)] {
      if (doomed) return machine.raise_fault(device, cudaErrorIllegalAddress, "injected");
      counting_accesses = machine.settings.count_accesses;
      const auto count = [&] {
        if (counting_accesses) count_block_accesses(machine.statistics);
      };
      if (const char* why =
              execute_grid(blocks, threads, shared_bytes, machine.settings.reverse_order, thread, count)) {
        machine.raise_fault(device, cudaErrorLaunchFailure, why);
      }
    });
    return cudaSuccess;
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  const Machine::Access machine;
  if (const cudaError_t fault = machine->open_current()) return conclude(fault);
  *stream = new CUstream_st;
  machine->streams[*stream] = std::make_shared<Queue>(Queue{.device = Machine::current_device()});
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const Machine::Access machine;
  const std::shared_ptr<Queue> queue = machine->queue(stream);
  if (!queue) return conclude(cudaErrorInvalidResourceHandle);
  machine->finish(queue);
  machine->streams.erase(stream);
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return on_stream(stream, [](Machine& machine, const auto& queue) {
    if (queue->capture) return refuse_wait_in_capture(machine);
    ++machine.statistics.host_waits;
    machine.finish(queue);
    return machine.fault(queue->device);
  });
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return on_stream(stream, [](Machine& machine, const auto& queue) {
    return queue->capture ? refuse_wait_in_capture(machine) : poll(machine, *queue, queue->enqueued());
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  if (const cudaError_t fault = Machine::Access()->open_current()) return conclude(fault);
  *event = new CUevent_st{.device = Machine::current_device()};
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  const Machine::Access machine;
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  // kinet may wait for an application's default stream. Nothing can be enqueued there, so the event has been reached.
  if (stream == nullptr) {
    const Machine::Access machine;
    *event = {event->device};
    return cudaSuccess;
  }
  return on_stream(stream, [&](Machine& machine, const auto& queue) {
    if (event->device != queue->device) return machine.refuse(cudaErrorInvalidResourceHandle, "another device's event");
    *event = {event->device, queue, queue->enqueued(), false, queue->capture, queue->captured, queue->seconds};
    return cudaSuccess;
  });
}

// The first query of pending work finds it pending, as it would on a device. Later ones let the work run.
cudaError_t cudaEventQuery(cudaEvent_t event) {
  const Machine::Access machine;
  machine->open_current();
  if (!event->queue) return cudaSuccess;
  if (event->capture) return conclude(refuse_wait_in_capture(*machine));
  if (!std::exchange(event->asked, true) && event->queue->completed < event->position)
    return conclude(cudaErrorNotReady);
  return conclude(poll(*machine, *event->queue, event->position));
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  const Machine::Access machine;
  if (!start->queue || !end->queue) return conclude(cudaErrorInvalidResourceHandle);
  if (end->queue->completed < end->position) return conclude(cudaErrorNotReady);
  *milliseconds = static_cast<float>(1e3 * (end->seconds - start->seconds));
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return on_stream(stream, [&](Machine& machine, const auto& queue) {
    if (queue->capture && queue->capture != event->capture) {
      machine.spoil_captures();
      return cudaErrorStreamCaptureIsolation;
    }
    if (event->capture) {
      queue->capture = event->capture;
      for (const auto& [other, count] : event->captured)
        queue->captured[other] = std::max(queue->captured[other], count);
    } else if (event->queue) {
      Machine::enqueue(*queue, [&machine, other = event->queue, position = event->position] {
        return machine.advance(*other, position);
      });
    }
    return cudaSuccess;
  });
}

// The relaxed mode is taken for the global one, in which no thread may allocate during a capture.
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return on_stream(stream, [mode](Machine& machine, const auto& queue) {
    if (queue->capture) return machine.refuse(cudaErrorStreamCaptureUnsupported, "a second capture");
    queue->capture = std::make_shared<Capture>(Capture{.origin = queue.get()});
    if (mode == cudaStreamCaptureModeThreadLocal) queue->capture->thread = std::this_thread::get_id();
    return cudaSuccess;
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  *graph = nullptr;
  return on_stream(stream, [&](Machine& machine, const auto& queue) {
    const std::shared_ptr<Capture> capture = queue->capture;
    if (!capture || capture->origin != queue.get())
      return machine.refuse(cudaErrorInvalidValue, "no capture began on this stream");
    kinet::emulator::Progress joined = queue->captured;
    bool unjoined = false;
    for (const auto& [handle, member] : machine.streams) {
      if (member->capture != capture) continue;
      unjoined = unjoined || joined[member.get()] < member->captured[member.get()];
      member->capture = nullptr;
      member->captured.clear();
    }
    if (capture->invalid) return cudaErrorStreamCaptureInvalidated;
    if (unjoined) return cudaErrorStreamCaptureUnjoined;
    *graph = new CUgraph_st{queue->device, capture->tasks, capture->nodes};
    return cudaSuccess;
  });
}

// Nodes can be counted, but not listed.
cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  if (graph == nullptr || nodes != nullptr) return conclude(cudaErrorInvalidValue);
  *count = graph->nodes;
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long /*flags*/) {
  *executable = new CUgraphExec_st{*graph};
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return on_stream(stream, [&](Machine& machine, const auto& queue) {
    if (executable->device != queue->device) return machine.refuse(cudaErrorInvalidValue, "another device's graph");
    ++machine.statistics.graph_launches;
    machine.statistics.kernels += static_cast<int64_t>(executable->nodes);
    machine.statistics.replaying_streams.insert(stream);
    for (const kinet::emulator::Task& task : executable->tasks) Machine::enqueue(*queue, task);
    return cudaSuccess;
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  delete executable;
  return cudaSuccess;
}
