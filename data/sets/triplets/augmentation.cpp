#include <kinet/data/sets/triplets/augmentation.h>

#include <algorithm>
#include <cmath>

namespace kinet {
namespace {

// What is cut from the frames, before any transposition.
Size window_of(Size crop, bool transpose) { return transpose ? Size{crop.height, crop.width} : crop; }

class TripletSamples final : public AugmentedSet {
 public:
  TripletSamples(TripletSet set, Size crop, bool augmented)
      : set_(std::move(set)), crop_(crop), augmented_(augmented) {}

  int64_t size() const override { return set_.size; }
  int group_size() const override { return set_.group_size; }
  std::string describe(int64_t index) const override { return set_.describe(index); }

  SampleShapes shapes() const override {
    const Shape frame{crop_.height, crop_.width, 3};
    SampleShapes shapes{{"first", frame}, {"middle", frame}, {"last", frame}, {"time", {}}};
    if (set_.has_flows) shapes.insert({{"flow", frame.with_channels(4)}, {"has_flow", {}}});
    return shapes;
  }

  void write(int64_t index, Random random, SampleWriter& out) const override {
    const auto read = [&] { return set_.read(index, random); };
    if (set_.is_synthetic) return Augmentation().apply(read(), crop_, set_.has_flows, out);
    const auto triplet = out.decoded(this, index, read);
    Augmentation::draw(random, triplet->frames[0].size(), crop_, augmented_)
        .apply(*triplet, crop_, set_.has_flows, out);
  }

 private:
  TripletSet set_;
  Size crop_;
  bool augmented_;
};

}  // namespace

Augmentation Augmentation::draw(Random random, Size frames, Size crop, bool augmented) {
  Augmentation drawn{.scale = random.chance(0.1) ? 2.0 : 1.0,
                     .reverse_channels = random.chance(0.5),
                     .flip_rows = random.chance(0.3),
                     .flip_columns = random.chance(0.5),
                     .transpose = random.chance(0.05),
                     .reverse_time = random.chance(0.5)};
  if (!augmented) drawn = {};
  const Size window = window_of(crop, drawn.transpose);
  drawn.scale = std::max({drawn.scale, 1.0 * window.width / frames.width, 1.0 * window.height / frames.height});
  const auto start = [&](int length, int wanted) {
    return static_cast<int>(random.below(std::max(static_cast<int>(length * drawn.scale) - wanted, 0) + 1));
  };
  drawn.left = start(frames.width, window.width);
  drawn.top = start(frames.height, window.height);
  return drawn;
}

void Augmentation::apply(const Triplet& triplet, Size crop, bool labels, SampleWriter& out) const {
  const Size frames = triplet.frames[0].size();
  const Size window = window_of(crop, transpose);
  const CropTaps taps{taps_along(window.width, left, flip_columns, scale, frames.width),
                      taps_along(window.height, top, flip_rows, scale, frames.height), transpose};
  kernels::ColourChanges changes{.rounds = true};  // The authors enlarge whole levels into whole levels.
  if (reverse_channels) std::swap(changes.matrix[0], changes.matrix[2]);
  static constexpr std::array names{"first", "middle", "last"};
  for (int i = 0; i < 3; ++i) out.colours(names.at(i), triplet.frames.at(reverse_time ? 2 - i : i), taps, changes);

  const bool has_flow = labels && !triplet.flows.empty();
  const std::array gains{static_cast<float>(flip_columns ? -scale : scale),
                         static_cast<float>(flip_rows ? -scale : scale)};
  for (int i = 0; i < 2 && has_flow; ++i)
    out.flow("flow", 2 * i, 4, triplet.flows.at(reverse_time ? 1 - i : i), true, taps, gains);
  *out.rest().at("time") = reverse_time ? 1 - triplet.time : triplet.time;
  if (labels) *out.rest().at("has_flow") = has_flow ? 1 : 0;
  if (labels && !has_flow) std::fill_n(out.rest().at("flow"), int64_t{4} * crop.width * crop.height, 0.0F);
}

std::shared_ptr<const Dataset> training_samples(TripletSet set, Size crop, bool augmented) {
  return std::make_shared<TripletSamples>(std::move(set), crop, augmented);
}

}  // namespace kinet
