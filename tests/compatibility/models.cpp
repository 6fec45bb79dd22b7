// The catalogue of models, a model of one's own in it, and the task classes.
#include "program.h"

namespace compatibility {
namespace {

using namespace kinet;

/// A network that reads its settings as text.
class Scaler : public Model {
 public:
  Scaler(const Stream& stream, std::optional<uint64_t> seed)
      : Model(stream, seed), weight_(root().parameter("weight", {1}, {.center = 1})) {}

  Losses loss(const NamedTensors& batch) const override {
    return {mean(batch.at("x") * weight_) * static_cast<float>(number("gain")), {}};
  }
  Tensor counts(const NamedTensors& batch) const override { return full({1}, batch.at("x").size(0)); }

 private:
  Tensor weight_;
};

ModelInfo scaler_info() {
  const Recipe recipe{.name = "usual",
                      .data = "synthetic",
                      .epochs = 0,
                      .steps = 10,
                      .batch_size = 2,
                      .per_device = 1,
                      .crop = {4, 4},
                      .schedule = "step",
                      .learning_rate = 1e-3,
                      .final_learning_rate = 0,
                      .decay_every = 5,
                      .decay_share = 0.5,
                      .decay_factor = 0.1,
                      .weight_decay = 0,
                      .clip = 1,
                      .epochs_per_validation = 1,
                      .steps_per_validation = 0,
                      .augmentation = "none",
                      .settings = {{"gain", "3"}},
                      .optimizer = "sgd",
                      .warmup = 2,
                      .initialise = [](NamedTensors& state) { state.clear(); }};
  const SettingRule gain{.name = "gain",
                         .scope = SettingScope::weights,
                         .default_value = "2",
                         .words = {"off"},
                         .low = 1,
                         .high = 4,
                         .whole = true,
                         .form = "a half",
                         .accepts = [](const std::string& value) { return value == "0.5"; }};
  return {
      .name = "scaler",
      .task = TaskKind::interpolation,
      .stride = 1,
      .recipes = {recipe},
      .rules = {gain},
      .pixels_per_pass = 1000,
      .construct = [](const Stream& stream, std::optional<uint64_t> seed,
                      const ModelSettings& /*settings*/) { return std::make_unique<Scaler>(stream, seed); },
      .example_batch =
          [](int samples, Size size, const Stream& stream) {
            return NamedTensors{{"x", full({samples, size.height, size.width, 1}, 1, stream)}};
          },
      .infer = [](const Model& model, const NamedTensors& batch) { return model.loss(batch).total; },
      .replayable = false,
      .adapt = [](const NamedTensors& state) { return Adapted{.state = state, .settings = {}, .left_out = {"3d"}}; },
      .settings_from_file = [](const std::map<std::string, std::string>& metadata,
                               const std::string& /*name*/) { return metadata; }};
}

void describe_an_own_model() {
  const ModelInfo info = scaler_info();
  check(info.rule("gain")->default_value == "2" && info.rule("absent") == nullptr);
  check(info.resolve({}) == ModelSettings{{"gain", "2"}} && info.stored_part({{"gain", "0.5"}}).at("gain") == "0.5");
  check(throws<UsageError>([&] { info.resolve({{"gain", "5"}}); }) && info.describe(info.resolve({})) == " (gain 2)");
  check(info.adapt({}).left_out.size() == 1 && info.settings_from_file({{"gain", "1"}}, "file").size() == 1);

  const std::unique_ptr<Model> model = info.make(Stream(), 1, {{"gain", "3"}});
  const NamedTensors batch = info.example_batch(2, {4, 4}, Stream());
  check(model->setting("gain") == "3" && all_near(info.infer(*model, batch), 3) && all_near(model->counts(batch), 2));
  model->configure({{"gain", "4"}});
  check(model->number("gain") == 4 && all_near(model->loss(batch).total, 4) && model->parameters().count() == 1);
  check(throws<Error>([&] { model->setting("absent"); }) && !Denoiser(Stream(), 1).counts(batch).defined());
}

void use_the_catalogue() {
  check(models().size() >= 7 && built_in_model("absent") == nullptr);
  check(throws<UsageError>([] { find_model("absent"); }) && throws<UsageError>([] { bundled_weights("absent"); }));
  for (const char* name : {"ifrnet", "ifrnet-s", "ifrnet-l"}) check(find_model(name).task == TaskKind::interpolation);
  for (const char* name : {"rpknet", "neuflow", "neuflow2"}) check(find_model(name).task == TaskKind::flow);
  check(find_model("dla").task == TaskKind::tracking && built_in_model("dla") == &find_model("dla"));
  if (never) bundled_weights();

  // A built-in model takes its settings from `make`, and later ones from `configure`.
  const ModelInfo& info = find_model("rpknet");
  const std::unique_ptr<Model> model = info.make(Stream::create(Device::cpu(), {.threads = 1}), 1, {{"iters", "3"}});
  const NamedTensors batch = info.example_batch(1, {32, 32}, model->parameters().stream());
  const std::vector<float> after_three = info.infer(*model, batch).to_vector();
  check(model->number("iters") == 3 && model->setting("corr-mode") == "local");
  model->configure(info.resolve({{"iters", "6"}}));
  check(model->number("iters") == 6 && info.infer(*model, batch).to_vector() != after_three);
}

Path fresh_weights(const std::string& model, const Path& folder) {
  Path path = folder / (model + ".safetensors");
  write_safetensors(path, {find_model(model).make(Stream(), 1)->parameters().state(), {}});
  return path;
}

/// Moves the object away and back.
template <class Task>
void move_about(Task& task) {
  Task other(std::move(task));
  task = std::move(other);
}

void interpolate(const Path& weights, const Image& frame) {
  Interpolator model(weights, {.device = Device::cpu(),
                               .threads = 1,
                               .precision = Precision::fp32,
                               .scale = 1,
                               .model = "ifrnet-s",
                               .settings = {{"times", "any"}}});
  move_about(model);
  model.prepare(frame.size());
  check(model.model_name() == "ifrnet-s" && model.settings().at("times") == "any" && model.memory().reserved > 0);
  Image middle(frame.size());
  model.interpolate(frame, frame, 0.5F, middle.view());
  check(model.interpolate(frame, frame) == middle);
  int frames = 0;
  model.interpolate_all(frame, frame, {0.25F, 0.5F}, [&](const Image& /*made*/) { ++frames; });
  check(frames == 2);
}

void estimate_flow(const Path& weights, const Image& frame) {
  FlowEstimator model(weights, {.device = Device::cpu(),
                                .threads = 1,
                                .precision = Precision::fp32,
                                .model = "rpknet",
                                .settings = {{"iters", "3"}},
                                .warm_start = false});
  move_about(model);
  model.prepare(frame.size());
  check(model.model_name() == "rpknet" && model.settings().at("iters") == "3" && model.memory().reserved > 0);
  FlowField flow(frame.size());
  const FlowView out{
      .data = flow.vectors.data(), .size = flow.size, .stride = 0, .device = Device::cpu(), .stream = std::nullopt};
  model.estimate(frame, frame, out);
  check(model.estimate(frame, frame).vectors == flow.vectors);
  model.reset();
  check(!model.next(frame).has_value() && model.next(frame, out));
  check(model.carry(frame, frame, 0.5F).size() == frame.size());
}

void track(const Path& weights, const Image& frame) {
  Tracker model(weights, {.device = Device::cpu(),
                          .threads = 1,
                          .precision = Precision::fp32,
                          .model = "dla",
                          .settings = {{"input-size", "32x32"}}});
  move_about(model);
  model.prepare(frame.size());
  check(model.model_name() == "dla" && model.settings().at("input-size") == "32x32" && model.memory().reserved > 0);
  check(model.class_names().empty() && model.field_of_view(frame.size()).area() > 0);
  model.next(frame);
  model.reset();
  check(model.next(frame, {}).empty());
}

// The headers declare `Weights` without defining it, so a program can only pass on one that it is given.
void take_weights(const Weights* weights) {
  if (weights == nullptr) return;
  const Interpolator interpolator(*weights, InterpolatorOptions());
  const FlowEstimator estimator(*weights, FlowEstimatorOptions());
  const Tracker tracker(*weights, TrackerOptions());
}

}  // namespace

void use_models(const Path& scratch) {
  {
    const NoGrad unrecorded;
    describe_an_own_model();
    use_the_catalogue();
  }
  const Image frame = to_image(seeded_uniform("frame", {32, 32, 3}, {.center = 0.5, .spread = 0.5}, 1));
  interpolate(fresh_weights("ifrnet-s", scratch), frame);
  estimate_flow(fresh_weights("rpknet", scratch), frame);
  if (never) track(fresh_weights("dla", scratch), frame);  // Its weights take 80 MB.
  const Weights* volatile none = nullptr;
  take_weights(none);
}

}  // namespace compatibility
