#include <kinet/core/base/error.h>
#include <kinet/core/base/option.h>
#include <kinet/data/loader/loader.h>
#include <kinet/data/sets/sample_writer.h>

#include <algorithm>

namespace kinet {
namespace {

constexpr size_t most_replacements = 100;

uint64_t sample_bytes(const SampleShapes& shapes) {
  uint64_t bytes = 0;
  for (const auto& [name, shape] : shapes) bytes += shape.numel() * sizeof(float);
  return bytes;
}

SampleBuffers writable(const NamedTensors& tensors) {
  SampleBuffers buffers;
  for (const auto& [name, tensor] : tensors) buffers[name] = static_cast<float*>(tensor.write_bytes());
  return buffers;
}

}  // namespace

NamedTensors allocate_batch(const SampleShapes& shapes, int count, const Stream& stream) {
  NamedTensors tensors;
  for (const auto& [name, shape] : shapes) {
    Shape batched{count};
    for (const int64_t size : shape) batched.push_back(size);
    tensors[name] = Tensor::empty(batched, stream);
  }
  return tensors;
}

Loader::Loader(Mix mix, const LoaderOptions& options, const Stream& stream)
    : mix_(std::move(mix)),
      options_(options),
      shapes_(options.packs ? SampleShapes{{"packed", {SampleWriter::packed_size(mix_.shapes()) / 4}}} : mix_.shapes()),
      position_(options.start) {
  if (mix_.size() == 0 || options.workers < 1 || options.count < 1 ||
      options.first + options.count > options.batch_size) {
    fail("a loader needs samples, a worker and a share of the batch");
  }
  // One batch is in use, one is ready, and the workers fill the others.
  const uint64_t useful = 2 + ceil_div(options.workers, options.count);
  slots_.resize(std::clamp<uint64_t>(options.queue_bytes / (sample_bytes(shapes_) * options.count), 2, useful));
  for (Slot& slot : slots_) {
    slot.tensors = allocate_batch(shapes_, options.count, stream);
    slot.buffers = writable(slot.tensors);
  }
  try {
    for (int64_t i = 0; i < std::min<int64_t>(options.workers, std::ssize(slots_) * options.count); ++i) {
      workers_.emplace_back([this] { work(); });
    }
  } catch (const std::system_error& error) {
    close();
    fail("the system grants no more than ", workers_.size(), " loader threads (", error.what(), "). Use fewer ",
         option_or("workers", "workers"), ".");
  }
}

Loader::~Loader() { close(); }

void Loader::close() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  room_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

uint64_t Loader::queue_bytes() const { return slots_.size() * options_.count * sample_bytes(shapes_); }

void Loader::plan(Slot& slot) {
  if (position_.offset > 0 && position_.offset + options_.batch_size > mix_.size()) {
    position_ = {position_.epoch + 1, 0};
    order_.clear();
  }
  if (order_.empty()) order_ = mix_.order(options_.seed, position_.epoch);
  slot.samples.clear();
  for (int i = 0; i < options_.count; ++i) {
    // Repeats of a small mix count as epochs far in the future, so that they are augmented differently.
    const int64_t place = position_.offset + options_.first + i;
    slot.samples.push_back({.key = {position_.epoch + (place / mix_.size() << 40), order_[place % mix_.size()]}});
  }
  position_.offset += options_.batch_size;
  slot.next = position_;
}

void Loader::draw(const Slot& slot, int place, Sample& sample) const {
  SampleBuffers out = slot.buffers;
  for (auto& [name, buffer] : out) buffer += place * shapes_.at(name).numel();
  Random replacements = Random("replacement", options_.seed).fork(sample.key.epoch).fork(sample.key.index);
  while (true) {
    try {
      return options_.packs ? mix_.pack(options_.seed, sample.key, out.begin()->second)
                            : mix_.draw(options_.seed, sample.key, out);
    } catch (const OutOfMemory&) {
      throw;
    } catch (const Error& error) {
      if (!options_.skip_bad) fail(error.what(), " To count such samples and go on, use ", option("skip-bad"), ".");
      if (sample.skipped.size() == most_replacements)
        fail(most_replacements, " samples in a row are bad. The last: ", error.what());
      sample.skipped.emplace_back(error.what());
      sample.key.index = replacements.below(mix_.size());
    }
  }
}

void Loader::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    room_.wait(lock, [&] { return closing_ || claimed_ < planned_ * options_.count; });
    if (closing_) return;
    Slot& slot = slot_of(claimed_ / options_.count);
    const auto place = static_cast<int>(claimed_++ % options_.count);
    Sample sample = slot.samples[place];
    lock.unlock();
    try {
      draw(slot, place, sample);
    } catch (...) {
      sample.error = std::current_exception();
    }
    sample.done = true;
    lock.lock();
    slot.samples[place] = std::move(sample);
    progress_.notify_one();
  }
}

LoadedBatch Loader::next(const WaitCallback& on_wait) {
  std::unique_lock lock(mutex_);
  // The batch that was taken last is now free, and so is every slot before the first call.
  while (planned_ < taken_ + std::ssize(slots_)) {
    plan(slot_of(planned_));
    ++planned_;
    for (int i = 0; i < options_.count; ++i) room_.notify_one();
  }
  const Slot& slot = slot_of(taken_);
  LoadedBatch batch{.tensors = slot.tensors, .next = slot.next};
  for (const Sample& sample : slot.samples) {
    while (!progress_.wait_for(lock, std::chrono::milliseconds(50), [&] { return sample.done; })) {
      on_wait("the sample " + mix_.describe(sample.key.index));
    }
    if (sample.error) std::rethrow_exception(sample.error);
    batch.samples.push_back(sample.key);
    batch.skipped.insert(batch.skipped.end(), sample.skipped.begin(), sample.skipped.end());
  }
  ++taken_;
  writable(batch.tensors);  // Raises the versions, for what the workers wrote.
  return batch;
}

NamedTensors draw_alone(const Mix& mix, uint64_t seed, SampleKey key) {
  NamedTensors tensors = allocate_batch(mix.shapes(), 1, {});
  mix.draw(seed, key, writable(tensors));
  return tensors;
}

}  // namespace kinet
