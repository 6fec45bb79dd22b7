#include <kinet/autograd/ops.h>
#include <kinet/core/base/error.h>
#include <kinet/core/base/option.h>
#include <kinet/data/sets/objects/augmentation.h>
#include <kinet/data/sets/objects/results.h>
#include <kinet/inference/pixels/pixel_io.h>
#include <kinet/inference/tracking/sequence.h>
#include <kinet/models/config.h>
#include <kinet/train/metrics/track_metrics.h>
#include <kinet/train/tasks/task.h>

#include <algorithm>
#include <numeric>

namespace kinet {
namespace {

// The set's label for each of the model's classes, or 0. Names decide if one list has all of the other's.
std::vector<int> labels_of_model(const TrackingConfig& config, const ObjectSet& set) {
  std::vector<int> labels = labels_named(set, config.class_names);
  const auto named = std::ssize(labels) - std::count(labels.begin(), labels.end(), 0);
  const bool fits = std::ssize(labels) == config.classes;
  if (fits && named == std::min<int64_t>(config.classes, std::ssize(set.classes))) return labels;
  if (set.classes.size() > 1 && config.classes != std::ssize(set.classes)) {
    fail("the set ", set.name, " has ", set.classes.size(), " classes (", join(set.classes), "), but the weights have ",
         config.classes, ", and not by those names. Give weights that were trained for it.");
  }
  labels.assign(config.classes, 1);
  if (set.classes.size() > 1) std::iota(labels.begin(), labels.end(), 1);
  return labels;
}

std::vector<double> score(const TrackingModel& model, const ObjectSet& set, int64_t index,
                          const Benchmark::Working& working) {
  TrackingConfig config = model.tracking_config();
  config.fits_whole = config.fits_whole && !set.is_benchmark;
  const std::vector<int> labels = labels_of_model(config, set);
  const Video& video = set.videos[index];
  tracking::Sequence sequence(config);
  PixelIo pixels(model.parameters().stream());
  ScoredFrames results;
  for (const AnnotatedFrame& frame : video.frames) {
    const Image picture = video.load_image(frame);
    results.emplace_back();
    for (const Track& track : sequence.next({model, pixels.transfers()}, pixels.read(picture), picture.bits())) {
      const int label = labels.at(track.category - 1);
      if (!track.coasting && label > 0) results.back().push_back({ExactBox::of(track.box), track.id, label});
    }
    working();
  }
  return tally_tracks(set, video, std::move(results), true);
}

// All classes together, as a grey picture of the frame's size.
Tensor shown(const Tensor& heatmap) { return repeat_pixels(concat(std::vector(3, sum(heatmap, {3}))), 4); }

// Those of its pictures, and last one of its boxes.
std::vector<Fingerprint> fingerprints_of(const Video& video) {
  std::vector<Fingerprint> frames;
  uint32_t boxes = 0;
  for (const AnnotatedFrame& frame : video.frames) {
    frames.push_back(file_fingerprint(frame.file));
    for (const Annotation& each : frame.annotations)
      boxes = checksum({reinterpret_cast<const char*>(&each.box), sizeof(each.box)}, boxes + each.label);
  }
  frames.push_back(boxes);
  return frames;
}

ObjectAugmentation augmentation_for(const ObjectSet& set, const ModelSettings& settings, Size size, bool augment) {
  const auto number = [&](const char* name) { return setting_number<double>(settings, name); };
  return {.size = size,
          .targets = {static_cast<int>(set.classes.size()), static_cast<int>(number("max-objects")),
                      number("hm-disturb"), number("lost-disturb"), number("fp-disturb")},
          .augment = augment,
          .frame_distance = static_cast<int>(number("max-frame-dist")),
          .same_crop = settings.at("same-aug") == "true",
          .shift = number("shift-disturb"),
          .scale = number("scale-disturb")};
}

Benchmark benchmark_of(const std::shared_ptr<const ObjectSet>& set, bool tolerant) {
  Benchmark benchmark = tracking_benchmark(*set);
  benchmark.score = [set](const Model& model, int64_t index, const auto& working) {
    return score(model.as_tracking_model(), *set, index, working);
  };
  benchmark.description = check_objects(*set, tolerant);
  benchmark.describe = [set](int64_t index) { return set->videos[index].name; };
  if (!set->videos.at(0).draw) benchmark.frames = [set](int64_t index) { return fingerprints_of(set->videos[index]); };
  return benchmark;
}

class TrackingTask final : public Task {
 public:
  std::string layout_key(const DataSource& source) const override { return object_layout_key(source); }
  std::optional<DataSource> held_out(const DataSource& source) const override { return held_out_objects(source); }

  std::vector<TrainingSet> open_training(const DataSource& source, const Recipe& recipe,
                                         const SetOptions& options) const override {
    const auto set = std::make_shared<const ObjectSet>(open_objects(source, Split::train, options.size));
    require_pictures(*set);
    const auto places = std::make_shared<const std::vector<std::pair<size_t, size_t>>>(frame_places(*set));
    const auto frame_at = [=](int64_t i) -> const AnnotatedFrame& {
      return set->videos[(*places)[i].first].frames[(*places)[i].second];
    };
    size_t most_boxes = set->generate ? most_synthetic_objects : 1;
    for (int64_t i = 0; i < std::ssize(*places); ++i) most_boxes = std::max(most_boxes, frame_at(i).annotations.size());
    std::vector<std::string> names = set->classes;
    for (std::string& name : names) std::replace(name.begin(), name.end(), ',', ' ');
    return {
        {.name = set->name,
         .size = std::ssize(*places),
         .frame_size = options.size,
         .frames = places->empty() || frame_at(0).file.empty()
                       ? FramesOf()
                       : [=](int64_t i) { return std::vector{file_fingerprint(frame_at(i).file)}; },
         .place = [=](int64_t i) { return text((*places)[i].first, "/", (*places)[i].second); },
         .train_on = [=](const std::optional<Indices>& kept, const ModelSettings& settings) -> TrainingSet::Samples {
           ObjectSet part = kept ? subset(*set, *kept) : *set;
           require_boxes(part, source);
           std::string description = check_objects(part, options.tolerant);
           return {std::move(description),
                   training_samples(std::move(part),
                                    augmentation_for(*set, settings, options.size, recipe.augmentation != "none"))};
         },
         .score_on =
             [=](const Indices& held, int64_t most) {
               return benchmark_of(std::make_shared<const ObjectSet>(held_out_subset(*set, held, most)),
                                   options.tolerant);
             },
         .settings = {{"classes", text(names.size())},
                      {"class-names", join(names, ",")},
                      {"input-size", text(options.size)}},
         .at_least = {{"max-objects", most_boxes}}}};
  }

  std::vector<Benchmark> open_benchmarks(const DataSource& source, const SetOptions& options) const override {
    if (options.scale)
      fail<UsageError>(option("scale"), " is for interpolation. Use ", model_option("input-size"), ".");
    const auto set = std::make_shared<const ObjectSet>(open_objects(source, Split::test, options.size));
    if (set->generate)
      fail<UsageError>("the scenes of ", set->name, " have no end, so they cannot be scored. Use synthetic-val.");
    require_pictures(*set);
    require_truth(*set, source);
    return {benchmark_of(set, options.tolerant)};
  }

  // The frame with the model's boxes, the model's heatmap, and the true one.
  Image preview(const Model& model, const NamedTensors& sample) const override {
    const NoGrad unrecorded;
    const Tensor& frame = sample.at("frame");
    const TrackingModel& tracker = model.as_tracking_model();
    const NamedTensors heads = tracker.heads(frame, sample.at("previous"), sample.at("previous_heatmap"));
    std::vector<Track> tracks;
    for (const tracking::Detection& found : tracking::decode(heads, tracker.tracking_config().threshold)) {
      const auto [left, top, right, bottom] = found.box;
      tracks.push_back({found.category, found.category, found.score, {4 * left, 4 * top, 4 * right, 4 * bottom}});
    }
    const Tensor colours =
        affine(concat({frame.channels(2, 3), frame.channels(1, 2), frame.channels(0, 1)}), 0.28F, 0.44F);
    return draw_tracks(to_image(concat({colours, shown(sigmoid(heads.at("hm"))), shown(sample.at("hm"))}, 2)), tracks);
  }
};

}  // namespace

const Task& tracking_task() {
  static const TrackingTask task;
  return task;
}

}  // namespace kinet
