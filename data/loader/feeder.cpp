#include <kinet/data/loader/feeder.h>
#include <kinet/data/sets/sample_writer.h>

namespace kinet {
namespace {

LoaderOptions packing(LoaderOptions options, const Stream& stream) {
  options.packs = stream.device().is_cuda();
  return options;
}

}  // namespace

Feeder::Feeder(const Mix& mix, const LoaderOptions& options, const Stream& stream)
    : stream_(stream),
      shapes_(mix.shapes()),
      loader_(mix, packing(options, stream), stream.device().is_cuda() ? Stream::staging(stream.device()) : stream) {
  if (!stream.device().is_cuda()) return;
  copies_ = Stream::create(stream.device());
  tensors_ = allocate_batch(shapes_, options.count, stream);
  for (Buffer& buffer : buffers_)
    buffer.packed = Tensor::empty({options.count, SampleWriter::packed_size(shapes_)}, stream, DType::uint8);
  buffers_[1].free = stream_.record();  // The pool may have given out memory that queued work still uses.
  buffers_[0].free = buffers_[1].free;
}

LoadedBatch Feeder::next(const WaitCallback& on_wait) {
  if (!copies_) return loader_.next(on_wait);

  wait_for(copied_, on_wait, "a copy to the GPU");  // Its pinned memory is about to be drawn into again.
  LoadedBatch batch = loader_.next(on_wait);
  std::swap(buffers_[0], buffers_[1]);
  Buffer& buffer = buffers_[0];
  const int64_t count = buffer.packed.size(0);
  const int64_t size = buffer.packed.size(1);
  const auto* pinned = static_cast<const std::byte*>(batch.tensors.begin()->second.read_bytes());
  auto* packed = static_cast<std::byte*>(buffer.packed.write_bytes_once());
  copies_->wait(buffer.free);
  for (int64_t at = 0; at < count * size; at += size)
    copies_->copy(packed + at, pinned + at, SampleWriter::used_size(shapes_, pinned + at));
  copied_ = copies_->record();
  stream_.wait(copied_);
  int number = 0;
  for (const auto& [name, tensor] : tensors_) {
    stream_.launch(kernels::UnpackSamples{packed, size, static_cast<int>(count), number++, tensor.numel() / count,
                                          static_cast<float*>(tensor.write_bytes_once())});
  }
  buffer.free = stream_.record();
  batch.tensors = tensors_;
  return batch;
}

void wait_for(const Event& event, const WaitCallback& on_wait, const std::string& awaited) {
  while (!event.reached()) {
    on_wait(awaited);
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
}

}  // namespace kinet
