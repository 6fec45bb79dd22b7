#pragma once

#include <kinet/data/loader/loader.h>

#include <array>
#include <optional>

namespace kinet {

/// A loader whose batches arrive on a stream. For a GPU, samples are packed into pinned memory as decoded bytes, and
/// copied on a second stream into one of two buffers, so that a batch travels while the one before it is computed on.
/// The GPU then crops and augments them.
class Feeder {
 public:
  Feeder(const Mix& mix, const LoaderOptions& options, const Stream& stream);

  /// Work on the previous batch must have been enqueued by now.
  LoadedBatch next(const WaitCallback& on_wait);

  const Loader& loader() const { return loader_; }

 private:
  struct Buffer {
    Tensor packed;
    Event free;
  };

  Stream stream_;
  SampleShapes shapes_;
  Loader loader_;
  NamedTensors tensors_;
  std::array<Buffer, 2> buffers_;
  // These two are destroyed first: that waits for the copies, while their memory still exists.
  std::optional<Stream> copies_;
  Event copied_;
};

/// Polls until the event is reached.
void wait_for(const Event& event, const WaitCallback& on_wait, const std::string& awaited);

}  // namespace kinet
