#include <kinet/autograd/ops/copy.h>
#include <kinet/core/parse.h>
#include <kinet/models/catalogue.h>
#include <kinet/models/ifrnet/bundled_recipes.h>
#include <kinet/models/ifrnet/ifrnet.h>
#include <kinet/models/neuflow/neuflow.h>
#include <kinet/models/rpknet/rpknet.h>

namespace kinet {
namespace {

NamedTensors example_frames(int samples, Size size, const Stream& stream, int flow_channels) {
  const auto field = [&](const char* name, int channels, Init init) {
    const Tensor one = seeded_uniform(name, {1, size.height, size.width, channels}, init, 1).copy_to(stream);
    return concat(std::vector(samples, one), 0);
  };
  NamedTensors batch{{"first", field("first", 3, {0.5, 0.5})},
                     {"last", field("last", 3, {0.5, 0.5})},
                     {"flow", field("flow", flow_channels, {0, 2})}};
  if (flow_channels == 2) {
    batch["valid"] = field("valid", 1, {1, 0});
  } else {
    batch.insert({{"middle", field("middle", 3, {0.5, 0.5})}, {"time", full({samples}, 0.5F, stream)}});
  }
  return batch;
}

// The authors' files are called IFRNet_Vimeo90K.pth, IFRNet_S_GoPro.pth and so on.
ModelSettings recall_times(const std::map<std::string, std::string>& /*metadata*/, const std::string& file_name) {
  const std::string name = lower_case(file_name);
  if (name.find("gopro") != std::string::npos) return {{"times", "any"}};
  return name.find("vimeo") != std::string::npos ? ModelSettings{{"times", "middle"}} : ModelSettings();
}

ModelSettings recall_norm_groups(const std::map<std::string, std::string>& metadata, const std::string& /*file_name*/) {
  for (const auto& [key, value] : metadata) {
    if (key.ends_with(".group_norm_num_groups")) return {{"norm-groups", value}};
  }
  return {};
}

ModelInfo ifrnet(const char* name, const IfrnetSize& size) {
  const Recipe vimeo{.name = "vimeo",
                     .data = "vimeo",
                     .epochs = 300,
                     .batch_size = 24,
                     .per_device = 6,
                     .crop = {224, 224},
                     .schedule = "cosine",
                     .learning_rate = 1e-4,
                     .final_learning_rate = 1e-5};
  Recipe gopro = vimeo;
  gopro.name = gopro.data = "gopro";
  gopro.epochs = 600;
  gopro.batch_size = 56;  // Eight clips, each at seven times.
  gopro.per_device = 14;
  gopro.epochs_per_validation = 8;
  std::vector<Recipe> recipes = bundled_ifrnet_stages();
  recipes.insert(recipes.begin(), {vimeo, gopro});
  return {
      .name = name,
      .task = TaskKind::interpolation,
      .stride = Ifrnet::stride,
      .recipes = recipes,
      .rules =
          {{.name = "times", .usual = "unknown", .words = {"any", "middle", "unknown"}, .stored = true, .shown = false},
           {.name = "plain-loss",
            .usual = "off",
            .words = {"off"},
            .low = 0,
            .high = 1,
            .whole = false,
            .shown = false}},
      .pixels_per_pass = int64_t{6} * 224 * 224,
      .construct = [size](const Stream& stream, auto seed,
                          const ModelSettings&) { return std::make_unique<Ifrnet>(size, stream, seed); },
      .example_batch = [](int samples, Size frames,
                          const Stream& stream) { return example_frames(samples, frames, stream, 4); },
      .infer =
          [](const Model& model, const NamedTensors& batch) {
            return dynamic_cast<const Ifrnet&>(model)
                .interpolate(batch.at("first"), batch.at("last"), batch.at("time"))
                .frame;
          },
      .recall = recall_times};
}

ModelInfo flow_model(ModelInfo info, const char* gamma) {
  info.task = TaskKind::flow;
  info.rules.push_back({"padding", "split", {"split", "bottom"}});
  info.rules.push_back({.name = "gamma", .usual = gamma, .low = 0, .high = 1, .whole = false, .shown = false});
  info.example_batch = [](int samples, Size frames, const Stream& stream) {
    return example_frames(samples, frames, stream, 2);
  };
  info.infer = [](const Model& model, const NamedTensors& batch) {
    return dynamic_cast<const FlowModel&>(model).predict(batch.at("first"), batch.at("last")).flows.back();
  };
  return info;
}

SettingRule correlation_rule() { return {"corr-mode", "local", {"local", "allpairs"}}; }

// Those of the original release, with the crops of PTLFlow 0.4.2.
Recipe rpknet_stage(const char* name, const char* data, Size crop, int batch, int64_t epochs, double rate,
                    bool tuning) {
  return {.name = name,
          .data = data,
          .epochs = epochs,
          .batch_size = batch,
          .per_device = batch,
          .crop = crop,
          .schedule = "one-cycle",
          .learning_rate = rate,
          .weight_decay = tuning ? 1e-5 : 1e-4,
          .clip = 1,
          .augmentation = "ptlflow",
          .settings = {{"gamma", tuning ? "0.85" : "0.8"}}};
}

// Only the rates and lengths for FlyingThings3D are published, so the other stages take the same.
std::vector<Recipe> neuflow_stages(const Recipe& things, const char* sintel_data, Size sintel_crop) {
  const auto stage = [&](const char* name, const char* data, Size crop) {
    Recipe recipe = things;
    recipe.name = name;
    recipe.data = data;
    recipe.steps = 1000000;
    recipe.crop = crop;
    recipe.schedule = "step";
    recipe.weight_decay = 1e-4;
    recipe.clip = 1;
    return recipe;
  };
  return {stage("things", "things-train-left-rev", {768, 384}), stage("chairs", "chairs-train", {512, 384}),
          stage("sintel", sintel_data, sintel_crop), stage("kitti", "kitti-2015", {1152, 320})};
}

}  // namespace

std::vector<ModelInfo> ifrnet_models() {
  return {ifrnet("ifrnet", ifrnet_base), ifrnet("ifrnet-s", ifrnet_small), ifrnet("ifrnet-l", ifrnet_large)};
}

ModelInfo rpknet_model() {
  return flow_model(
      {.name = "rpknet",
       .stride = Rpknet::stride,
       .recipes = {rpknet_stage("chairs", "chairs", {480, 352}, 8, 35, 2.5e-4, false),
                   rpknet_stage("things", "things", {704, 384}, 4, 40, 1.25e-4, false),
                   rpknet_stage("sintel", "200*sintel+400*kitti-2015+10*hd1k+things-train", {768, 352}, 6, 4, 1.25e-4,
                                true),
                   rpknet_stage("kitti", "kitti-2015", {960, 288}, 6, 150, 1.25e-4, true)},
       .rules = {{.name = "norm-groups", .usual = "8", .words = {"1", "2", "4", "8", "16", "32"}, .stored = true},
                 {.name = "iters", .usual = "12", .high = 999},
                 correlation_rule()},
       .pixels_per_pass = int64_t{480} * 352,
       .construct = [](const Stream& stream, auto seed,
                       const ModelSettings&) { return std::make_unique<Rpknet>(stream, seed); },
       .recall = recall_norm_groups},
      "0.8");
}

ModelInfo neuflow_model() {
  const Recipe things{.batch_size = 64,
                      .per_device = 64,
                      .learning_rate = 2e-4,
                      .decay_every = 40000,
                      .decay_factor = 0.7,
                      .steps_per_validation = 2000,
                      .augmentation = "raft-without-eraser"};
  return flow_model(
      {.name = "neuflow",
       .stride = neuflow_stride,
       .recipes = neuflow_stages(things, "40*sintel+200*kitti-2015+10*hd1k+things-train-left-rev", {896, 320}),
       .pixels_per_pass = int64_t{8} * 768 * 384,
       .construct = [](const Stream& stream, auto seed, const ModelSettings&) { return make_neuflow(stream, seed); }},
      "0.2");
}

ModelInfo neuflow2_model() {
  const Recipe things{.batch_size = 256,
                      .per_device = 32,
                      .learning_rate = 8e-4,
                      .decay_every = 5000,
                      .decay_factor = 0.8,
                      .steps_per_validation = 500,
                      .augmentation = "raft"};
  return flow_model(
      {.name = "neuflow2",
       .stride = neuflow_stride,
       .recipes = neuflow_stages(things, "20*sintel+200*kitti-2015+5*hd1k+things-train-clean-left-rev", {768, 368}),
       .rules = {{.name = "convention", .usual = "ptlflow", .words = {"ptlflow", "authors"}, .stored = true},
                 {.name = "iters", .usual = "auto", .words = {"auto"}, .high = 999},
                 {.name = "coarse-iters", .usual = "auto", .words = {"auto"}, .high = 999},
                 correlation_rule()},
       .pixels_per_pass = int64_t{4} * 768 * 384,
       .construct = [](const Stream& stream, auto seed, const ModelSettings&) { return make_neuflow2(stream, seed); }},
      "0.9");
}

}  // namespace kinet
