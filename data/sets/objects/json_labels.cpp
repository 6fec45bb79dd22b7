// COCO's JSON, and Label Studio's two forms.
#include <kinet/core/base/parse.h>
#include <kinet/data/files/table.h>
#include <kinet/data/sets/layout.h>
#include <kinet/data/sets/objects/labels.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <unordered_map>

namespace kinet {
namespace {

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

ExactBox box_of(double x, double y, double width, double height) { return {x, y, x + width, y + height}; }

class Reader {
 public:
  Labels labels{{.layout = "COCO json"}};

  void take_coco(const std::string& list, const Json& entry) {
    if (list == "categories") categories_[whole(entry.at("id"))] = entry.value("name", id(entry.at("id")));
    if (list == "videos")
      labels.video_names[id(entry.at("id"))] = entry.value("file_name", entry.value("name", id(entry.at("id"))));
    if (list == "images") {
      const std::string sensor = entry.contains("sensor_id") ? "/" + id(entry["sensor_id"]) : "";
      const int64_t frame = field(entry, "frame_id").is_null() ? std::ssize(labels.pictures) : whole(entry["frame_id"]);
      if (!pictures_.emplace(id(entry.at("id")), labels.pictures.size()).second)
        fail("two images have the id ", id(entry.at("id")));
      labels.pictures.push_back({.file = entry.at("file_name"),
                                 .video = field(entry, "video_id").is_null() ? "" : id(entry["video_id"]) + sensor,
                                 .number = static_cast<int>(std::clamp<int64_t>(frame, 0, INT_MAX)),
                                 .size = size_in(entry, "width", "height")});
    }
    if (list != "annotations") return;
    const Json& box = field(entry, "bbox");
    if (box.empty()) {
      ++labels.set.left_out["are annotations without a bbox"];
      return;
    }
    if (box.size() != 4) fail("a bbox has ", box.size(), " numbers, and not 4");
    const Json& crowd = field(entry, "iscrowd");
    objects_.push_back(
        {id(entry.at("image_id")),
         whole(entry.at("category_id")),
         {box_of(number(box.at(0), 1e9), number(box.at(1), 1e9), number(box.at(2), 1e9), number(box.at(3), 1e9))
              .rounded(),
          0, track_of(entry), crowd.is_boolean() ? crowd.get<bool>() : !crowd.is_null() && whole(crowd) != 0}});
  }

  // A task has its image under "data" and its boxes under "annotations", or in the short form both at the top.
  void take_task(const Json& task) {
    labels.set.layout = "Label Studio json";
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
    labels.pictures.push_back({local == std::string::npos ? address : address.substr(local + 3)});
    for (size_t i = 0; i + 1 < drawn.size(); ++i)
      labels.set.left_out["are of an earlier annotation of their picture"] += static_cast<int64_t>(drawn[i]->size());
    if (drawn.empty()) return take_short_form(task);
    for (const Json& result : *drawn.back()) take_region(result, field(result, "value"));
  }

  // COCO's lists may come in any order.
  void join_coco_lists() {
    if (categories_.empty()) fail("it lists no categories");
    std::map<int64_t, int>& numbers = labels.set.class_numbers;
    numbers[-1] = 0;  // CenterTrack's files mark regions to ignore with -1.
    for (const auto& [number, name] : categories_) {
      if (number == -1) continue;
      labels.set.classes.push_back(tidy_name(name).empty() ? text(number) : tidy_name(name));
      numbers[number] = static_cast<int>(labels.set.classes.size());
    }
    for (auto& [image, category, annotation] : objects_) {
      if (!pictures_.contains(image)) fail("an annotation is of image ", image, ", which is not listed");
      if (!numbers.contains(category)) fail("an annotation is of category ", category, ", which is not listed");
      annotation.label = numbers[category];
      labels.pictures[pictures_[image]].boxes.push_back(annotation);
    }
  }

 private:
  struct Object {
    std::string image;
    int64_t category;
    Annotation annotation;
  };

  int64_t track_of(const Json& entry) {
    for (const Json* track :
         {&field(entry, "track_id"), &field(entry, "instance_id"), &field(field(entry, "attributes"), "track_id")}) {
      if (track->is_null() || *track == -1) continue;
      return tracks_.emplace(id(*track), tracks_.size()).first->second;
    }
    return -1;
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
      ++labels.set.left_out["are not rectangles with a label"];
      return;
    }
    const Size size = labels.pictures.back().size = size_in(region, "original_width", "original_height");
    if (size.width <= 0 || size.height <= 0) fail("a rectangle has no original_width or original_height");
    const auto pixels = [&](const char* name, int side) { return number(value.at(name), 1e4) / 100 * side; };
    const ExactBox box = box_of(pixels("x", size.width), pixels("y", size.height), pixels("width", size.width),
                                pixels("height", size.height));
    const double turn = field(value, "rotation").is_null() ? 0 : number(value["rotation"], 1e4);
    labels.pictures.back().boxes.push_back(
        {turned_box(box, turn, box.left, box.top), label_of(labels.set.classes, names.at(0).get<std::string>()), -1});
  }

  std::map<int64_t, std::string> categories_;
  std::unordered_map<std::string, size_t> pictures_;
  std::vector<Object> objects_;
  std::map<std::string, int64_t> tracks_;
};

// Reads COCO's format, or one of Label Studio's two. Its errors do not name a file.
// Entries are taken as they are parsed: the whole of COCO's would need gigabytes.
Labels decode_json_labels(std::string_view bytes) try {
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
  if (reader.labels.pictures.empty()) fail("it lists no images");
  if (is_list_of_tasks) {
    reader.labels.sort_classes();
  } else {
    reader.join_coco_lists();
  }
  return std::move(reader.labels);
} catch (const Json::exception& error) {
  fail(error.what());
}

std::vector<Path> picture_folders(const Path& file) {
  const Path root = lower_case(file.parent_path().filename()) == "annotations" ? file.parent_path().parent_path()
                                                                               : file.parent_path();
  const std::string stem = file.stem();
  const std::string split = stem.substr(stem.rfind('_') + 1);
  return {root / split,
          root / "images" / split,
          root / stem,
          root / "images",
          root,
          root / "train",
          root / "val",
          file.parent_path(),
          root / "data_tracking_image_2/training/image_02"};
}

}  // namespace

std::vector<Path> find_json_labels(const Path& root, const std::vector<std::string>& words) {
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

Labels read_json_labels(const Path& file) {
  const MappedFile bytes(file);
  try {
    Labels labels = decode_json_labels(bytes.bytes());
    labels.file = file;
    labels.folders = picture_folders(file);
    return labels;
  } catch (const Error& error) {
    fail("cannot read ", file.string(), " as COCO json: ", error.what(), ". Mend it; docs/data.md lists the fields.");
  }
}

}  // namespace kinet
