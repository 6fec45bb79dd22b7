// YOLO's labels: a text file for each picture, with a row for each object, in shares of the picture's size.
#include <kinet/core/base/parse.h>
#include <kinet/data/files/table.h>
#include <kinet/data/formats/image_codec.h>
#include <kinet/data/sets/layout.h>
#include <kinet/data/sets/objects/markup/yolo.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace kinet {
namespace {

constexpr const char* yolo_form =
    "a class, and then the centre, width and height of a box or the corners of a polygon, as shares of the picture "
    "from 0 to 1";

std::vector<Labels::Picture> pictures_of(const Path& source, const Path& root) {
  std::vector<Labels::Picture> pictures;
  if (is_folder(source)) {
    for (const std::string& file : images_under(source)) pictures.push_back({file});
    return pictures;
  }
  for (const std::string& line : read_lines(source)) {
    const std::vector<std::string> unquoted = split_cells(line, '\n');
    if (!unquoted.empty() && !line.starts_with('#')) pictures.push_back({unquoted[0]});
  }
  find_pictures(pictures, {source.parent_path(), root});
  return pictures;
}

class YoloReader {
 public:
  explicit YoloReader(const YoloSet& set) : set_(set), labels_{{.layout = "YOLO"}, set.root} {}

  void add_picture(Labels::Picture picture) {
    const Path file = label_file_of(picture.file);
    if (labels_.pictures.empty()) name_classes(file.parent_path());
    if (!file.empty())
      for_table_rows(
          file, yolo_form, [&](const TableRow& row) { picture.boxes.push_back(box_of(row)); }, refuse_other_order);
    unlabelled_ += file.empty() ? 1 : 0;
    try {
      picture.size = picture.boxes.empty() ? Size() : read_image_size(picture.file);
    } catch (const Error&) {  // Whatever needs the picture will say what is wrong with it.
      if (unreadable_.empty()) unreadable_ = "are on pictures that cannot be read, such as " + picture.file;
      labels_.set.left_out[unreadable_] += std::ssize(picture.boxes);
      picture.boxes.clear();
    }
    const auto [width, height] =
        std::pair(static_cast<float>(picture.size.width), static_cast<float>(picture.size.height));
    for (Annotation& each : picture.boxes)
      each.box = {each.box.left * width, each.box.top * height, each.box.right * width, each.box.bottom * height};
    labels_.pictures.push_back(std::move(picture));
  }

  // A list may leave out pictures that have labels.
  Labels finish(bool takes_whole_folders) {
    if (unlabelled_ > 0)
      labels_.set.notes.push_back(
          text(unlabelled_, " pictures have no label file, and count as pictures without objects."));
    std::vector<Path> unused;
    for (const auto& folder : label_files_) {
      for (const auto& entry : folder.second) {
        if (!used_.contains(entry.second) && entry.second != names_file_) unused.push_back(entry.second);
      }
    }
    if (!unused.empty() && takes_whole_folders)
      labels_.set.notes.push_back(
          text(unused.size(), " label files have no picture, such as ", unused[0].string(), "."));
    if (names_file_.empty()) labels_.sort_classes();
    return std::move(labels_);
  }

 private:
  static bool refuse_other_order(const TableRow& header) {
    if (header.cells.size() < 5) return false;
    const std::string second = plain_name(header.cells[1]);
    if (second.starts_with('w') || second == "xmin" || second == "x1" || second == "left" ||
        plain_name(header.cells[0]).starts_with('x'))
      header.refuse("the header gives the columns another meaning");
    return false;
  }

  Path label_file_of(const Path& picture) {
    for (const Path& folder : yolo_label_folders(picture.parent_path())) {
      const auto [entry, is_new] = label_files_.try_emplace(folder);
      if (is_new && is_folder(folder)) {
        for (const Path& file : files_ending_in(folder, ".txt")) entry->second.emplace(lower_case(file.stem()), file);
      }
      const auto found = entry->second.find(lower_case(picture.stem()));
      if (found == entry->second.end()) continue;
      const Path exact = folder / (picture.stem().native() + ".txt");
      return *used_.insert(found->second == exact || !is_file(exact) ? found->second : exact).first;
    }
    return {};
  }

  // labelImg keeps the names beside the labels.
  void name_classes(const Path& folder) {
    std::map<int, std::string> names = set_.names;
    names_file_ = set_.names_file;
    for (const Path& place : {set_.root, folder, set_.root / "labels", set_.root.parent_path()}) {
      if (names_file_.empty() && (place != set_.root.parent_path() || !split_named(set_.root).empty()))
        names_file_ = yolo_names_in(place);
    }
    for (const std::string& name : names.empty() ? read_class_names(names_file_) : std::vector<std::string>())
      names.emplace(names.size(), name);
    for (const auto& [number, name] : names) labels_.set.class_numbers[number] = label_of(labels_.set.classes, name);
  }

  int label(const TableRow& row) {
    std::vector<std::string>& classes = labels_.set.classes;
    if (!row.find_number(0)) {
      const size_t known = classes.size();
      const int label = label_of(classes, row.word(0));
      if (!names_file_.empty() && classes.size() > known)
        row.refuse(text(names_file_.string(), " has no class '", row.word(0).substr(0, 40), "'"));
      return label;
    }
    const int number = row.whole(0, 0, INT_MAX);
    std::map<int64_t, int>& numbers = labels_.set.class_numbers;
    if (!numbers.contains(number) && !names_file_.empty())
      row.refuse(
          text("its class is ", number, ", but ", names_file_.string(), " names ", classes.size(), ", counted from 0"));
    return numbers.contains(number) ? numbers[number] : numbers[number] = label_of(classes, text("class ", number));
  }

  // A last number without a partner is a track's id, or a score if it has a fraction.
  Annotation box_of(const TableRow& row) {
    const auto share = [&](size_t column) {
      if (std::abs(row.number(column) - 0.5) > 1)
        row.refuse(text("field ", column + 1, " is ", row.word(column),
                        ". If it counts pixels, divide it by the picture's width or height"));
      return row.number(column);
    };
    const size_t end = set_.has_keypoints ? 5 : std::max<size_t>((row.cells.size() - 1) | 1, 5);
    ExactBox box{INFINITY, INFINITY, -INFINITY, -INFINITY};
    if (end == 5)
      box = {share(1) - share(3) / 2, share(2) - share(4) / 2, share(1) + share(3) / 2, share(2) + share(4) / 2};
    for (size_t column = 1; end > 5 && column < end; column += 2) box.include(share(column), share(column + 1));
    if (row.may_split_numbers && end > 5) row.refuse("its numbers may have decimal commas. Separate them with spaces");
    const bool has_id = !set_.has_keypoints && row.has(end) && parse_number<int64_t>(row.cells[end]);
    return {box.rounded(), label(row), has_id ? row.whole(end, -1, INT_MAX) : -1};
  }

  const YoloSet& set_;
  Labels labels_;
  Path names_file_;
  std::map<Path, std::map<std::string, Path>> label_files_;  // Of each folder, by their stems in lower case.
  std::set<Path> used_;
  std::string unreadable_;
  int64_t unlabelled_ = 0;
};

}  // namespace

// As in Ultralytics, the last `images` of the path becomes `labels`. Darknet has them beside the pictures.
std::vector<Path> yolo_label_folders(const Path& pictures) {
  Path below;
  for (Path folder = pictures; folder.has_relative_path(); folder = folder.parent_path()) {
    const std::string name = lower_case(folder.filename());
    if (name == "images" || name == "jpegimages") {
      const Path labels = folder.parent_path() / (is_folder(folder.parent_path() / "Labels") ? "Labels" : "labels");
      return {below.empty() ? labels : labels / below, pictures};
    }
    below = below.empty() ? folder.filename() : folder.filename() / below;
  }
  return {pictures, pictures / "labels"};
}

Path yolo_names_in(const Path& folder) {
  if (!is_folder(folder)) return {};
  for (const char* ending : {".names", "classes.txt", "_darknet.labels"}) {
    if (const std::vector<Path> files = files_ending_in(folder, ending); !files.empty()) return files[0];
  }
  return {};
}

Labels read_yolo_labels(const YoloSet& set, const std::vector<Path>& sources) {
  YoloReader reader(set);
  for (const Path& source : sources) {
    std::vector<Labels::Picture> pictures = pictures_of(source, set.root);
    if (pictures.empty())
      fail(source.string(), " has no pictures. Put them there: YOLO's labels do not say the size of their pictures.");
    for (Labels::Picture& picture : pictures) reader.add_picture(std::move(picture));
  }
  return reader.finish(std::all_of(sources.begin(), sources.end(), is_folder));
}

}  // namespace kinet
