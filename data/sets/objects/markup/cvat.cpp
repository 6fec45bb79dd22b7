// CVAT's own XML, for images and for video.
#include <fmt/format.h>
#include <kinet/core/base/parse.h>
#include <kinet/data/files/limits.h>
#include <kinet/data/files/table.h>
#include <kinet/data/formats/image_codec.h>
#include <kinet/data/sets/layout.h>
#include <kinet/data/sets/objects/markup/formats.h>
#include <kinet/data/sets/objects/markup/xml_file.h>

#include <algorithm>
#include <cmath>

namespace kinet {
namespace {

class CvatReader {
 public:
  CvatReader(const Path& file, Labels& labels) : file_(file), xml_(file, "annotations"), labels_(labels) {
    const pugi::xml_node meta = xml_.top().child("meta");
    for (const char* name : {"project", "job", "task"}) task_ = meta.child(name).empty() ? task_ : meta.child(name);
    for (const pugi::xml_node label : task_.child("labels").children("label")) {
      if (XmlFile::word(label, "type") != "tag" && !label.child("parent"))
        label_of(labels.set.classes, xml_.name(label, "name"));
    }
    const Path beside = file.parent_path();
    folders_ = {beside / "images", beside, beside / "frames", beside / file.stem(), beside / "../images"};
  }

  std::vector<Labels::Picture> read() {
    if (xml_.top().child("track").empty()) {
      for (const pugi::xml_node image : xml_.top().children("image")) add_image(image);
    } else {
      add_video();
    }
    find_pictures(pictures_, folders_);
    return std::move(pictures_);
  }

 private:
  // Nothing if the shape has no outline.
  std::optional<Box> box_of(pugi::xml_node shape) {
    const std::string_view kind = shape.name();
    const auto number = [&](const char* field) { return xml_.number(shape, field); };
    ExactBox box{INFINITY, INFINITY, -INFINITY, -INFINITY};
    if (kind == "box") {
      box = {number("xtl"), number("ytl"), number("xbr"), number("ybr")};
    } else if (kind == "ellipse") {
      box = {number("cx") - number("rx"), number("cy") - number("ry"), number("cx") + number("rx"),
             number("cy") + number("ry")};
    } else if (kind == "mask") {
      box = {number("left"), number("top"), number("left") + number("width"), number("top") + number("height")};
    } else if (kind == "polygon") {
      for (const std::string& point : split(xml_.name(shape, "points"), ';')) {
        const std::vector<std::string> pair = split(point, ',');
        const double x = cell_number(trim(pair.front())).value_or(NAN);
        const double y = cell_number(trim(pair.back())).value_or(NAN);
        if (pair.size() != 2 || !(std::abs(x) + std::abs(y) <= 1e9))
          xml_.refuse(shape, text("'", point.substr(0, 40), "' is not a point. Write the points as x,y;x,y"));
        box.include(x, y);
      }
    } else {
      if (kind != "tag" && kind != "attribute" && !kind.empty())
        ++labels_.set.left_out["are lines, points, cuboids or skeletons"];
      return std::nullopt;
    }
    return turned_box(box, xml_.number(shape, "rotation", 0), (box.left + box.right) / 2, (box.top + box.bottom) / 2);
  }

  int label(pugi::xml_node node) { return label_of(labels_.set.classes, xml_.name(node, "label")); }

  Size size_of(pugi::xml_node node) const {
    return {static_cast<int>(xml_.number(node, "width", 0)), static_cast<int>(xml_.number(node, "height", 0))};
  }

  // A project's pictures are in a folder for each subset.
  void add_image(pugi::xml_node image) {
    const std::string name = xml_.name(image, "name");
    const std::string subset = XmlFile::word(image, "subset");
    Labels::Picture picture{.file = subset.empty() ? name : subset + "/" + name, .size = size_of(image)};
    for (const pugi::xml_node shape : image) {
      const pugi::xml_node track = shape.find_child_by_attribute("attribute", "name", "track_id");
      if (const std::optional<Box> box = box_of(shape))
        picture.boxes.push_back({*box, label(shape), parse_number<int>(trim(track.text().get())).value_or(-1)});
    }
    pictures_.push_back(std::move(picture));
  }

  // The frames' numbers are those of the whole video, of which a task may take a stretch, and every Nth.
  void add_video() {
    if (const pugi::xml_node tasks = task_.child("tasks"); !tasks.empty()) {
      if (!tasks.child("task").next_sibling("task").empty())
        xml_.refuse(tasks, "it holds the videos of several tasks. Export each task into a folder of its own");
      task_ = tasks.child("task");
    }
    const std::string filter = XmlFile::word(task_, "frame_filter");
    step_ = std::max(parse_number<int>(trim(split(filter, '=').back())).value_or(1), 1);
    start_ = static_cast<int>(xml_.number(task_, "start_frame", 0));
    const pugi::xml_node size = task_.child("original_size");
    size_ = size_of(size.empty() ? task_.parent().child("original_size") : size);
    name_ = XmlFile::word(task_, "name");
    name_ = name_.empty() ? file_.parent_path().filename().string() : name_;
    if (const auto length = static_cast<int64_t>(xml_.number(task_, "size", 0)); length > 0)
      picture_of(task_, start_ + (length - 1) * step_);
    int64_t id = 0;
    for (const pugi::xml_node track : xml_.top().children("track")) add_track(track, id++);
    labels_.video_names[file_] = name_;
    take_pictures_in_order();
  }

  Labels::Picture& picture_of(pugi::xml_node node, int64_t frame) {
    const int64_t place = (frame - start_) / step_;
    if (frame < start_ || (frame - start_) % step_ != 0 || place >= limits::labelled_frames || frame > INT_MAX)
      xml_.refuse(node, text("the task has no frame ", frame, ". Export it again"));
    while (std::ssize(pictures_) <= place) {
      const auto number = static_cast<int>(start_ + std::ssize(pictures_) * step_);
      pictures_.push_back(
          {.file = fmt::format("frame_{:06}.png", number), .video = file_, .number = number, .size = size_});
    }
    return pictures_[place];
  }

  // A file may hold only the key frames, between which a box moves evenly. It ends where it is `outside`.
  void add_track(pugi::xml_node track, int64_t id) {
    std::map<int64_t, pugi::xml_node> shapes;
    for (const pugi::xml_node shape : track) {
      if (shape.type() != pugi::node_element || std::string_view(shape.name()) == "attribute") continue;
      pugi::xml_node& place = shapes[static_cast<int64_t>(xml_.number(shape, "frame"))];
      if (!place.empty()) xml_.refuse(shape, "the track is twice in this frame. Remove one of its shapes");
      place = shape;
    }
    for (auto key = shapes.begin(); key != shapes.end(); ++key) {
      const std::optional<Box> from = xml_.flag(key->second, "outside") ? std::nullopt : box_of(key->second);
      if (!from) continue;
      const auto next = std::next(key);
      const int64_t gap = next == shapes.end() ? 1 : next->first - key->first;
      const Box to = gap > step_ ? box_of(next->second).value_or(*from) : *from;
      for (int64_t passed = 0; passed < gap; passed += step_) {
        const auto between = [&](float Box::*side) {
          return std::lerp((*from).*side, to.*side, static_cast<float>(passed) / static_cast<float>(gap));
        };
        picture_of(key->second, key->first + passed)
            .boxes.push_back({{between(&Box::left), between(&Box::top), between(&Box::right), between(&Box::bottom)},
                              label(track),
                              id});
      }
    }
  }

  // Frames that were taken from the video by another tool have other names, or begin at 1.
  void take_pictures_in_order() {
    for (const Path& folder : folders_) {
      const std::vector<std::string> files =
          !is_folder(folder) || folder == file_.parent_path() ? std::vector<std::string>() : images_under(folder);
      std::vector<Path> frames(files.begin(), files.end());
      if (folder == file_.parent_path()) frames = images_of(list_folder(folder));
      if (frames.empty()) continue;
      folders_ = {frames[0].parent_path()};
      for (size_t i = 0; frames.size() == pictures_.size() && i < frames.size(); ++i) pictures_[i].file = frames[i];
      return;
    }
  }

  Path file_;
  XmlFile xml_;
  Labels& labels_;
  pugi::xml_node task_;
  std::vector<Path> folders_;
  std::vector<Labels::Picture> pictures_;
  std::string name_;
  Size size_ = {};
  int start_ = 0, step_ = 1;
};

std::vector<Path> cvat_files_in(const Path& folder) {
  std::vector<Path> files = files_ending_in(folder, ".xml");
  // A folder of Pascal VOC's has thousands.
  if (!files.empty() && XmlFile::top_of(files[0]) == "annotation") return {};
  std::erase_if(files, [](const Path& file) {
    return file.filename() != "annotations.xml" && XmlFile::top_of(file) != "annotations";
  });
  return files;
}

}  // namespace

// Each task may be in a folder of its own.
LabelParts find_cvat_labels(const Path& root) {
  std::map<std::string, std::vector<Path>> files;
  if (!is_folder(root) && extension_of(root) == ".xml") files["train"] = {root};
  for (const Path& file : is_folder(root) ? cvat_files_in(root) : std::vector<Path>())
    files[split_named(file.stem()).empty() ? "train" : split_named(file.stem())].push_back(file);
  for (const Path& folder : is_folder(root) && files.empty() ? subfolders_of(root) : std::vector<Path>()) {
    if (is_file(folder / "annotations.xml"))
      files[split_named(folder).empty() ? "train" : split_named(folder)].push_back(folder / "annotations.xml");
  }
  LabelParts parts;
  for (const auto& entry : files) {
    parts[entry.first] = [root, tasks = entry.second] {
      Labels labels{{.layout = "CVAT"}, root};
      for (const Path& file : tasks) {
        std::vector<Labels::Picture> pictures = CvatReader(file, labels).read();
        std::move(pictures.begin(), pictures.end(), std::back_inserter(labels.pictures));
      }
      return labels;
    };
  }
  return parts;
}

}  // namespace kinet
