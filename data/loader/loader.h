#pragma once

#include <kinet/core/base/api.h>
#include <kinet/core/tensor.h>
#include <kinet/core/threads/wait_callback.h>
#include <kinet/data/sets/dataset.h>

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

namespace kinet {

/// Where the next batch starts.
struct DataPosition {
  int64_t epoch = 0;
  int64_t offset = 0;  ///< In samples.
};

struct LoaderOptions {
  int batch_size = 1;  ///< Over all replicas.
  /// This loader makes the samples first..first+count-1 of each batch.
  int first = 0;
  int count = 1;
  uint64_t seed = 0;
  DataPosition start;
  int workers = 1;
  /// The queue keeps to this, except that it always has room for two batches.
  uint64_t queue_bytes = 0;
  /// Replaces a bad sample with another, chosen repeatably.
  bool skip_bad = false;
  /// For the trainer: a batch is one tensor, with a row of `Mix::pack` for each sample.
  bool packs = false;
};

struct LoadedBatch {
  NamedTensors tensors;  ///< Valid until the next batch is taken.
  std::vector<SampleKey> samples;
  std::vector<std::string> skipped;  ///< Why each bad sample was bad.
  DataPosition next;
};

/// Draws batches on threads of this process, into a fixed ring of buffers. The batches do not depend on the number of
/// threads. An epoch's incomplete last batch is dropped; a mix that is smaller than one batch is repeated to fill it.
class KINET_API Loader {
 public:
  /// The buffers belong to `stream`, a CPU one.
  Loader(Mix mix, const LoaderOptions& options, const Stream& stream);
  ~Loader();
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;

  /// Throws the error of the batch's first bad sample, if it has one.
  LoadedBatch next(const WaitCallback& on_wait);

  /// The memory of the queue's buffers, which never grows.
  uint64_t queue_bytes() const;
  int workers() const { return static_cast<int>(workers_.size()); }

 private:
  struct Sample {
    SampleKey key;
    bool done;
    std::vector<std::string> skipped;
    std::exception_ptr error;
  };

  struct Slot {
    NamedTensors tensors;
    SampleBuffers buffers;
    std::vector<Sample> samples;
    DataPosition next;
  };

  Slot& slot_of(int64_t batch) { return slots_[batch % std::ssize(slots_)]; }
  void plan(Slot& slot);
  void draw(const Slot& slot, int place, Sample& sample) const;
  void work();
  void close();

  Mix mix_;
  LoaderOptions options_;
  SampleShapes shapes_;
  std::vector<Slot> slots_;
  std::vector<std::thread> workers_;

  std::mutex mutex_;
  std::condition_variable room_;
  std::condition_variable progress_;
  DataPosition position_;
  std::vector<int64_t> order_;  // Of `position_`'s epoch.
  int64_t claimed_ = 0;         // Samples that workers have started on.
  int64_t planned_ = 0;         // The rest count batches.
  int64_t taken_ = 0;
  bool closing_ = false;
};

/// Uninitialised tensors for so many samples.
NamedTensors allocate_batch(const SampleShapes& shapes, int count, const Stream& stream);

/// One sample as a batch of one, on the host.
KINET_API NamedTensors draw_alone(const Mix& mix, uint64_t seed, SampleKey key);

}  // namespace kinet
