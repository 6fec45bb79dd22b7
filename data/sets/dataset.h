#pragma once

#include <kinet/core/base/api.h>
#include <kinet/core/base/random.h>
#include <kinet/core/base/shape.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace kinet {

class DecodedCache;
class SampleWriter;

/// The float32 tensors of one sample, by name.
using SampleShapes = std::map<std::string, Shape>;
using SampleBuffers = std::map<std::string, float*>;

/// Training samples of one shape. Many threads call it at once.
class KINET_API Dataset {
 public:
  virtual ~Dataset() = default;

  virtual int64_t size() const = 0;
  virtual SampleShapes shapes() const = 0;
  /// Runs of this many samples stay together when shuffled and share their random numbers, as a clip's frames do.
  virtual int group_size() const { return 1; }

  /// Names a sample for an error, by its files if it has any.
  virtual std::string describe(int64_t index) const = 0;
  /// Writes a sample, which must depend on `index` and `random` alone. Throws `Error` if it is bad.
  virtual void draw(int64_t index, Random random, const SampleBuffers& out) const = 0;
};

/// One sample of one epoch. `index` counts through the whole mix, repeats included.
struct SampleKey {
  int64_t epoch;
  int64_t index;
};

/// Data sets that are shuffled together. A tensor that only some of them have is zero in the others' samples.
class KINET_API Mix {
 public:
  /// Each epoch holds the set `repeats` times.
  void add(std::shared_ptr<const Dataset> dataset, int repeats = 1);

  int64_t size() const { return size_; }
  const SampleShapes& shapes() const { return shapes_; }

  /// The indices of an epoch, shuffled.
  std::vector<int64_t> order(uint64_t seed, int64_t epoch) const;

  std::string describe(int64_t index) const;
  /// The sample depends on the seed and the key alone.
  void draw(uint64_t seed, SampleKey key, const SampleBuffers& out) const;
  /// For the trainer: the same sample as a GPU gets it, with its images still to be cropped and augmented.
  void pack(uint64_t seed, SampleKey key, void* packed) const;

  /// From now on, kinet's own sets keep up to so many bytes of decoded files. Copies of the mix share those.
  void keep_decoded(uint64_t bytes);

 private:
  struct Part {
    std::shared_ptr<const Dataset> dataset;
    SampleShapes shapes;
    int64_t begin;
    int64_t end;
  };

  const Part& part_of(int64_t index) const;
  void write(uint64_t seed, SampleKey key, SampleWriter&& out) const;

  std::vector<Part> parts_;
  SampleShapes shapes_;
  int64_t size_ = 0;
  std::shared_ptr<DecodedCache> cache_;
};

}  // namespace kinet
