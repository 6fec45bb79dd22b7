// Pascal VOC: an XML file for each picture.
#include <kinet/core/base/parse.h>
#include <kinet/data/sets/layout.h>
#include <kinet/data/sets/objects/markup/formats.h>
#include <kinet/data/sets/objects/markup/xml_file.h>
#include <kinet/data/sets/objects/sequences.h>

#include <algorithm>

namespace kinet {
namespace {

// As ImageNet's videos have it, or CVAT's export.
int64_t voc_track(const XmlFile& xml, pugi::xml_node object) {
  for (const pugi::xml_node attribute : object.child("attributes")) {
    if (XmlFile::word(attribute, "name") == "track_id") return static_cast<int64_t>(xml.number(attribute, "value", -1));
  }
  return static_cast<int64_t>(xml.number(object, "trackid", -1));
}

// A picture is named as its labels' file is. The name inside that is often from before a renaming.
void add_voc_picture(const Path& file, const Path& folder, Labels& labels) {
  const XmlFile xml(file, "annotation");
  const Path place = file.lexically_relative(folder);
  const Path stated = split(XmlFile::word(xml.top(), "filename"), '\\').back();
  const pugi::xml_node size = xml.top().child("size");
  Labels::Picture picture{
      .file = Path(place).replace_extension(stated.has_extension() ? stated.extension() : ".jpg"),
      .alias = stated.empty() ? Path() : place.parent_path() / stated.filename(),
      .size = {static_cast<int>(xml.number(size, "width", 0)), static_cast<int>(xml.number(size, "height", 0))}};
  for (const pugi::xml_node object : xml.top().children("object")) {
    const pugi::xml_node box = object.child("bndbox");
    if (!box) {
      ++labels.set.left_out["are objects without a bndbox"];
      continue;
    }
    const ExactBox sides{xml.number(box, "xmin"), xml.number(box, "ymin"), xml.number(box, "xmax"),
                         xml.number(box, "ymax")};
    picture.boxes.push_back({sides.rounded(), label_of(labels.set.classes, xml.name(object, "name")),
                             voc_track(xml, object), xml.flag(object, "difficult")});
  }
  labels.pictures.push_back(std::move(picture));
}

std::vector<Path> xml_files_under(const Path& folder) {
  std::vector<Path> files;
  for_folders(folder, [&](const Listing& listing) {
    std::copy_if(listing.files.begin(), listing.files.end(), std::back_inserter(files),
                 [](const Path& file) { return extension_of(file) == ".xml"; });
  });
  return files;
}

// A line is a file's name without its extension, which may have spaces. CVAT and the lists of one class add a word.
std::vector<Path> listed_files(const Path& list, const Path& folder) {
  std::map<std::string, Path> known;
  for (const Path& file : xml_files_under(folder))
    known[lower_case(file.lexically_relative(folder).replace_extension())] = file;
  std::vector<Path> files;
  for (std::string line : read_class_names(list)) {
    if (line.starts_with('#')) continue;
    std::replace(line.begin(), line.end(), '\\', '/');
    const std::array<std::string, 4> names{line, Path(line).replace_extension(), Path(line).stem(),
                                           split(line, ' ')[0]};
    const auto* name =
        std::find_if(names.begin(), names.end(), [&](const auto& each) { return known.contains(lower_case(each)); });
    if (name == names.end())
      fail(list.string(), " lists ", line, ", which has no XML file in ", folder.string(),
           ". Restore that, or remove the line.");
    files.push_back(known.at(lower_case(*name)));
  }
  return files;
}

bool holds_voc(const Path& folder, int depth) {
  if (folder.empty()) return false;
  const std::vector<Path> files = files_ending_in(folder, ".xml");
  const auto is_voc = [](const Path& file) { return XmlFile::top_of(file) == "annotation"; };
  if (std::any_of(files.begin(), files.begin() + std::min<ptrdiff_t>(std::ssize(files), 8), is_voc)) return true;
  const std::vector<Path> subfolders = depth > 0 ? subfolders_of(folder) : std::vector<Path>();
  return std::any_of(subfolders.begin(), subfolders.end(),
                     [&](const Path& each) { return holds_voc(each, depth - 1); });
}

// The archives unpack to VOCdevkit/VOC2012/.
Path voc_root(const Path& given) {
  const Path kit = inside(given, "VOCdevkit");
  std::vector<Path> years = subfolders_of(kit);
  std::erase_if(years, [](const Path& year) {
    return !year.filename().native().starts_with("VOC") || !is_folder(year / "Annotations");
  });
  if (years.size() > 1)
    fail(kit.string(), " holds several sets: ", describe_files(years), ". Give one of them, or join them with +.");
  return years.empty() ? kit : years[0];
}

}  // namespace

LabelParts find_voc_labels(const Path& given) {
  if (!is_folder(given)) return {};
  const Path root = voc_root(given);
  const Path pictures = subfolder_named(root, {"jpegimages", "images", "imgs", "data"});
  Path folder = subfolder_named(root, {"annotations", "annotation", "xmls", "xml", "labels"});
  if (!holds_voc(folder, 3)) folder = holds_voc(pictures, 1) ? pictures : holds_voc(root, 0) ? root : Path();
  if (folder.empty()) return {};
  const auto reader = [=](const std::function<std::vector<Path>()>& files) {
    return [=] {
      Labels labels{{.layout = "Pascal VOC"},
                    root,
                    {folder, root, root.parent_path() / "JPEGImages", root.parent_path() / "images"}};
      if (!pictures.empty()) labels.folders.insert(labels.folders.begin(), pictures);
      for (const Path& file : files()) add_voc_picture(file, folder, labels);
      labels.sort_classes();
      return labels;
    };
  };
  LabelParts parts;
  for (const auto& [name, part] : {std::pair{"train", "train"},
                                   {"val", "val"},
                                   {"validation", "val"},
                                   {"valid", "val"},
                                   {"test", "test"},
                                   {"trainval", "train"}}) {
    const Path list = tables_in(root / "ImageSets/Main")[name];
    if (!read_class_names(list).empty()) parts.emplace(part, reader([=] { return listed_files(list, folder); }));
  }
  for (const Path& each : parts.empty() ? subfolders_of(folder) : std::vector<Path>()) {
    if (!split_named(each).empty()) parts.emplace(split_named(each), reader([=] { return xml_files_under(each); }));
  }
  if (parts.empty())
    parts["train"] = reader([=] { return folder == root ? files_ending_in(root, ".xml") : xml_files_under(folder); });
  return parts;
}

}  // namespace kinet
