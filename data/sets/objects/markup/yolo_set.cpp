// What says which pictures and classes a YOLO set has.
#include <kinet/core/base/parse.h>
#include <kinet/data/formats/image_codec.h>
#include <kinet/data/sets/layout.h>
#include <kinet/data/sets/objects/markup/formats.h>
#include <kinet/data/sets/objects/markup/yolo.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>

namespace kinet {
namespace {

// These files name places on the machine that wrote them, so a path's first folders may have to go. A part's
// name must stay, or `valid/images` could become the folder of all the pictures.
Path place_named(std::string written, const std::vector<Path>& folders) {
  std::replace(written.begin(), written.end(), '\\', '/');
  for (std::string_view rest = written; !rest.empty();
       rest.remove_prefix(std::min(rest.find('/'), rest.size() - 1) + 1)) {
    for (const Path& folder : folders) {
      Path place = (folder / rest / "").lexically_normal().parent_path();
      if (is_file(place) || is_folder(place)) return place;
    }
    if (!split_named(rest.substr(0, rest.find('/'))).empty()) break;
  }
  return folders.back() / written;
}

YoloSet read_ultralytics(const Path& file) try {
  const YAML::Node document = YAML::Load(read_file(file));
  YoloSet set{file.parent_path()};
  if (!document.IsMap())
    fail(file.string(), " is not a list of keys. Give it those of Ultralytics: train, val and names.");
  std::map<std::string, YAML::Node> keys;
  for (const auto& entry : document) keys.emplace(lower_case(entry.first.as<std::string>()), entry.second);
  std::vector<Path> folders{set.root};
  if (keys["path"].IsScalar())
    folders.insert(folders.begin(), place_named(keys["path"].Scalar(), {set.root, std::filesystem::current_path()}));
  for (const auto& [key, value] : keys) {
    if (split_named(key).empty() || value.IsNull()) continue;
    for (const std::string& entry :
         value.IsSequence() ? value.as<std::vector<std::string>>() : std::vector{value.as<std::string>()}) {
      if (!entry.empty()) set.parts[split_named(key)].push_back(place_named(entry, folders));
    }
  }
  const YAML::Node& names = keys["names"];
  if (names.IsScalar()) fail(file.string(), " has one word as its names. List them, as in names: [car, bus].");
  for (const auto& entry : names) {
    const int number = names.IsMap() ? entry.first.as<int>() : static_cast<int>(set.names.size());
    const YAML::Node name = names.IsMap() ? entry.second : static_cast<const YAML::Node&>(entry);
    if (!name.IsScalar() || trim(name.Scalar()).empty())
      fail(file.string(), " gives class ", number, " no name. Give it one.");
    if (!set.names.emplace(number, name.Scalar()).second)
      fail(file.string(), " names class ", number, " twice. Give each class a number of its own.");
  }
  if (!set.names.empty()) set.names_file = file;
  set.has_keypoints = keys.contains("kpt_shape");
  return set;
} catch (const YAML::Exception& error) {
  fail(file.string(), ", line ", error.mark.line + 1, ": it is not the YAML of a data set (", error.msg,
       "). Indent with spaces, and give train and val a folder each, and names a list.");
}

YoloSet read_darknet(const Path& file) {
  YoloSet set{file.parent_path()};
  for (const auto& [key, value] : read_key_values(file)) {
    const Path place = place_named(value, {set.root});
    // CVAT names a list for validation whether or not it writes one.
    if (!split_named(key).empty() && (is_file(place) || key == "train")) set.parts[split_named(key)] = {place};
    if (key == "names" && is_file(place)) set.names_file = place;
  }
  return set;
}

bool is_yolo_description(const Path& file) {
  const std::string extension = extension_of(file);
  if (extension != ".yaml" && extension != ".yml" && extension != ".data") return false;
  const MappedFile mapped(file);
  const std::string start = lower_case(std::string(mapped.bytes().substr(0, 1 << 20)));
  return start.find("names") != std::string::npos ||
         (start.find("nc:") != std::string::npos && start.find("train:") != std::string::npos);
}

YoloSet described_set(const Path& root) {
  std::vector<Path> files = is_folder(root) ? list_folder(root).files : std::vector{root};
  std::erase_if(files, [](const Path& file) { return !is_yolo_description(file); });
  const auto usual = std::find_if(files.begin(), files.end(), [](const Path& file) {
    return lower_case(file.stem()) == "data" || lower_case(file.stem()) == "dataset";
  });
  if (usual != files.end()) files = {*usual};
  if (files.size() > 1)
    fail(root.string(), " describes several sets: ", describe_files(files), ". Give one of these files as the set.");
  if (files.empty()) return {root};
  return extension_of(files[0]) == ".data" ? read_darknet(files[0]) : read_ultralytics(files[0]);
}

// Whether a picture of the folder, or of a subfolder, has a label file.
bool has_yolo_labels(const Path& pictures, bool descends) {
  for (const Path& folder : yolo_label_folders(pictures)) {
    const std::vector<Path> files = is_folder(folder) ? files_ending_in(folder, ".txt") : std::vector<Path>();
    if (!files.empty() && folder != pictures) return true;
    for (const Path& picture : files.empty() ? files : images_of(list_folder(pictures))) {
      if (is_file(Path(picture).replace_extension(".txt"))) return true;
    }
  }
  const std::vector<Path> subfolders = descends ? subfolders_of(pictures) : std::vector<Path>();
  return std::any_of(subfolders.begin(), subfolders.end(),
                     [](const Path& folder) { return has_yolo_labels(folder, false); });
}

void find_parts_by_folders(YoloSet& set) {
  for (const Path& file : yolo_names_in(set.root).empty() ? std::vector<Path>() : files_ending_in(set.root, ".txt")) {
    if (!split_named(file.stem()).empty()) set.parts[split_named(file.stem())] = {file};
  }
  if (!set.parts.empty()) return;
  const Path own = subfolder_named(set.root, {"images", "jpegimages", "obj_train_data", "obj"});
  for (const Path& folder : subfolders_of(own.empty() ? set.root : own)) {
    const Path pictures = subfolder_named(folder, {"images"}).empty() ? folder : subfolder_named(folder, {"images"});
    if (!split_named(folder).empty() && has_yolo_labels(pictures, true)) set.parts[split_named(folder)] = {pictures};
  }
  if (set.parts.empty() && has_yolo_labels(own.empty() ? set.root : own, !own.empty()))
    set.parts["train"] = {own.empty() ? set.root : own};
}

}  // namespace

LabelParts find_yolo_labels(const Path& root) {
  YoloSet set = described_set(root);
  if (set.parts.empty() && is_folder(set.root)) find_parts_by_folders(set);
  LabelParts parts;
  for (const auto& [part, sources] : set.parts) {
    // Ultralytics demands a part for validation, so people name the one for training again, or one that is not there.
    const bool is_real = part == "train" || !set.parts.contains("train") ||
                         (sources != set.parts.at("train") && (is_file(sources[0]) || is_folder(sources[0])));
    if (is_real) parts[part] = [set, name = part] { return read_yolo_labels(set, set.parts.at(name)); };
  }
  return parts;
}

}  // namespace kinet
