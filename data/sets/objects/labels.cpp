#include <kinet/core/base/parse.h>
#include <kinet/data/files/table.h>
#include <kinet/data/sets/objects/labels.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <unordered_map>

namespace kinet {
namespace {

constexpr size_t most_classes = 10000;

// Lists each folder once, since asking for every file of a large set can take minutes.
class PictureIndex {
 public:
  /// The file of that name, or else the one picture with its stem in any letter case. Empty if there is none.
  std::string find(const Path& wanted) {
    const Stems& stems = stems_in(wanted.parent_path());
    for (const Path& stem : {wanted.stem(), wanted.filename()}) {
      const auto found = stems.find(lower_case(stem));
      if (found == stems.end()) continue;
      const std::vector<std::string>& names = found->second;
      if (std::find(names.begin(), names.end(), wanted.filename()) != names.end()) return wanted;
      if (names.size() == 1) return wanted.parent_path() / names[0];
    }
    return {};
  }

 private:
  using Stems = std::unordered_map<std::string, std::vector<std::string>>;

  const Stems& stems_in(const Path& folder) {
    const auto [entry, is_new] = folders_.try_emplace(folder);
    if (!is_new || !is_folder(folder)) return entry->second;
    for (const Path& file : list_folder(folder).files) {
      const std::string extension = extension_of(file);
      if (extension != ".xml" && extension != ".txt" && extension != ".json")
        entry->second[lower_case(file.stem())].push_back(file.filename());
    }
    return entry->second;
  }

  std::unordered_map<std::string, Stems> folders_;
};

/// Tools write paths from their own machine, so a name's first folders may have to go.
struct PicturePlace {
  Path folder;
  size_t dropped = 0;

  Path path_of(std::string name) const {
    std::replace(name.begin(), name.end(), '\\', '/');
    size_t start = 0;
    for (size_t i = 0; i < dropped && name.find('/', start) != std::string::npos; ++i)
      start = name.find('/', start) + 1;
    return folder / name.substr(start);
  }

  std::string find(const Labels::Picture& picture, PictureIndex& index) const {
    const std::string found = index.find(path_of(picture.file));
    return found.empty() && !picture.alias.empty() ? index.find(path_of(picture.alias)) : found;
  }
};

std::optional<PicturePlace> place_of(std::span<const Labels::Picture> pictures, const std::vector<Path>& folders,
                                     PictureIndex& index) {
  for (size_t dropped = 0; dropped < 16; ++dropped) {
    for (const Labels::Picture& picture : pictures.first(std::min<size_t>(pictures.size(), 100))) {
      for (const Path& folder : folders) {
        if (PicturePlace place{folder, dropped}; !place.find(picture, index).empty()) return place;
      }
    }
  }
  return std::nullopt;
}

// Some tools write a video's tracks without saying that its pictures are one. Each folder is then a video.
void join_tracked_pictures(Labels& labels) {
  std::unordered_map<int64_t, const Labels::Picture*> first_seen;
  bool recurs = false;
  for (Labels::Picture& picture : labels.pictures) {
    std::replace(picture.file.begin(), picture.file.end(), '\\', '/');
    if (!picture.video.empty()) return;
    for (const Annotation& box : picture.boxes)
      recurs = recurs || (box.track >= 0 && first_seen.emplace(box.track, &picture).first->second != &picture);
  }
  if (!recurs) return;
  std::stable_sort(labels.pictures.begin(), labels.pictures.end(),
                   [](const auto& a, const auto& b) { return natural_less(a.file, b.file); });
  std::map<std::string, int> counts;
  for (Labels::Picture& picture : labels.pictures) {
    const Path folder = Path(picture.file).parent_path();
    picture.video = "/" + folder.string();
    picture.number = ++counts[picture.video];
    labels.video_names[picture.video] = folder.empty() ? labels.file.stem() : folder.filename();
  }
}

}  // namespace

void Labels::sort_classes() {
  const std::vector<std::string> before = set.classes;
  std::sort(set.classes.begin(), set.classes.end());
  std::vector<int> labels{0};
  for (const std::string& name : before)
    labels.push_back(
        static_cast<int>(std::lower_bound(set.classes.begin(), set.classes.end(), name) - set.classes.begin()) + 1);
  for (Picture& picture : pictures) {
    for (Annotation& box : picture.boxes) box.label = labels.at(box.label);
  }
  for (auto& entry : set.class_numbers) entry.second = labels.at(entry.second);
}

// Where a picture is missing, the place that is likeliest is named in the error.
void find_pictures(std::vector<Labels::Picture>& pictures, const std::vector<Path>& folders) {
  if (folders.empty()) return;
  PictureIndex index;
  const auto existing = std::find_if(folders.begin(), folders.end(), is_folder);
  const PicturePlace place =
      place_of(pictures, folders, index).value_or(PicturePlace{existing == folders.end() ? folders[0] : *existing});
  for (Labels::Picture& picture : pictures) {
    const std::string found = place.find(picture, index);
    picture.file = found.empty() ? place.path_of(picture.file).string() : found;
  }
}

ObjectSet arrange(Labels labels) {
  join_tracked_pictures(labels);
  ObjectSet& set = labels.set;
  std::map<std::string, size_t> videos;
  std::vector<size_t> places;
  for (const Labels::Picture& picture : labels.pictures) {
    const size_t next = set.videos.size();
    places.push_back(picture.video.empty() ? next : videos.emplace(picture.video, next).first->second);
    if (places.back() < next) continue;
    const auto name = labels.video_names.find(picture.video);
    set.videos.push_back({name != labels.video_names.end() ? name->second
                          : picture.video.empty()          ? picture.file
                                                           : picture.video});
  }
  find_pictures(labels.pictures, labels.folders);
  int64_t lone = 0;
  for (size_t i = 0; i < places.size(); ++i) {
    Labels::Picture& picture = labels.pictures[i];
    for (Annotation& box : picture.boxes) box.track = box.track < 0 ? --lone : box.track;
    set.videos[places[i]].frames.push_back({.file = std::move(picture.file),
                                            .number = picture.number,
                                            .annotations = std::move(picture.boxes),
                                            .labelled_size = picture.size});
  }
  for (Video& video : set.videos) {
    std::stable_sort(video.frames.begin(), video.frames.end(),
                     [](const auto& a, const auto& b) { return a.number < b.number; });
  }
  return std::move(set);
}

std::vector<LabelParts (*)(const Path&)>& markup_formats() {
  static std::vector<LabelParts (*)(const Path&)> formats;
  return formats;
}

int label_of(std::vector<std::string>& classes, std::string_view name) {
  const std::string lower = lower_case(tidy_name(name));
  const auto found = std::find_if(classes.begin(), classes.end(), [&](const std::string& each) {
    return each.size() == lower.size() && lower_case(each) == lower;
  });
  if (found != classes.end()) return static_cast<int>(found - classes.begin()) + 1;
  if (classes.size() >= most_classes)
    fail("the labels have over ", most_classes, " classes, such as '", name.substr(0, 40), "'. Check their columns.");
  classes.push_back(tidy_name(name));
  return static_cast<int>(classes.size());
}

Box turned_box(const ExactBox& box, double degrees, double about_x, double about_y) {
  if (degrees == 0) return box.rounded();
  const double cosine = std::cos(degrees * std::numbers::pi / 180);
  const double sine = std::sin(degrees * std::numbers::pi / 180);
  ExactBox around{INFINITY, INFINITY, -INFINITY, -INFINITY};
  for (const double x : {box.left - about_x, box.right - about_x}) {
    for (const double y : {box.top - about_y, box.bottom - about_y})
      around.include(about_x + x * cosine - y * sine, about_y + x * sine + y * cosine);
  }
  return around.rounded();
}

std::vector<std::string> read_class_names(const Path& file) {
  std::vector<std::string> names = is_file(file) ? read_lines(file) : std::vector<std::string>();
  std::erase(names, "");
  return names;
}

std::map<std::string, std::string> read_key_values(const Path& file) {
  std::map<std::string, std::string> values;
  for (const std::string_view line : read_class_names(file)) {
    if (const std::vector<std::string> sides = split_cells(line, '='); sides.size() > 1)
      values[lower_case(sides[0])] = join(std::span(sides).subspan(1), "=");
  }
  return values;
}

}  // namespace kinet
