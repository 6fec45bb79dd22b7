// Finds and reads JSON files of boxes, and finds the images that they name.
#include <kinet/core/base/parse.h>
#include <kinet/data/sets/layout.h>
#include <kinet/data/sets/objects/layouts.h>
#include <kinet/data/sets/objects/object_set.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <numbers>
#include <unordered_map>

namespace kinet {
namespace {

/// What a JSON file of boxes says, before its images are looked for.
struct JsonLabels {
  struct ImageEntry {
    std::string id, file, video;
    int number;
    Size size;
  };
  struct Object {
    std::string image;
    int64_t category;
    Annotation annotation;
  };

  const char* format = "COCO json";
  std::vector<ImageEntry> images;
  std::vector<Object> objects;
  std::map<int64_t, std::string> categories;
  std::map<std::string, std::string> videos;
  std::map<std::string, int64_t> left_out;
};

using Json = nlohmann::json;

// Some tools write numbers as text.
double number(const Json& value, double limit) {
  const double read =
      value.is_string() ? parse_number<double>(value.get<std::string>()).value_or(NAN) : value.get<double>();
  if (!(std::abs(read) <= limit)) fail(value.dump().substr(0, 40), " is not a number up to ", limit);
  return read;
}

int64_t whole(const Json& value) { return static_cast<int64_t>(number(value, 9e15)); }
std::string id(const Json& value) {
  return value.is_string() ? value.get<std::string>() : std::to_string(whole(value));
}

// Null if the entry lacks it.
const Json& field(const Json& entry, const char* name) {
  static const Json none;
  const auto found = entry.find(name);
  return found == entry.end() ? none : *found;
}

Size size_in(const Json& entry, const char* width, const char* height) {
  if (field(entry, width).is_null() || field(entry, height).is_null()) return {};
  return {static_cast<int>(number(entry[width], 1e9)), static_cast<int>(number(entry[height], 1e9))};
}

Box box_of(double x, double y, double width, double height) {
  return {static_cast<float>(x), static_cast<float>(y), static_cast<float>(x + width), static_cast<float>(y + height)};
}

class Reader {
 public:
  JsonLabels labels;

  void take_coco(const std::string& list, const Json& entry) {
    if (list == "categories") labels.categories[whole(entry.at("id"))] = entry.value("name", id(entry.at("id")));
    if (list == "videos")
      labels.videos[id(entry.at("id"))] = entry.value("file_name", entry.value("name", id(entry.at("id"))));
    if (list == "images") {
      const std::string sensor = entry.contains("sensor_id") ? "/" + id(entry["sensor_id"]) : "";
      const int64_t frame = field(entry, "frame_id").is_null() ? std::ssize(labels.images) : whole(entry["frame_id"]);
      labels.images.push_back({id(entry.at("id")), entry.at("file_name"),
                               field(entry, "video_id").is_null() ? "" : id(entry["video_id"]) + sensor,
                               static_cast<int>(std::clamp<int64_t>(frame, 0, INT_MAX)),
                               size_in(entry, "width", "height")});
    }
    if (list != "annotations") return;
    const Json& box = field(entry, "bbox");
    if (box.empty()) {
      ++labels.left_out["are annotations without a bbox"];
      return;
    }
    if (box.size() != 4) fail("a bbox has ", box.size(), " numbers, and not 4");
    const Json& crowd = field(entry, "iscrowd");
    labels.objects.push_back(
        {id(entry.at("image_id")),
         whole(entry.at("category_id")),
         {box_of(number(box.at(0), 1e9), number(box.at(1), 1e9), number(box.at(2), 1e9), number(box.at(3), 1e9)), 0,
          track_of(entry), crowd.is_boolean() ? crowd.get<bool>() : !crowd.is_null() && whole(crowd) != 0}});
  }

  // A task has its image under "data" and its boxes under "annotations", or in the short form both at the top.
  void take_task(const Json& task) {
    labels.format = "Label Studio json";
    const Json& data = task.contains("data") ? task["data"] : task;
    const auto is_image = [](const Json& value) {
      return value.is_string() && value.get<std::string>().find('.') != std::string::npos &&
             value.get<std::string>().find('/') != std::string::npos;
    };
    const auto image = data.contains("image") ? data.find("image") : std::find_if(data.begin(), data.end(), is_image);
    if (image == data.end()) fail("an entry names no image, so it is neither COCO's labels nor Label Studio's");
    std::vector<const Json*> drawn;
    for (const Json& annotation : field(task, "annotations")) {
      if (field(annotation, "was_cancelled") != true) drawn.push_back(&field(annotation, "result"));
    }
    if (task.contains("data") && drawn.empty()) return;  // Nobody has labelled it, which does not say that it is empty.
    const std::string address = image->get<std::string>();
    const size_t local = address.find("?d=");
    labels.images.push_back(
        {text(labels.images.size()), local == std::string::npos ? address : address.substr(local + 3), "", 0});
    for (size_t i = 0; i + 1 < drawn.size(); ++i)
      labels.left_out["are of an earlier annotation of their picture"] += static_cast<int64_t>(drawn[i]->size());
    if (drawn.empty()) return take_short_form(task);
    for (const Json& result : *drawn.back()) take_region(result, field(result, "value"));
  }

  // The classes are in the order of their names, so that two exports agree.
  void number_classes() {
    std::vector<int64_t> numbers(classes_.size());
    for (const auto& [name, seen] : classes_) {
      numbers[seen] = std::ssize(labels.categories);
      labels.categories[numbers[seen]] = name;
    }
    for (JsonLabels::Object& object : labels.objects) object.category = numbers.at(object.category);
  }

 private:
  int64_t track_of(const Json& entry) {
    for (const Json* track :
         {&field(entry, "track_id"), &field(entry, "instance_id"), &field(field(entry, "attributes"), "track_id")}) {
      if (track->is_null() || *track == -1) continue;
      return tracks_.emplace(id(*track), tracks_.size()).first->second;
    }
    return -1 - std::ssize(labels.objects);
  }

  void take_short_form(const Json& task) {
    for (const Json& list : task) {
      for (size_t i = 0; list.is_array() && i < list.size(); ++i) {
        if (list[i].contains("original_width") || list[i].contains("sequence")) take_region(list[i], list[i]);
      }
    }
  }

  // In percent of the image. A turned box turns about its top left corner, and the box around it is taken.
  void take_region(const Json& region, const Json& value) {
    if (value.contains("sequence"))
      fail(
          "its boxes are on a video, which kinet cannot read. Label the frames as images, or export them in MOT's "
          "format");
    const Json& names = value.contains("rectanglelabels") ? value["rectanglelabels"] : field(value, "labels");
    if (!value.contains("width") || names.empty()) {
      ++labels.left_out["are not rectangles with a label"];
      return;
    }
    const Size size = labels.images.back().size = size_in(region, "original_width", "original_height");
    if (size.width <= 0 || size.height <= 0) fail("a rectangle has no original_width or original_height");
    const auto pixels = [&](const char* name, int side) { return number(value.at(name), 1e4) / 100 * side; };
    const double turn =
        field(value, "rotation").is_null() ? 0 : number(value["rotation"], 1e4) * std::numbers::pi / 180;
    const std::array across{pixels("width", size.width) * std::cos(turn),
                            -pixels("height", size.height) * std::sin(turn)};
    const std::array down{pixels("width", size.width) * std::sin(turn), pixels("height", size.height) * std::cos(turn)};
    const auto start = [](const auto& steps) { return std::min(steps[0], 0.0) + std::min(steps[1], 0.0); };
    const auto length = [](const auto& steps) { return std::abs(steps[0]) + std::abs(steps[1]); };
    const Box box = box_of(pixels("x", size.width) + start(across), pixels("y", size.height) + start(down),
                           length(across), length(down));
    labels.objects.push_back({labels.images.back().id,
                              classes_.emplace(names.at(0).get<std::string>(), classes_.size()).first->second,
                              {box, 0, -1 - std::ssize(labels.objects)}});
  }

  std::map<std::string, int64_t> tracks_, classes_;
};

// Reads COCO's format, or one of Label Studio's two. Its errors do not name a file.
// Entries are taken as they are parsed: the whole of COCO's would need gigabytes.
JsonLabels decode_json_labels(std::string_view bytes) try {
  Reader reader;
  std::string list;
  bool is_list_of_tasks = false;
  const Json rest = Json::parse(bytes, [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth > 32) fail("it is nested too deeply");
    if (event == Json::parse_event_t::array_start && depth == 0) is_list_of_tasks = true;
    if (event == Json::parse_event_t::key && depth == 1) list = parsed;
    if (event == Json::parse_event_t::key) return parsed.get_ref<const std::string&>() != "segmentation";
    if (event != Json::parse_event_t::object_end || depth != (is_list_of_tasks ? 1 : 2)) return true;
    if (is_list_of_tasks) {
      reader.take_task(parsed);
    } else {
      reader.take_coco(list, parsed);
    }
    return false;
  });
  if (is_list_of_tasks) reader.number_classes();
  if (reader.labels.images.empty() || reader.labels.categories.empty()) fail("it lists no images, or no categories");
  return std::move(reader.labels);
} catch (const Json::exception& error) {
  fail(error.what());
}

/// Tools write paths from their own machine, so a name's first folders may have to go.
struct ImagePlace {
  Path folder;
  size_t dropped = 0;

  std::string path_of(const std::string& name) const {
    size_t start = 0;
    for (size_t i = 0; i < dropped && name.find('/', start) != std::string::npos; ++i)
      start = name.find('/', start) + 1;
    return folder / name.substr(start);
  }
};

ImagePlace find_images(const Path& file, const JsonLabels& labels) {
  const Path root = lower_case(file.parent_path().filename()) == "annotations" ? file.parent_path().parent_path()
                                                                               : file.parent_path();
  const std::string stem = file.stem();
  const std::string split = stem.substr(stem.rfind('_') + 1);
  const std::vector<Path> candidates{root / split,
                                     root / "images" / split,
                                     root / stem,
                                     root / "images",
                                     root,
                                     root / "train",
                                     root / "val",
                                     file.parent_path(),
                                     root / "data_tracking_image_2/training/image_02"};
  for (size_t dropped = 0; dropped < 16; ++dropped) {
    for (size_t i = 0; i < std::min<size_t>(labels.images.size(), 100); ++i) {
      for (const Path& folder : candidates) {
        if (ImagePlace place{folder, dropped}; is_file(place.path_of(labels.images[i].file))) return place;
      }
    }
  }
  return {root / "images"};
}

// CVAT writes a video's tracks without saying that its images are one. Each folder is then a video.
void join_tracked_images(JsonLabels& labels, const std::string& name) {
  const auto has_video = [](const JsonLabels::ImageEntry& image) { return !image.video.empty(); };
  std::unordered_map<int64_t, const std::string*> first_seen;
  const auto recurs = [&](const JsonLabels::Object& object) {
    return object.annotation.track >= 0 &&
           *first_seen.emplace(object.annotation.track, &object.image).first->second != object.image;
  };
  if (std::any_of(labels.images.begin(), labels.images.end(), has_video) ||
      std::none_of(labels.objects.begin(), labels.objects.end(), recurs))
    return;
  std::stable_sort(labels.images.begin(), labels.images.end(),
                   [](const auto& a, const auto& b) { return natural_less(a.file, b.file); });
  std::map<std::string, int> counts;
  for (JsonLabels::ImageEntry& image : labels.images) {
    const Path folder = Path(image.file).parent_path();
    image.video = "/" + folder.string();
    image.number = ++counts[image.video];
    labels.videos[image.video] = folder.empty() ? name : folder.filename().string();
  }
}

ObjectSet arrange(const Path& file, JsonLabels given) {
  ObjectSet set{.layout = given.format, .left_out = given.left_out};
  for (JsonLabels::ImageEntry& image : given.images) std::replace(image.file.begin(), image.file.end(), '\\', '/');
  join_tracked_images(given, file.stem());
  std::map<int64_t, int> labels{{-1, 0}};  // CenterTrack's files mark regions to ignore with -1.
  for (const auto& [id, name] : given.categories) {
    if (id == -1) continue;
    set.classes.push_back(name);
    labels[id] = static_cast<int>(set.classes.size());
  }
  const ImagePlace place = find_images(file, given);
  std::map<std::string, size_t> videos;
  std::unordered_map<std::string, std::pair<size_t, size_t>> places;
  for (const JsonLabels::ImageEntry& image : given.images) {
    const size_t video =
        image.video.empty() ? set.videos.size() : videos.emplace(image.video, set.videos.size()).first->second;
    if (video == set.videos.size())
      set.videos.push_back({given.videos.contains(image.video) ? given.videos.at(image.video) : image.file});
    if (!places.emplace(image.id, std::pair(video, set.videos[video].frames.size())).second)
      fail("two images have the id ", image.id);
    set.videos[video].frames.push_back(
        {.file = place.path_of(image.file), .number = image.number, .labelled_size = image.size});
  }
  for (auto& [image, category, annotation] : given.objects) {
    const auto found = places.find(image);
    if (found == places.end()) fail("an annotation is of image ", image, ", which is not listed");
    if (!labels.contains(category)) fail("an annotation is of category ", category, ", which is not listed");
    annotation.label = labels[category];
    set.videos[found->second.first].frames[found->second.second].annotations.push_back(annotation);
  }
  for (Video& video : set.videos) {
    std::stable_sort(video.frames.begin(), video.frames.end(),
                     [](const auto& a, const auto& b) { return a.number < b.number; });
  }
  return set;
}

}  // namespace

std::vector<Path> find_coco_files(const Path& root, const std::vector<std::string>& words) {
  if (!is_folder(root)) return extension_of(root) == ".json" ? std::vector{root} : std::vector<Path>();
  std::vector<Path> files;
  const auto add_from = [&](const Path& folder, const std::string& split) {
    for (const Path& file : files_ending_in(inside(inside(folder, "annotations"), "Annotations"), ".json")) {
      const std::string name = lower_case(text(split, " ", file.stem().string()));
      const auto lacks = [&](const std::string& word) { return name.find(lower_case(word)) == std::string::npos; };
      if (lacks("captions_") && lacks("keypoints_") && std::none_of(words.begin(), words.end(), lacks))
        files.push_back(file);
    }
  };
  add_from(root, "");
  for (const Path& folder : files.empty() ? subfolders_of(root) : std::vector<Path>()) {
    if (!split_named(folder).empty()) add_from(folder, folder.filename());
  }
  return files;
}

ObjectSet open_coco(const Path& file) {
  const MappedFile bytes(file);
  try {
    return arrange(file, decode_json_labels(bytes.bytes()));
  } catch (const Error& error) {
    fail("cannot read ", file.string(), " as COCO json: ", error.what(), ". Mend it; docs/data.md lists the fields.");
  }
}

}  // namespace kinet
