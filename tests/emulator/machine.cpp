#include <kinet/config.h>
#include <kinet/core/base/environment.h>
#include <kinet/core/base/parse.h>
#include <kinet/tests/emulator/machine.h>

#include <thread>
#include <utility>

namespace kinet::emulator {
namespace {

thread_local cudaError_t thread_error = cudaSuccess;

int default_architecture() {
  for (const int architecture : {90, 80, 86, 89, 75, 100, 120}) {
    if (has_kernels_for(architecture)) return architecture;
  }
  return 90;
}

}  // namespace

Machine::Machine() {
  settings.gpus = env::integer("KINET_EMULATED_GPUS", settings.gpus);
  settings.architecture = env::integer("KINET_EMULATED_ARCH", default_architecture());
  if (const uint64_t megabytes = env::integer("KINET_EMULATED_MEMORY_MB", 0))
    settings.memory_bytes = megabytes * 1000000;
  settings.reverse_order = env::integer("KINET_EMULATED_REVERSE", 0) != 0;
  settings.dry_run = env::integer("KINET_EMULATED_DRY_RUN", 0) != 0;
  settings.launches_until_refusal = env::integer("KINET_EMULATED_REFUSE_LAUNCH", 0);
  settings.wrong_above_pixels = env::integer("KINET_EMULATED_WRONG_ABOVE", 0);
  settings.launches_until_fault = env::integer("KINET_EMULATED_FAULT_LAUNCH", 0);
}

Machine::Access::Access()
    : machine_([]() -> Machine& {
        static auto* const machine = new Machine;  // Outlives static tensors and streams.
        return *machine;
      }()) {
  machine_.mutex_.lock();
  ++machine_.depth_;
}

Machine::Access::~Access() {
  if (--machine_.depth_ == 0) machine_.memory.open(pinned_host);
  machine_.mutex_.unlock();
}

int& Machine::current_device() {
  thread_local int device = 0;
  return device;
}

bool& Machine::in_foreign_context() {
  thread_local bool foreign = false;
  return foreign;
}

cudaError_t Machine::open_current() {
  if (in_foreign_context()) return refuse(cudaErrorInvalidResourceHandle, "an application's own context is current");
  statistics.opened.insert(current_device());
  return fault(current_device());
}

std::shared_ptr<Queue> Machine::queue(cudaStream_t stream) const {
  const auto found = streams.find(stream);
  return found != streams.end() ? found->second : nullptr;
}

void Machine::enqueue(Queue& queue, Task task) {
  if (queue.capture) {
    queue.capture->tasks.push_back(std::move(task));
    ++queue.captured[&queue];
  } else {
    queue.tasks.push_back(std::move(task));
  }
}

void Machine::enqueue_work(Queue& queue, std::function<void()> work) {
  if (queue.capture) {
    ++statistics.captured;
    ++queue.capture->nodes;
  }
  if (settings.dry_run) return;
  enqueue(queue, [this, device = queue.device, work = std::move(work)] {
    memory.open(device);
    work();
    if (memory.margins_were_written()) raise_fault(device, cudaErrorIllegalAddress, "a write beside an allocation");
    return true;
  });
}

bool Machine::advance(Queue& queue, uint64_t position) {
  if (!queue.advancing) {
    queue.advancing = true;
    while (queue.completed < position && (fault(queue.device) != cudaSuccess || queue.tasks.front()())) {
      queue.tasks.pop_front();
      ++queue.completed;
    }
    queue.advancing = false;
  }
  return queue.completed >= position;
}

void Machine::finish(const std::shared_ptr<Queue>& queue) {
  for (const uint64_t end = queue->enqueued(); !advance(*queue, end);) {
    memory.open(pinned_host);
    const int depth = std::exchange(depth_, 0);
    for (int i = 0; i < depth; ++i) mutex_.unlock();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    for (int i = 0; i < depth; ++i) mutex_.lock();
    depth_ = depth;
  }
}

void Machine::finish_device(int device) {
  for (const auto& [handle, queue] : std::map(streams)) {
    if (queue->device == device) finish(queue);
  }
}

void Machine::raise_fault(int device, cudaError_t error, const std::string& why) {
  faults_.emplace(device, refuse(error, why));
}

cudaError_t Machine::fault(int device) const {
  const auto found = faults_.find(device);
  return found != faults_.end() ? found->second : cudaSuccess;
}

cudaError_t Machine::refuse(cudaError_t error, const std::string& why) {
  reasons_[error] = why;
  return error;
}

std::string Machine::reason_for(cudaError_t error) const {
  const auto found = reasons_.find(error);
  return found != reasons_.end() ? found->second : "";
}

bool Machine::spoil_captures() {
  bool any = false;
  for (const auto& [handle, queue] : streams) {
    if (queue->capture && queue->capture->thread.value_or(std::this_thread::get_id()) == std::this_thread::get_id())
      any = queue->capture->invalid = true;
  }
  return any;
}

cudaError_t conclude(cudaError_t status) {
  if (status != cudaSuccess) thread_error = status;
  return status;
}

cudaError_t take_last_error() { return std::exchange(thread_error, cudaSuccess); }

Card card_of(int architecture) {
  static const std::map<int, Card> cards{{75, {40, 65536}},   {80, {108, 166912}},  {86, {82, 101376}},
                                         {90, {132, 232448}}, {100, {148, 232448}}, {120, {170, 101376}}};
  return cards.contains(architecture) ? cards.at(architecture) : Card{128, 101376};
}

// Machine code runs on later cards of its own major version, and PTX on all later cards.
bool has_kernels_for(int architecture) {
  for (const std::string& entry : split(KINET_CUDA_ARCHITECTURES, ',')) {
    const size_t digits = entry.find_first_of("0123456789");
    if (digits == std::string::npos) return true;  // "native" or "all"
    const int built = std::stoi(entry.substr(digits));
    if (built <= architecture && (trim(entry).starts_with("PTX") || built / 10 == architecture / 10)) return true;
  }
  return false;
}

Settings settings() { return Machine::Access()->settings; }

Statistics statistics() { return Machine::Access()->statistics; }

void configure(const Settings& settings) {
  const Machine::Access machine;
  for (int device = 0; device < machine->settings.gpus; ++device) machine->finish_device(device);
  machine->settings = settings;
  machine->statistics = {};
  machine->clear_faults();
}

}  // namespace kinet::emulator
