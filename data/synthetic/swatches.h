#pragma once

#include <kinet/data/synthetic/photograph.h>

#include <mutex>

namespace kinet {

/// Textures that are too slow to make for each scene. Each is made on first use, from any thread. The drawn ones take
/// 64 MB in all, and a photograph up to 5 MB.
class Swatches {
 public:
  static constexpr size_t most_photographs = 256;

  /// Of more photographs than that, an evenly spaced choice is used.
  explicit Swatches(Random random, const std::vector<std::filesystem::path>& photographs = {});

  const Texture& pick(Random& random);
  bool has_photographs() const { return !albums_.empty(); }
  const Photograph& pick_photograph(Random& random);

 private:
  static constexpr int count = 64;

  struct Album {
    std::filesystem::path path;
    std::mutex reading;
    std::vector<Photograph> sizes;
  };

  Random random_;
  std::array<std::once_flag, count> made_;
  std::array<std::optional<Texture>, count> textures_;
  std::vector<Album> albums_;
};

}  // namespace kinet
