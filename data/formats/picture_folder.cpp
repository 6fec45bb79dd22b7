// Which files of a folder are its frames.
#include <kinet/core/base/parse.h>
#include <kinet/data/formats/image_codec.h>

#include <algorithm>
#include <map>
#include <set>

namespace kinet {
namespace {

// A file's stem without its numbers, or nothing if it has none.
std::string pattern_of(const Path& file) {
  std::string pattern = lower_case(file.stem());
  if (pattern.find_first_of("0123456789") == std::string::npos) return "";
  std::erase_if(pattern,
                [](char letter) { return (letter >= '0' && letter <= '9') || letter == '-' || letter == '.'; });
  return pattern + "/";
}

// The pictures by their kind, which is their extension, or nothing for all plain ones. The first few files of a kind
// tell for all. So a damaged frame is not passed over, and labels are not all opened.
std::map<std::string, std::vector<Path>> pictures_by_kind(const std::vector<Path>& files) {
  std::map<std::string, std::vector<Path>> kinds;
  const auto is_picture = other_pictures().is_picture;
  for (const Path& file : files) {
    if (has_image_extension(file)) {
      kinds[""].push_back(file);
    } else if (is_picture != nullptr && (file.has_extension() || is_picture(file))) {
      kinds["*" + extension_of(file)].push_back(file);
    }
  }
  std::erase_if(kinds, [&](const auto& entry) {
    const auto& [kind, members] = entry;
    return !kind.empty() &&
           std::none_of(members.begin(), members.begin() + std::min<int64_t>(std::ssize(members), 8), is_picture);
  });
  return kinds;
}

}  // namespace

OtherPictures& other_pictures() {
  static OtherPictures reader;
  return reader;
}

// Where kinds meet, one may be another's raw files, depth maps or preview. The main one is the plain one if that makes
// a sequence, or else the largest.
std::vector<Path> images_of(const Listing& listing) {
  std::map<std::string, std::vector<Path>> kinds = pictures_by_kind(listing.files);
  if (kinds.size() < 2) return kinds.empty() ? std::vector<Path>() : std::move(kinds.begin()->second);
  const auto merit = [](const auto& kind) {
    return std::pair(kind.first.empty() && kind.second.size() > 1, kind.second.size());
  };
  const std::vector<Path>& main = std::max_element(kinds.begin(), kinds.end(), [&](const auto& a, const auto& b) {
                                    return merit(a) < merit(b);
                                  })->second;
  std::set<Path> stems;
  std::set<std::string> patterns;
  for (const Path& file : main) {
    stems.insert(file.stem());
    patterns.insert(pattern_of(file));
  }
  std::set<Path> taken(main.begin(), main.end());
  for (const auto& kind : kinds) {
    for (const Path& file : kind.second) {
      if (patterns.contains(pattern_of(file)) && stems.insert(file.stem()).second) taken.insert(file);
    }
  }
  std::vector<Path> images;
  std::copy_if(listing.files.begin(), listing.files.end(), std::back_inserter(images),
               [&](const Path& file) { return taken.contains(file); });
  return images;
}

std::vector<std::string> images_under(const Path& root) {
  std::vector<std::string> images;
  for_folders(root, [&](const Listing& listing) {
    for (const Path& file : images_of(listing)) images.push_back(file);
  });
  return images;
}

}  // namespace kinet
