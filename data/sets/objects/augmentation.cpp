#include <kinet/core/base/error.h>
#include <kinet/data/sets/objects/augmentation.h>
#include <kinet/data/synthetic/scene.h>

#include <algorithm>

namespace kinet {
namespace {

Crop random_crop(Size frame, Size size, Random& random) {
  const auto centre = [&](int length) {
    int border = 128;
    while (2 * border >= length) border /= 2;
    return static_cast<double>(border + random.below(length - 2 * border));
  };
  Crop crop = Crop::fitting(frame, size);
  crop.span *= static_cast<double>(6 + random.below(8)) / 10;
  crop.x = centre(frame.width);
  crop.y = centre(frame.height);
  return crop;
}

Crop disturbed(Crop crop, const ObjectAugmentation& options, Random& random) {
  for (double* centre : {&crop.x, &crop.y})
    *centre += crop.span * options.shift * std::clamp(random.normal(), -2.0F, 2.0F);
  crop.span *= 1 + options.scale * std::clamp(random.normal(), -1.0F, 1.0F);
  return crop;
}

// Brightness, contrast and saturation in any order, then noise along the principal colours. Nothing is clipped.
void change_colours(kernels::ColourChanges& changes, const kernels::Rgb& mean_rgb, Random& random) {
  constexpr std::array grey{0.299F, 0.587F, 0.114F};
  const float mean = grey[0] * mean_rgb[0] + grey[1] * mean_rgb[1] + grey[2] * mean_rgb[2];
  std::array order{0, 1, 2};
  for (int i = 2; i > 0; --i) std::swap(order.at(i), order.at(random.below(i + 1)));
  std::array<float, 3> shares{1, 0, 0};  // Of the value itself, the mean grey, and the pixel's grey.
  for (const int change : order) {
    const float kept = random.uniform(0.6, 1.4);
    for (float& share : shares) share *= kept;
    if (change > 0) shares.at(change) += 1 - kept;
  }
  constexpr std::array<std::array<float, 4>, 3> components{{{-0.56089297F, -0.5832747F, -0.58752847F, 0.2141788F},
                                                            {0.71832671F, 0.00994535F, -0.69563484F, 0.01817699F},
                                                            {0.41158938F, -0.81221408F, 0.41340352F, 0.00341571F}}};
  std::array<float, 3> light{};
  for (const auto& component : components) {
    const float amount = 0.1F * component[3] * random.normal();
    for (int c = 0; c < 3; ++c) light.at(c) += amount * component.at(c);
  }
  for (int c = 0; c < 3; ++c) {
    for (int from = 0; from < 3; ++from)
      changes.matrix[c][from] = (from == c ? shares[0] : 0) + shares[2] * grey.at(from);
    changes.matrix[c][3] = shares[1] * mean + light.at(c);
  }
}

class ObjectSamples final : public AugmentedSet {
 public:
  ObjectSamples(ObjectSet set, const ObjectAugmentation& options)
      : set_(std::move(set)), options_(options), places_(frame_places(set_)) {}

  int64_t size() const override { return set_.generate ? scenes_per_epoch : std::ssize(places_); }
  SampleShapes shapes() const override { return target_shapes(options_.size, options_.targets); }

  std::string describe(int64_t index) const override {
    if (set_.generate || set_.videos[0].draw) return text("scene ", index, " of ", set_.name);
    return set_.videos[places_[index].first].frames[places_[index].second].file;
  }

  void write(int64_t index, Random random, SampleWriter& out) const override {
    if (!set_.generate) return write_frame(set_.videos[places_[index].first], places_[index].second, random, out);
    const Video video = set_.generate(random.fork(0));
    write_frame(video, random.below(std::ssize(video.frames)), random.fork(1), out);
  }

 private:
  const AnnotatedFrame& pick_previous(const Video& video, size_t index, Random& random) const {
    const auto near = [&](size_t other) {
      return std::abs(video.frames[other].number - video.frames[index].number) < options_.frame_distance;
    };
    size_t first = index;
    size_t last = index;
    while (first > 0 && near(first - 1)) --first;
    while (last + 1 < video.frames.size() && near(last + 1)) ++last;
    return video.frames[first + random.below(static_cast<int64_t>(last - first + 1))];
  }

  void write_frame(const Video& video, size_t index, Random random, SampleWriter& out) const {
    const AnnotatedFrame& current = video.frames[index];
    const AnnotatedFrame& previous = pick_previous(video, index, random);
    const auto image_of = [&](const AnnotatedFrame& frame) {
      const auto read = [&] { return video.load_image(frame); };
      return video.draw ? std::make_shared<const Image>(read()) : out.decoded(&frame, 0, read);
    };
    const std::shared_ptr<const Image> current_image = image_of(current);
    // A scene is made at the wanted size, anew each time, so it needs no cropping.
    const Size size = options_.size;
    const Crop crop = video.draw ? Crop{size.width / 2.0, size.height / 2.0, static_cast<double>(size.width), size}
                      : options_.augment ? random_crop(current_image->size(), size, random)
                                         : Crop::fitting(current_image->size(), size);
    const bool mirrored = options_.augment && random.chance(0.5);
    const bool same = !options_.augment || (options_.same_crop && &previous != &current);

    const auto show = [&](const AnnotatedFrame& frame, const Image& image, const Crop& view, const char* name) {
      const CropTaps taps = taps_of(view, image.size(), mirrored);
      kernels::ColourChanges changes{.rounds = true};
      if (options_.augment) change_colours(changes, mean_colour(image, taps, changes), random);
      normalise_after(changes);
      out.colours(name, image, taps, changes);
      return CroppedFrame{mirrored ? mirror(frame.annotations, image.size()) : frame.annotations, view};
    };
    const CroppedFrame now = show(current, *current_image, crop, "frame");
    const CroppedFrame before = show(previous, *(&previous == &current ? current_image : image_of(previous)),
                                     same ? crop : disturbed(crop, options_, random), "previous");
    draw_targets(now, before, options_.targets, random, out.rest());
  }

  ObjectSet set_;
  ObjectAugmentation options_;
  std::vector<std::pair<size_t, size_t>> places_;
};

}  // namespace

CropTaps taps_of(const Crop& crop, Size frame, bool mirrored) {
  const auto tap = [](int position, int length, bool flip) {
    const auto pixel = [&](int at) { return std::clamp(flip ? length - 1 - at : at, 0, length - 1); };
    const auto weight = [&](int at, int in_32nds) {
      return at >= 0 && at < length ? static_cast<float>(in_32nds) / 32 : 0;
    };
    const int low = position >> 5;
    return kernels::Tap{pixel(low), pixel(low + 1), weight(low, 32 - (position & 31)), weight(low + 1, position & 31)};
  };
  CropTaps taps;
  for (const int position : sample_positions(crop)) {
    const bool across = std::ssize(taps.columns) < crop.size.width;
    (across ? taps.columns : taps.rows)
        .push_back(tap(position, across ? frame.width : frame.height, across && mirrored));
  }
  return taps;
}

void normalise_after(kernels::ColourChanges& changes) {
  std::swap(changes.matrix[0], changes.matrix[2]);
  for (int c = 0; c < 3; ++c) {
    changes.matrix[c][3] -= colour_means.at(c);
    for (float& entry : changes.matrix[c]) entry /= colour_deviations.at(c);
  }
}

std::vector<Annotation> mirror(std::vector<Annotation> annotations, Size frame) {
  const auto last = static_cast<float>(frame.width - 1);
  for (Annotation& annotation : annotations) {
    Box& box = annotation.box;
    box = {last - box.right, box.top, last - box.left, box.bottom};
  }
  return annotations;
}

std::shared_ptr<const Dataset> training_samples(ObjectSet set, const ObjectAugmentation& options) {
  return std::make_shared<ObjectSamples>(std::move(set), options);
}

}  // namespace kinet
