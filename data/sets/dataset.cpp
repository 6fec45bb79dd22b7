#include <kinet/core/base/error.h>
#include <kinet/data/files/limits.h>
#include <kinet/data/sets/sample_writer.h>

#include <algorithm>

namespace kinet {

void Mix::add(std::shared_ptr<const Dataset> dataset, int repeats) {
  const int64_t count = dataset->size();
  if (count < 1 || repeats < 1 || count % dataset->group_size() != 0) {
    fail("a mix cannot hold ", repeats, " times a set of ", count, " samples in groups of ", dataset->group_size());
  }
  if (count > (limits::epoch_samples - size_) / repeats) {
    fail<UsageError>(repeats, " times ", count, " samples take an epoch over the limit of ", limits::epoch_samples,
                     ". Give a smaller multiplier, and more epochs.");
  }
  const SampleShapes shapes = dataset->shapes();
  for (const auto& [name, shape] : shapes) {
    const Shape& agreed = shapes_.emplace(name, shape).first->second;
    if (agreed != shape) fail("'", name, "' is ", agreed, " in one set of the mix and ", shape, " in another");
  }
  parts_.push_back({std::move(dataset), shapes, size_, size_ + count * repeats});
  size_ = parts_.back().end;
}

const Mix::Part& Mix::part_of(int64_t index) const {
  if (index < 0 || index >= size_) fail("a mix of ", size_, " samples has no sample ", index);
  return *std::find_if(parts_.begin(), parts_.end(), [&](const Part& part) { return index < part.end; });
}

std::vector<int64_t> Mix::order(uint64_t seed, int64_t epoch) const {
  std::vector<int64_t> groups;
  for (const Part& part : parts_) {
    for (int64_t first = part.begin; first < part.end; first += part.dataset->group_size()) groups.push_back(first);
  }
  Random random = Random("order", seed).fork(epoch);
  for (int64_t i = std::ssize(groups) - 1; i > 0; --i) std::swap(groups[i], groups[random.below(i + 1)]);

  std::vector<int64_t> indices;
  indices.reserve(size_);
  for (const int64_t first : groups) {
    for (int i = 0; i < part_of(first).dataset->group_size(); ++i) indices.push_back(first + i);
  }
  return indices;
}

std::string Mix::describe(int64_t index) const {
  const Part& part = part_of(index);
  return part.dataset->describe((index - part.begin) % part.dataset->size());
}

void Mix::draw(uint64_t seed, SampleKey key, const SampleBuffers& out) const {
  write(seed, key, SampleWriter(out, cache_.get()));
}

void Mix::pack(uint64_t seed, SampleKey key, void* packed) const {
  write(seed, key, SampleWriter(shapes_, static_cast<std::byte*>(packed), cache_.get()));
}

void Mix::keep_decoded(uint64_t bytes) { cache_ = std::make_shared<DecodedCache>(bytes); }

void Mix::write(uint64_t seed, SampleKey key, SampleWriter&& out) const {
  const Part& part = part_of(key.index);
  const int64_t index = (key.index - part.begin) % part.dataset->size();
  const int64_t group = key.index - index % part.dataset->group_size();
  const ScopedGenerator for_ops(Random("sample's ops", seed).fork(key.epoch).fork(key.index));
  const Random random = Random("sample", seed).fork(key.epoch).fork(group);
  if (const auto* augmented = dynamic_cast<const AugmentedSet*>(part.dataset.get())) {
    augmented->write(index, random, out);
  } else {
    part.dataset->draw(index, random, out.rest());
  }
  for (const auto& [name, shape] : shapes_) {
    if (!part.shapes.contains(name)) std::fill_n(out.rest().at(name), shape.numel(), 0.0F);
  }
}

}  // namespace kinet
