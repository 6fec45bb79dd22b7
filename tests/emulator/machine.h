#pragma once

#include <cuda_runtime_api.h>
#include <kinet/tests/emulator/emulator.h>
#include <kinet/tests/emulator/memory.h>

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

namespace kinet::emulator {

/// A piece of a stream's work. It returns false while it waits for something else, and is then called again.
using Task = std::function<bool()>;

struct Queue;

/// How many captured tasks of each stream are known to come before some point.
using Progress = std::map<const Queue*, int>;

struct Capture {
  const Queue* origin;
  std::optional<std::thread::id> thread;  ///< Set if only that thread's calls can spoil it.
  std::vector<Task> tasks;
  bool invalid = false;
  size_t nodes = 0;  ///< A dry run counts them too, though it keeps no tasks.
};

/// A stream. Nothing in it runs until something waits for it, so a missing wait gives a wrong answer.
struct Queue {
  int device;
  std::deque<Task> tasks;
  uint64_t completed = 0;
  bool advancing = false;
  std::shared_ptr<Capture> capture;
  Progress captured;
  double seconds = 0;  ///< The clock that events read. It is no model of a GPU, but repeats exactly.

  /// Advances the clock for a launch of so many threads. Each takes so long that the tuner times it only once.
  void spend(int64_t threads) { seconds += 1 + 1e-4 * static_cast<double>(threads); }

  uint64_t enqueued() const { return completed + tasks.size(); }
};

/// The emulated devices. Every entry point of a stand-in holds the lock for as long as it uses them.
class Machine {
 public:
  /// Locks the machine while it lives.
  class Access {
   public:
    Access();
    ~Access();
    Machine* operator->() const { return &machine_; }
    Machine& operator*() const { return machine_; }

   private:
    Machine& machine_;
  };

  Settings settings;
  Statistics statistics;
  Memory memory;
  std::map<cudaStream_t, std::shared_ptr<Queue>> streams;
  std::map<std::pair<int, const void*>, size_t> allowed_shared_bytes;  ///< By device and kernel.

  /// The calling thread's, as in CUDA.
  static int& current_device();
  /// Whether that is through an application's own context, in which the primary one's streams do not work.
  static bool& in_foreign_context();
  /// For a call that needs a context: notes one on the current device, and returns that device's fault, if any.
  cudaError_t open_current();

  /// Null if `stream` is not one that exists. The default stream is not emulated: nothing may use it.
  std::shared_ptr<Queue> queue(cudaStream_t stream) const;

  /// Adds to the stream, or to its capture.
  static void enqueue(Queue& queue, Task task);
  /// For work that computes on the stream's device and never waits.
  void enqueue_work(Queue& queue, std::function<void()> work);

  /// Runs the stream until `position` tasks have completed. False if it is blocked before that.
  bool advance(Queue& queue, uint64_t position);
  /// Runs all that is in the stream, letting other threads in while it is blocked.
  void finish(const std::shared_ptr<Queue>& queue);
  void finish_device(int device);

  /// A fault stays with its device: nothing more runs there, and every later call on it fails.
  void raise_fault(int device, cudaError_t error, const std::string& why);
  cudaError_t fault(int device) const;
  void clear_faults() { faults_.clear(); }

  /// Keeps `why` for the error's description, and returns the error.
  cudaError_t refuse(cudaError_t error, const std::string& why);
  std::string reason_for(cudaError_t error) const;

  /// For calls that are illegal during capture: invalidates each capture that this thread is bound by. False if there
  /// is none.
  bool spoil_captures();

 private:
  Machine();

  std::recursive_mutex mutex_;
  int depth_ = 0;
  std::map<int, cudaError_t> faults_;
  std::map<cudaError_t, std::string> reasons_;
};

/// Makes `status` the thread's last error unless it is success, as every runtime call does, and returns it.
cudaError_t conclude(cudaError_t status);
cudaError_t take_last_error();

/// Those of a typical card of an architecture.
struct Card {
  int multiprocessors;
  size_t shared_bytes;  ///< For a block that opts in.
};
Card card_of(int architecture);

/// Whether this build has code that a device of `architecture` can run.
bool has_kernels_for(int architecture);

}  // namespace kinet::emulator
