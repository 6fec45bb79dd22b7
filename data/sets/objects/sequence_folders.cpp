// Where the benchmarks, and the tools that follow them, put each video's labels and pictures.
#include <kinet/core/base/parse.h>
#include <kinet/data/formats/image_codec.h>
#include <kinet/data/sets/layout.h>
#include <kinet/data/sets/objects/labels.h>
#include <kinet/data/sets/objects/sequences.h>

#include <algorithm>

namespace kinet {
namespace {

using Sequences = std::vector<LabelledSequence>;

Path first_folder(const Path& root, std::initializer_list<const char*> candidates) {
  for (const char* candidate : candidates) {
    if (is_folder(root / candidate)) return root / candidate;
  }
  return root / *candidates.begin();
}

// A table for each video, named as its folder of pictures is.
Sequences named_alike(const Path& labels, const Path& pictures, BoxLayout layout) {
  Sequences sequences;
  for (const auto& entry : tables_in(labels))
    sequences.push_back({entry.second.stem(), entry.second, pictures / entry.second.stem(), layout});
  std::sort(sequences.begin(), sequences.end(),
            [](const auto& a, const auto& b) { return natural_less(a.name, b.name); });
  return sequences;
}

bool is_mot_sequence(const Path& folder) {
  return is_folder(folder / "img1") || is_file(folder / "seqinfo.ini") || tables_in(folder / "gt").contains("gt");
}

LabelledSequence mot_sequence(const Path& folder) {
  std::map<std::string, Path> tables = tables_in(folder / "gt");
  std::map<std::string, std::string> info = read_key_values(folder / "seqinfo.ini");
  const bool has_own_folder = !info["imdir"].empty() && is_folder(folder / info["imdir"]);
  LabelledSequence sequence{
      .name = folder.filename(),
      .labels = tables.emplace("gt", folder / "gt/gt.txt").first->second,
      .pictures = has_own_folder ? folder / info["imdir"] : first_folder(folder, {"img1", "img", "images"}),
      .length = parse_number<int>(info["seqlength"]).value_or(0),
      .class_names = read_class_names(tables["labels"])};
  if (sequence.name.starts_with("MOT") || !sequence.class_names.empty()) sequence.layout = BoxLayout::mot;
  return sequence;
}

Sequences mot_sequences_in(const Path& root) {
  if (is_mot_sequence(root)) return {mot_sequence(root)};
  Sequences sequences;
  for (const Path& folder : subfolders_of(root)) {
    // MOT17 has each video three times, once for each public detector.
    const std::string& name = folder.native();
    const bool copy =
        (name.ends_with("-DPM") || name.ends_with("-SDP")) && is_folder(name.substr(0, name.size() - 3) + "FRCNN");
    if (!copy && is_mot_sequence(folder)) sequences.push_back(mot_sequence(folder));
  }
  return sequences;
}

// Other formats have a folder of this name too.
Sequences visdrone_sequences_in(const Path& root) {
  const Path labels = root / "annotations";
  if (!is_folder(labels) || !files_ending_in(labels, ".json").empty()) return {};
  if (!is_folder(root / "sequences") &&
      (is_folder(root / "images") || !files_ending_in(labels, ".xml").empty() || !images_of(list_folder(root)).empty()))
    return {};
  return named_alike(labels, root / "sequences", BoxLayout::visdrone);
}

// A part's folder is called `val`, or like `VisDrone2019-MOT-val` or `VisDrone2019-MOT-test-dev`.
Sequences sequences_of_part(const Path& root, const std::string& part, Sequences (*sequences_in)(const Path&)) {
  if (!is_folder(root)) return {};
  for (const Path& folder : is_mot_sequence(root) ? std::vector<Path>() : subfolders_of(root)) {
    const std::vector<std::string> words = split(folder.filename().native(), '-');
    if (split_named(words.end()[words.size() > 1 && words.back() == "dev" ? -2 : -1]) != part) continue;
    if (words.size() > 1 && is_mot_sequence(folder)) continue;  // It is a video, such as `night-train`.
    if (Sequences sequences = sequences_in(folder); !sequences.empty()) return sequences;
  }
  return part == "train" ? sequences_in(root) : Sequences();
}

}  // namespace

std::map<std::string, Path> tables_in(const Path& folder) {
  std::map<std::string, Path> tables;
  const std::vector<Path> files = is_folder(folder) ? list_folder(folder).files : std::vector<Path>();
  for (const char* extension : {".txt", ".csv", ".tsv"}) {
    for (const Path& file : files) {
      if (extension_of(file) == extension) tables.emplace(lower_case(file.stem()), file);
    }
  }
  return tables;
}

Sequences find_kitti_sequences(const Path& root) {
  const Path base = inside(root, "kitti_tracking");
  return named_alike(first_folder(base, {"label_02", "training/label_02", "data_tracking_label_2/training/label_02"}),
                     first_folder(base, {"training/image_02", "data_tracking_image_2/training/image_02", "image_02"}),
                     BoxLayout::kitti);
}

Sequences find_mot_sequences(const Path& root, const std::string& part) {
  return sequences_of_part(inside(inside(root, "mot17"), "MOT17"), part, mot_sequences_in);
}

Sequences find_visdrone_sequences(const Path& root, const std::string& part) {
  return sequences_of_part(root, part, visdrone_sequences_in);
}

}  // namespace kinet
