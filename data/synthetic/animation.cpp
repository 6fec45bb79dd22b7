#include <kinet/data/synthetic/collage.h>
#include <kinet/data/synthetic/scene.h>

#include <kinet/data/formats/image_codec.h>
#include <kinet/data/sets/layout.h>
#include <algorithm>

namespace kinet {
namespace {

std::vector<Path> photographs_of(const DataSource& source) {
  if (source.path.empty()) return {};
  const auto all = is_folder(source.path) ? images_under(source.path) : std::vector<std::string>();
  if (all.empty()) fail(source.path.string(), " has no pictures to make collages of. Name a folder of photographs.");
  return {all.begin(), all.end()};
}

}  // namespace

bool names_collages(const DataSource& source) { return has_option(source, "collage"); }

std::function<std::unique_ptr<Animation>(int64_t, Random)> scene_maker(const DataSource& source, bool for_training,
                                                                       Size size, Purpose purpose) {
  require_options(source, {"train", "val", "test", "collage"});
  const auto swatches = names_collages(source) ? std::make_shared<Swatches>(Random("swatches", for_training ? 1 : 2),
                                                                            photographs_of(source))
                                               : nullptr;
  return [=](int64_t index, Random given) -> std::unique_ptr<Animation> {
    const Random random = for_training ? given : Random("test scene", index);
    if (swatches) return std::make_unique<Collage>(size, random, *swatches, purpose);
    return std::make_unique<Scene>(size, random.fork(0),
                                   std::clamp(static_cast<float>(std::min(size.width, size.height)) / 8, 2.0F, 24.0F));
  };
}

DataSource test_scenes_of(const DataSource& source, const std::string& split) {
  DataSource tests{source.name, source.path};
  if (names_collages(source)) tests.options.emplace_back("collage");
  tests.options.push_back(split);
  return tests;
}

}  // namespace kinet
