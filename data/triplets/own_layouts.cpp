#include <kinet/core/error.h>
#include <kinet/core/parse.h>
#include <kinet/data/image_codec.h>
#include <kinet/data/triplets/layouts.h>

#include <algorithm>
#include <memory>
#include <set>

namespace kinet {
namespace {

// Tabs allow spaces and commas in names, and commas allow spaces.
std::vector<std::string> fields_of(const std::string& line) {
  std::vector<std::string> fields;
  for (const char separator : {'\t', ',', ' '}) {
    fields = split(line, separator);
    for (std::string& field : fields) {
      field = trim(field);
      if (field.size() >= 2 && field.front() == '"' && field.back() == '"') field = field.substr(1, field.size() - 2);
    }
    std::erase(fields, "");
    if (fields.size() >= 3) return fields;
  }
  std::string spaced = line;  // Tabs and spaces, mixed.
  std::replace(spaced.begin(), spaced.end(), '\t', ' ');
  return spaced != line ? fields_of(spaced) : fields;
}

/// The folder that a list's paths start from, and what to drop from their front.
struct Anchor {
  Path folder;
  std::string_view prefix;

  Path resolve(const std::string& written) const {
    return folder / written.substr(written.starts_with(prefix) ? prefix.size() : 0);
  }
};

// SNU-FILM's lists begin each path with where its authors kept the set.
Anchor find_anchor(const Path& list, const std::vector<std::string>& lines) {
  const std::array<Anchor, 3> candidates{
      {{list.parent_path()}, {list.parent_path(), "data/SNU-FILM/"}, {std::filesystem::current_path()}}};
  for (size_t i = 0; i < std::min<size_t>(lines.size(), 100); ++i) {
    for (const Anchor& anchor : candidates) {
      if (is_file(anchor.resolve(fields_of(lines[i]).at(0)))) return anchor;
    }
  }
  return candidates[1];
}

std::optional<float> time_of(const std::vector<std::string>& fields) {
  if (fields.size() == 3) return 0.5F;
  const auto time = fields.size() == 4 ? parse_number<float>(fields[3]) : std::nullopt;
  return time && *time > 0 && *time < 1 ? time : std::nullopt;
}

struct Frames {
  std::vector<std::string> files;
  std::vector<int64_t> firsts;  // Of each triplet, in `files`.
  std::set<Path> visited;       // Links can lead in circles.

  void collect(const Path& folder) {
    std::error_code unknown;
    if (!visited.insert(std::filesystem::canonical(folder, unknown)).second) return;
    const Listing listing = list_folder(folder);
    const std::vector<Path> pictures = pictures_of(listing);
    for (int64_t i = 0; i + 2 < std::ssize(pictures); ++i) firsts.push_back(std::ssize(files) + i);
    files.insert(files.end(), pictures.begin(), pictures.end());
    for (const Path& inner : listing.folders) collect(inner);
  }
};

}  // namespace

std::vector<Path> pictures_of(const Listing& listing) {
  std::vector<Path> pictures;
  std::copy_if(listing.files.begin(), listing.files.end(), std::back_inserter(pictures), has_image_extension);
  return pictures;
}

TripletSet open_triplet_list(const Path& list) {
  const auto lines = std::make_shared<std::vector<std::string>>();
  int64_t number = 0;
  for (std::string& line : read_lines(list)) {
    ++number;
    if (line.empty() || line.starts_with('#')) continue;
    if (!time_of(fields_of(line))) {
      fail(list.string(), ", line ", number, ", is not a triplet: '", line.substr(0, 100),
           "'. Write three paths, first, middle and last, and optionally a time between 0 and 1. Separate them with "
           "tabs if the names hold spaces.");
    }
    lines->push_back(std::move(line));
  }
  const Anchor anchor = find_anchor(list, *lines);
  static const std::set<Path> snu_lists{"test-easy.txt", "test-medium.txt", "test-hard.txt", "test-extreme.txt"};
  const bool is_snu = snu_lists.contains(list.filename());
  TripletSet set = set_of_files(is_snu ? "SNU-FILM" : "list", std::ssize(*lines), [=](int64_t index) {
    const std::vector<std::string> fields = fields_of(lines->at(index));
    return TripletFiles{{anchor.resolve(fields[0]), anchor.resolve(fields[1]), anchor.resolve(fields[2])},
                        time_of(fields).value()};
  });
  if (is_snu) set.protocol.scale = 0.8;
  return set;
}

TripletSet open_frame_folders(const Path& root) {
  const auto frames = std::make_shared<Frames>();
  frames->collect(root);
  frames->visited.clear();
  return set_of_files("folders of frames", std::ssize(frames->firsts), [=](int64_t index) {
    const std::string* first = &frames->files[frames->firsts.at(index)];
    return TripletFiles{{first[0], first[1], first[2]}};
  });
}

}  // namespace kinet
