#include <kinet/autograd/ops.h>
#include <kinet/core/error.h>
#include <kinet/models/ifrnet/ifrnet.h>
#include <kinet/models/registry.h>

namespace kinet {
namespace {

NamedTensors example_triplets(int samples, Size size, const Stream& stream) {
  const auto field = [&](const char* name, int channels, Init init) {
    return seeded_uniform(name, {samples, size.height, size.width, channels}, init, 1).copy_to(stream);
  };
  return {{"first", field("first", 3, {0.5, 0.5})},
          {"middle", field("middle", 3, {0.5, 0.5})},
          {"last", field("last", 3, {0.5, 0.5})},
          {"flow", field("flow", 4, {0, 2})},
          {"time", full({samples}, 0.5F, stream)}};
}

ModelInfo ifrnet(const char* name, const IfrnetSize& size) {
  const Recipe vimeo{.name = "vimeo",
                     .epochs = 300,
                     .batch_size = 24,
                     .per_device = 6,
                     .crop = {224, 224},
                     .learning_rate = 1e-4,
                     .final_learning_rate = 1e-5,
                     .epochs_per_validation = 1};
  Recipe gopro = vimeo;
  gopro.name = "gopro";
  gopro.epochs = 600;
  gopro.batch_size = 56;  // Eight clips, each at seven times.
  gopro.per_device = 14;
  gopro.epochs_per_validation = 8;
  return {.name = name,
          .stride = Ifrnet::stride,
          .recipes = {vimeo, gopro},
          .make = [size](const Stream& stream,
                         std::optional<uint64_t> seed) { return std::make_unique<Ifrnet>(size, stream, seed); },
          .example_batch = example_triplets,
          .infer =
              [](const Model& model, const NamedTensors& batch) {
                return dynamic_cast<const Ifrnet&>(model)
                    .interpolate(batch.at("first"), batch.at("last"), batch.at("time"))
                    .frame;
              }};
}

}  // namespace

const std::vector<ModelInfo>& models() {
  static const std::vector<ModelInfo> all{ifrnet("ifrnet", ifrnet_base), ifrnet("ifrnet-s", ifrnet_small),
                                          ifrnet("ifrnet-l", ifrnet_large)};
  return all;
}

const ModelInfo& find_model(std::string_view name) {
  std::vector<std::string> names;
  for (const ModelInfo& model : models()) {
    if (model.name == name) return model;
    names.push_back(model.name);
  }
  fail<UsageError>("there is no model '", name, "'. Use one of ", join(names), ".");
}

}  // namespace kinet
