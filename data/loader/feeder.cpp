#include <kinet/data/loader/feeder.h>

namespace kinet {

Feeder::Feeder(Mix mix, const LoaderOptions& options, const Stream& stream)
    : stream_(stream),
      loader_(std::move(mix), options, stream.device().is_cuda() ? Stream::staging(stream.device()) : stream) {
  if (stream.device().is_cuda()) copies_ = Stream::create(stream.device());
}

LoadedBatch Feeder::next(const WaitCallback& on_wait) {
  if (!copies_) return loader_.next(on_wait);

  wait_for(copied_, on_wait, "a copy to the GPU");  // Its pinned memory is about to be drawn into again.
  LoadedBatch batch = loader_.next(on_wait);
  buffers_[0].free = stream_.record();
  std::swap(buffers_[0], buffers_[1]);
  Buffer& buffer = buffers_[0];
  if (buffer.tensors.empty()) {
    for (const auto& [name, pinned] : batch.tensors) buffer.tensors[name] = Tensor::empty(pinned.shape(), stream_);
    buffer.free = stream_.record();  // The pool may have given out memory that queued work still uses.
  }
  copies_->wait(buffer.free);
  for (const auto& [name, pinned] : batch.tensors) {
    copies_->copy(buffer.tensors.at(name).write_bytes(), pinned.read_bytes(), pinned.numel() * sizeof(float));
  }
  copied_ = copies_->record();
  stream_.wait(copied_);
  batch.tensors = buffer.tensors;
  return batch;
}

void wait_for(const Event& event, const WaitCallback& on_wait, const std::string& awaited) {
  while (!event.reached()) {
    on_wait(awaited);
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
}

}  // namespace kinet
