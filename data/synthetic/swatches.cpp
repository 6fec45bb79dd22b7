#include <kinet/data/synthetic/swatches.h>

#include <algorithm>

namespace kinet {

Swatches::Swatches(Random random, const std::vector<std::filesystem::path>& photographs)
    : random_(random), albums_(std::min(photographs.size(), most_photographs)) {
  for (size_t i = 0; i < albums_.size(); ++i) albums_[i].path = photographs[i * photographs.size() / albums_.size()];
}

const Texture& Swatches::pick(Random& random) {
  const int64_t index = random.below(count);
  std::optional<Texture>& texture = textures_.at(index);
  std::call_once(made_.at(index), [&] { texture = Texture::dead_leaves(random_.fork(index)); });
  return texture.value();
}

// Shrinking hides a camera's own blur and compression, and leaves the dense detail that video has.
const Photograph& Swatches::pick_photograph(Random& random) {
  Album& album = albums_[random.below(std::ssize(albums_))];
  const std::lock_guard lock(album.reading);
  if (album.sizes.empty()) {
    const Image image = read_image(album.path);
    const double shrink = std::max(std::max(image.size().width, image.size().height) / 900.0, 1.0);
    for (const double more : {1.0, 1.6}) album.sizes.emplace_back(image, shrink * more);
  }
  return album.sizes[random.below(2)];
}

}  // namespace kinet
