// IFRNet's entries in the catalogue: their recipes and settings.
#include <kinet/models/entry.h>
#include <kinet/models/ifrnet/bundled_recipes.h>
#include <kinet/models/ifrnet/ifrnet.h>

namespace kinet {
namespace {

ModelInfo ifrnet(const char* name, const IfrnetConfig& config, bool bundled = false) {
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
  return interpolation_entry(
      {.name = name,
       .stride = Ifrnet::stride,
       .recipes = recipes,
       .rules = {plain_loss_rule(), rms_share_rule()},
       .pixels_per_pass = int64_t{6} * 224 * 224,
       .construct = [config](const Stream& stream, auto seed,
                             const ModelSettings&) { return make_ifrnet_with_plain_loss(config, stream, seed); },
       .has_bundled_weights = bundled,
       .published_weights = "https://github.com/ltkong218/IFRNet"});
}

}  // namespace

std::vector<ModelInfo> ifrnet_models() {
  return {ifrnet("ifrnet", ifrnet_base), ifrnet("ifrnet-s", ifrnet_small, true), ifrnet("ifrnet-l", ifrnet_large)};
}

}  // namespace kinet
