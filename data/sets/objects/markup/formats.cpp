#include <kinet/core/base/parse.h>
#include <kinet/data/sets/objects/markup/formats.h>

namespace kinet {

void use_markup_formats() { markup_formats() = {find_cvat_labels, find_voc_labels, find_yolo_labels}; }

Path subfolder_named(const Path& folder, std::initializer_list<const char*> names) {
  const std::vector<Path> subfolders = is_folder(folder) ? subfolders_of(folder) : std::vector<Path>();
  for (const char* name : names) {
    for (const Path& each : subfolders) {
      if (lower_case(each.filename()) == name) return each;
    }
  }
  return {};
}

}  // namespace kinet
