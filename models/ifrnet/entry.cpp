// IFRNet's entries in the catalogue: their settings.
#include <kinet/models/entry.h>
#include <kinet/models/ifrnet/ifrnet.h>

namespace kinet {
namespace {

void register_ifrnet(const char* name, const IfrnetConfig& config, bool bundled = false) {
  const SettingRule plain_loss{.name = "plain-loss",
                               .scope = SettingScope::loss,
                               .default_value = "off",
                               .words = {"off", "coarse"},
                               .low = 0,
                               .high = 1,
                               .whole = false,
                               .help =
                                   "For short runs, use the Charbonnier loss plus W times the error of the flows. The "
                                   "word coarse trains only the two coarse decoders, on flow alone",
                               .value_name = "W"};
  const SettingRule rms_share{
      .name = "rms-share",
      .scope = SettingScope::loss,
      .default_value = "0",
      .low = 0,
      .high = 1,
      .whole = false,
      .help = "In the plain loss, the share of each frame's root-mean-square error in place of the Charbonnier loss",
      .value_name = "F"};
  register_model<Ifrnet>(
      {.name = name,
       .stride = Ifrnet::stride,
       .rules = {plain_loss, rms_share},
       .pixels_per_pass = int64_t{6} * 224 * 224,
       .construct = [config](const Stream& stream, auto seed,
                             const ModelSettings&) { return std::make_unique<Ifrnet>(config, stream, seed); },
       .has_bundled_weights = bundled,
       .published_weights = "https://github.com/ltkong218/IFRNet",
       .recipe_file = "ifrnet.json"});
}

}  // namespace

void register_ifrnets() {
  register_ifrnet("ifrnet", ifrnet_base);
  register_ifrnet("ifrnet-s", ifrnet_small, true);
  register_ifrnet("ifrnet-l", ifrnet_large);
}

}  // namespace kinet
