#include <kinet/autograd/ops.h>
#include <kinet/core/base/error.h>
#include <kinet/core/base/option.h>
#include <kinet/data/sets/objects/object_set.h>
#include <kinet/data/sets/pairs/pair_set.h>
#include <kinet/data/sets/triplets/augmentation.h>
#include <kinet/inference/pixels/pixel_io.h>
#include <kinet/models/interpolation_model.h>
#include <kinet/train/metrics/image_metrics.h>
#include <kinet/train/tasks/task.h>

namespace kinet {
namespace {

Tensor central_part(Tensor frame, Size size) {
  for (const auto& [axis, length] : {std::pair{1, size.height}, {2, size.width}}) {
    const int64_t margin = (frame.size(axis) - length) / 2;
    if (length > 0 && frame.size(axis) > length) frame = frame.slice(axis, margin, margin + length);
  }
  return frame;
}

std::vector<double> score(const InterpolationModel& model, const TripletSet& set, int64_t index) {
  const NoGrad unrecorded;
  const Stream& stream = model.parameters().stream();
  const Protocol& protocol = set.protocol;
  const Triplet triplet = set.read(index, Random(0));
  if (!set.is_published && !set.is_synthetic && has_repeated_frame(triplet)) return {};
  PixelIo pixels(stream, Transfers::single);
  const auto cropped = [&](const Tensor& frame) { return central_part(frame, protocol.central_crop); };
  // The frames are released once they are encoded, and the true one is read last.
  Padding padding;
  const auto encode = [&] {
    const auto [first, last] = pixels.read_pair(triplet.frames[0], triplet.frames[2]);
    const Size size = size_of(cropped(first));
    padding = {.bottom = std::max(protocol.zero_padded_to.height - size.height, 0),
               .right = std::max(protocol.zero_padded_to.width - size.width, 0)};
    return model.encode_pair(pad(cropped(first), padding), pad(cropped(last), padding), protocol.scale);
  };
  const Tensor padded = model.decode_pair(encode(), full({1}, triplet.time, stream)).frame;
  const Tensor truth =
      cropped(stream.device().is_cuda() ? to_tensor(triplet.frames[1]) : pixels.read(triplet.frames[1], false));
  const Tensor frame = unpad(padded, padding).copy_to(truth.stream());
  if (!all_finite(frame)) {
    fail<NonFinite>("the model gives NaN for ", set.describe(index),
                    ", so its training diverged. Use earlier weights.");
  }
  return {psnr(frame, truth), ssim_3d(frame, truth), interpolation_error(frame, truth)};
}

std::string describe(const TripletSet& set, bool tolerant) {
  const Size size = check_triplets(set, tolerant);
  return text(set.name, ": ", set.size, " triplets (", set.layout, ", ", size, set.has_flows ? ", with flow" : "", ")");
}

double score_cross_fade(const TripletSet& set, int64_t index) {
  const auto [frames, time, flows] = set.read(index, Random(0));
  return psnr((1 - time) * to_tensor(frames[0]) + time * to_tensor(frames[2]), to_tensor(frames[1]));
}

Benchmark benchmark_of(const TripletSet& set, bool tolerant) {
  using Baseline = std::function<double(int64_t)>;
  return {.name = set.name,
          .size = set.size,
          .metrics = {"psnr", "ssim", "ie"},
          .score = [set](const Model& model, int64_t index,
                         const auto&) { return score(model.as_interpolation_model(), set, index); },
          .description = describe(set, tolerant),
          .describe = [set](int64_t index) { return set.describe(index); },
          .baseline_name = "a cross-fade",
          .baseline = set.is_synthetic ? Baseline(std::bind_front(score_cross_fade, set)) : nullptr,
          .frames = set.frames,
          .why_uncounted = "have a repeated frame"};
}

// Any folder of pictures would pass for frames. Those that are videos may still be trained on.
void refuse_other_task(const DataSource& source, Split split) {
  if (source.path.empty() || !triplet_layout_key(source).empty()) return;
  const std::string flow = pair_layout_key(source);
  const bool has_boxes = holds_object_labels(source.path);
  const std::string key = has_boxes ? object_layout_key(source) : flow;
  if (key.empty() || (split == Split::train && key != "chairs" && key != "autoflow" && key != "coco" &&
                      key != "custom" && flow != "kitti"))
    return;
  fail(source.path.string(), " is data for ", has_boxes ? "tracking" : "optical flow",
       ", but the model interpolates frames. Give ", option("weights"),
       " of a model for that task. To interpolate its frames, name the folder that holds just them.");
}

class InterpolationTask final : public Task {
 public:
  std::string layout_key(const DataSource& source) const override { return triplet_layout_key(source); }
  std::optional<DataSource> held_out(const DataSource& source) const override { return held_out_triplets(source); }

  std::vector<TrainingSet> open_training(const DataSource& source, const Recipe& recipe,
                                         const SetOptions& options) const override {
    std::vector<TrainingSet> sets;
    refuse_other_task(source, Split::train);
    for (const TripletSet& set : open_triplets(source, Split::train, options.size)) {
      const auto train_on = [=](const std::optional<Indices>& kept, const ModelSettings&) -> TrainingSet::Samples {
        TripletSet part = kept ? subset(set, *kept) : set;
        if (kept) part.group_size = 1;
        return {describe(part, options.tolerant), training_samples(part, options.size, recipe.augmentation != "none")};
      };
      sets.push_back(
          {.name = set.name,
           .size = set.size,
           .frame_size = check_triplets(set, options.tolerant),
           .frames = set.frames,
           .place = [set](int64_t index) { return place_of(set, index); },
           .train_on = train_on,
           .score_on = [=](const Indices& held,
                           int64_t most) { return benchmark_of(held_out_subset(set, held, most), options.tolerant); }});
      if (recipe.name == "vimeo" && set.is_published && !set.has_flows)
        sets.back().remark = text("\n  It has no flow labels, so the paper's distillation loss is left out. ",
                                  option("teacher", "rpknet-things"), " makes them.");
      sets.back().has_exact_flow = set.is_synthetic;
      (set.any_time ? sets.back().settings : sets.back().fallback)["times"] = set.any_time ? "any" : "middle";
    }
    return sets;
  }

  std::vector<Benchmark> open_benchmarks(const DataSource& source, const SetOptions& options) const override {
    refuse_other_task(source, Split::test);
    std::vector<Benchmark> benchmarks;
    for (TripletSet& set : open_triplets(source, Split::test, options.size)) {
      set.protocol.scale = options.scale.value_or(set.protocol.scale);
      benchmarks.push_back(benchmark_of(set, options.tolerant));
    }
    return benchmarks;
  }

  // The inputs overlaid, the model's frame, and the true one.
  Image preview(const Model& model, const NamedTensors& sample) const override {
    const NoGrad unrecorded;
    const Tensor& first = sample.at("first");
    const Tensor& last = sample.at("last");
    const Tensor frame = model.as_interpolation_model().interpolate(first, last, sample.at("time")).frame;
    return to_image(concat({0.5F * (first + last), frame, sample.at("middle")}, 2));
  }
};

}  // namespace

const Task& interpolation_task() {
  static const InterpolationTask task;
  return task;
}

}  // namespace kinet
