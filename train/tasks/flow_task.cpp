#include <kinet/autograd/ops.h>
#include <kinet/core/base/error.h>
#include <kinet/core/base/option.h>
#include <kinet/data/sets/pairs/augmentation.h>
#include <kinet/inference/flow_refinement.h>
#include <kinet/inference/pixels/pixel_io.h>
#include <kinet/models/flow_model.h>
#include <kinet/train/metrics/flow_metrics.h>
#include <kinet/train/tasks/task.h>
#include <algorithm>

namespace kinet {
namespace {

Tensor flow_between(const Model& model, const Tensor& first, const Tensor& last) {
  return refine_if_asked(model, first, last, model.as_flow_model().predict(first, last).flows.back());
}

std::vector<double> score(const Model& model, const PairSet& set, int64_t index) try {
  const FlowPair pair = set.read(index, Random(0));
  if (std::count(pair.flow.valid.begin(), pair.flow.valid.end(), 0) == std::ssize(pair.flow.valid)) return {};
  PixelIo pixels(model.parameters().stream(), Transfers::single);
  const NoGrad unrecorded;
  const auto [first, last] = pixels.read_pair(pair.frames[0], pair.frames[1]);
  FlowField flow(pair.flow.size);
  pixels.write(flow_between(model, first, last), FlowView{.data = flow.vectors.data(), .size = flow.size});
  const FlowScores s = score_flow(flow, pair.flow);
  return {s.epe, s.flall, s.px1, s.px3, s.px5, s.wauc};
} catch (const NonFinite&) {
  fail<NonFinite>("the model gives NaN for ", set.describe(index), ", so its training diverged. Use earlier weights.");
}

std::string describe(const PairSet& set, bool tolerant) {
  return text(set.name, ": ", set.size, " pairs (", set.layout, ", ", check_pairs(set, tolerant), ")");
}

double score_zero_flow(const PairSet& set, int64_t index) {
  const FlowField truth = set.read(index, Random(0)).flow;
  return score_flow(FlowField(truth.size), truth).epe;
}

Benchmark benchmark_of(const PairSet& set, bool tolerant) {
  using Baseline = std::function<double(int64_t)>;
  return {.name = set.name,
          .size = set.size,
          .metrics = {"epe", "flall", "px1", "px3", "px5", "wauc"},
          .score = [set](const Model& model, int64_t index, const auto&) { return score(model, set, index); },
          .lower_is_better = true,
          .description = describe(set, tolerant),
          .describe = [set](int64_t index) { return set.describe(index); },
          .baseline_name = "zero flow",
          .baseline = set.is_generated && !set.files ? Baseline(std::bind_front(score_zero_flow, set)) : nullptr,
          .frames = set.frames,
          .why_uncounted = "have no valid pixel"};
}

bool is_sparse(const PairSet& set) {
  return !set.is_generated && (set.files ? extension_of(set.files(0).back()) == ".png" : set.read(0, Random(0)).sparse);
}

class FlowTask final : public Task {
 public:
  std::string layout_key(const DataSource& source) const override { return pair_layout_key(source); }
  std::optional<DataSource> held_out(const DataSource& source) const override { return held_out_pairs(source); }

  std::vector<TrainingSet> open_training(const DataSource& source, const Recipe& recipe,
                                         const SetOptions& options) const override {
    const PairSet set = open_pairs(source, Split::train, options.size);
    return {{.name = set.name,
             .size = set.size,
             .frame_size = check_pairs(set, options.tolerant),
             .frames = set.frames,
             .place = [set](int64_t index) { return place_of(set, index); },
             .train_on = [=](const std::optional<Indices>& kept, const ModelSettings&) -> TrainingSet::Samples {
               const PairSet part = kept ? subset(set, *kept) : set;
               return {describe(part, options.tolerant),
                       training_samples(part, options.size, recipe.augmentation, recipe.name)};
             },
             .score_on = [=](const Indices& held,
                             int64_t most) { return benchmark_of(held_out_subset(set, held, most), options.tolerant); },
             .sparse = is_sparse(set)}};
  }

  std::vector<Benchmark> open_benchmarks(const DataSource& source, const SetOptions& options) const override {
    if (options.scale) fail<UsageError>(option("scale"), " is for interpolation. Leave it out.");
    const PairSet set = open_pairs(source, Split::test, options.size);
    return {benchmark_of(set, options.tolerant)};
  }

  // The first frame, the model's flow and the true one, which share their scale of colours.
  Image preview(const Model& model, const NamedTensors& sample) const override {
    FlowField truth = to_flow(sample.at("flow"));
    const std::vector<float> valid = sample.at("valid").to_vector();
    float radius = 1;
    for (size_t i = 0; i < valid.size(); ++i) {
      truth.valid[i] = valid[i] >= 0.5F ? 1 : 0;
      radius = std::max(radius, std::hypot(truth.vectors[2 * i], truth.vectors[2 * i + 1]));
    }
    const NoGrad unrecorded;
    const FlowField ours = to_flow(flow_between(model, sample.at("first"), sample.at("last")));
    return to_image(concat({sample.at("first").copy_to(Device::cpu()), to_tensor(colour_flow(ours, radius)),
                            to_tensor(colour_flow(truth, radius))},
                           2));
  }
};

}  // namespace

const Task& flow_task() {
  static const FlowTask task;
  return task;
}

}  // namespace kinet
