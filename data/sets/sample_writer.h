#pragma once

#include <kinet/data/formats/flow.h>
#include <kinet/data/sets/dataset.h>
#include <kinet/data/sets/decoded_cache.h>
#include <kinet/kernels/augment.h>

#include <array>
#include <optional>

// kinet's own data sets only describe how a sample's images are made from decoded bytes. The host then makes them at
// once, or packs the description with those bytes for a GPU, which runs the same code.
namespace kinet {

using Taps = std::vector<kernels::Tap>;

/// For `count` pixels from `start` of an axis of `length` that is enlarged by `scale`. With a `centre` of 0 in place of
/// 0.5, the first pixel stays where it is, and not the image's edge.
Taps taps_along(int count, int start, bool flip, double scale, int length, double centre = 0.5);

/// Which pixels of an image make a crop.
struct CropTaps {
  Taps columns, rows;
  bool transposes = false;

  /// All of an image as it is.
  static CropTaps whole(Size size);
};

/// The mean colour of a crop after the changes. It is taken on a grid of at most 64 x 64 pixels.
kernels::Rgb mean_colour(const Image& image, const CropTaps& taps, const kernels::ColourChanges& changes);

class SampleWriter {
 public:
  /// Writes the tensors themselves.
  explicit SampleWriter(const SampleBuffers& out, DecodedCache* cache = nullptr) : buffers_(&out), cache_(cache) {}
  /// Packs a sample for `kernels::UnpackSamples`, into `packed_size(shapes)` bytes.
  SampleWriter(const SampleShapes& shapes, std::byte* packed, DecodedCache* cache);

  static int64_t packed_size(const SampleShapes& shapes);
  /// The bytes at the start of a packed sample that are in use.
  static int64_t used_size(const SampleShapes& shapes, const std::byte* packed);

  /// What `read()` decodes, which is kept for later epochs if there is room. `owner` and `index` name it.
  template <class Read>
  auto decoded(const void* owner, int64_t index, const Read& read) const {
    return cache_ != nullptr ? cache_->get(owner, index, read) : std::make_shared<const decltype(read())>(read());
  }

  void colours(const std::string& name, const Image& image, const CropTaps& taps,
               const kernels::ColourChanges& changes);
  /// Writes two of the tensor's channels. Unless the flow is `dense`, unknown pixels count for nothing.
  void flow(const std::string& name, int first_channel, int channels, const FlowField& field, bool dense,
            const CropTaps& taps, std::array<float, 2> gains);
  void valid(const std::string& name, const FlowField& field, const CropTaps& taps);
  /// The tensors that none of the above has written, for the host to fill. None of those may follow.
  const SampleBuffers& rest();

 private:
  void add(const std::string& name, kernels::Resampling part, const CropTaps& taps);
  bool pack(kernels::Resampling& part, const CropTaps& taps);
  std::byte* take(int64_t bytes);
  kernels::Resampling* parts_of(const std::string& name);
  float* pack_floats(kernels::Resampling& part, int channels);

  const SampleBuffers* buffers_ = nullptr;
  DecodedCache* cache_;
  std::optional<SampleBuffers> rest_;
  // These are for packing.
  const SampleShapes* shapes_ = nullptr;
  std::byte* packed_ = nullptr;
  int64_t* used_ = nullptr;
  int64_t allowed_ = 0;  // What the parts so far would have taken in float32.
};

/// A data set whose images a GPU can make.
class AugmentedSet : public Dataset {
 public:
  virtual void write(int64_t index, Random random, SampleWriter& out) const = 0;

  void draw(int64_t index, Random random, const SampleBuffers& out) const final {
    SampleWriter writer(out);
    write(index, random, writer);
  }
};

}  // namespace kinet
