// MOTChallenge's layout, as the benchmarks and as labelling tools write it.
#include <kinet/core/base/parse.h>
#include <kinet/data/formats/mot_rows.h>
#include <kinet/data/sets/layout.h>
#include <kinet/data/sets/objects/layouts.h>

#include <algorithm>
#include <set>

namespace kinet {
namespace {

// Labels may count the images by their names, from 1, by the digits that end their names, or from 0. The first way
// that gives each label an image is taken.
void number_as_labelled(Video& video, const std::set<int>& labelled, const Path& file) {
  const std::vector<AnnotatedFrame>& frames = video.frames;
  const auto count = static_cast<int>(frames.size());
  const auto adopt = [&](const std::function<int(int)>& number_of) {
    std::set<int> numbers;
    for (int i = 0; i < count; ++i) {
      if (number_of(i) < 0 || (i > 0 && number_of(i) <= number_of(i - 1))) return false;
      numbers.insert(number_of(i));
    }
    if (!std::includes(numbers.begin(), numbers.end(), labelled.begin(), labelled.end())) return false;
    for (int i = 0; const int number : numbers) video.frames[i++].number = number;
    return true;
  };
  if (labelled.empty()) return;
  if (frames[0].number == 0 && !labelled.contains(0) && *labelled.rbegin() < count) {
    fail(file.string(), " has frames ", *labelled.begin(), " to ", *labelled.rbegin(),
         ", and the pictures are numbered from 0, so its frame 1 could be "
         "the first or the second. Rename the pictures from 1, and add 1 to the labels' frames if they count from 0.");
  }
  const auto last_digits = [&](int i) {
    const std::string stem = Path(frames[i].file).stem();
    return parse_number<int>(stem.substr(stem.find_last_not_of("0123456789") + 1)).value_or(-1);
  };
  const bool has_gaps = frames.back().number - frames[0].number >= count;
  if (adopt([&](int i) { return frames[i].number; }) || (has_gaps && frames[0].number <= 1)) return;
  if (!adopt([](int i) { return i + 1; }) && !adopt(last_digits)) adopt([](int i) { return i; });
}

int own_label(const MotRow& row, const TableRow& line, const std::vector<std::string>& names,
              std::vector<std::string>& classes) {
  const std::optional<double> number = cell_number(row.kind);
  const bool says_none = row.kind.empty() || number == -1.0;
  if (says_none && std::max(names.size(), classes.size()) > 1) line.refuse("it has no class, and the set has several");
  if (says_none) return 1;
  const std::string& name = number ? names.at(line.whole(7, 1, static_cast<int>(names.size())) - 1) : row.kind;
  const auto found = std::find_if(classes.begin(), classes.end(),
                                  [&](const std::string& each) { return lower_case(each) == lower_case(name); });
  if (found != classes.end()) return static_cast<int>(found - classes.begin()) + 1;
  classes.push_back(name);
  return static_cast<int>(classes.size());
}

// CenterTrack's rules for MOT17's classes. They give the label, and why the box is not trained on.
std::pair<int, std::string> benchmark_label(const MotRow& row, const TableRow& line) {
  const int kind = row.kind.empty() ? 1 : line.whole(7, -1, INT_MAX);
  const std::string not_people =
      "are not people by MOT17's class numbers; if the numbers are your own, list their names in gt/labels.txt";
  if (row.visibility >= 0 && row.visibility < 0.25F) return {Annotation::unused, "are less than a quarter visible"};
  if ((kind >= 3 && kind <= 6) || (kind >= 9 && kind <= 11)) return {Annotation::unused, not_people};
  return kind == 2 || kind == 7 || kind == 8 || kind == 12 ? std::pair(-1, not_people) : std::pair(1, std::string());
}

std::vector<std::string> read_class_names(const Path& file) {
  std::vector<std::string> names = is_file(file) ? read_lines(file) : std::vector<std::string>();
  std::erase(names, "");
  return names;
}

std::vector<Path> sequences_in(const Path& root) {
  if (is_folder(root / "img1")) return {root};
  std::vector<Path> sequences;
  for (const Path& folder : is_folder(root) ? subfolders_of(root) : std::vector<Path>()) {
    // MOT17 has each video three times, once for each public detector.
    const std::string& name = folder.native();
    const bool copy =
        (name.ends_with("-DPM") || name.ends_with("-SDP")) && is_folder(name.substr(0, name.size() - 3) + "FRCNN");
    if (is_folder(folder / "img1") && !copy) sequences.push_back(folder);
  }
  return sequences;
}

}  // namespace

std::vector<Path> find_mot_sequences(const Path& root, const std::string& split) {
  if (!is_folder(root)) return {};
  const Path base = inside(inside(root, "mot17"), "MOT17");
  for (const Path& folder : is_folder(base / "img1") ? std::vector<Path>() : subfolders_of(base)) {
    if (split_named(folder) == (split.empty() ? "train" : split) && !sequences_in(folder).empty())
      return sequences_in(folder);
  }
  return split.empty() ? sequences_in(base) : std::vector<Path>();
}

void read_mot_labels(const Path& file, const std::vector<std::string>& names, ObjectSet& set) {
  Video& video = set.videos.back();
  std::set<int> labelled;
  for_mot_rows(file, [&](const MotRow& row, const TableRow& /*line*/) { labelled.insert(row.frame); });
  number_as_labelled(video, labelled, file);
  for (const std::string& name : names) {
    if (std::find(set.classes.begin(), set.classes.end(), name) == set.classes.end()) set.classes.push_back(name);
  }
  for (AnnotatedFrame& frame : video.frames) frame.truth.emplace();
  int64_t lone = -1;
  for_mot_rows(file, [&](const MotRow& row, const TableRow& line) {
    AnnotatedFrame& frame = frame_of(line, video);
    if (row.score == 0) {
      ++set.left_out["have 0 in column 7, which means that they do not count"];
      return;
    }
    Annotation annotation{row.box, 1, row.id >= 0 ? row.id : --lone};
    const bool is_own = !names.empty() || (!row.kind.empty() && !cell_number(row.kind));
    const auto [label, why] =
        is_own ? std::pair(own_label(row, line, names, set.classes), std::string()) : benchmark_label(row, line);
    if (is_own) annotation.label = label;
    frame.truth->push_back(annotation);
    annotation.label = label;
    if (!why.empty()) ++set.left_out[why];
    if (label != Annotation::unused) frame.annotations.push_back(annotation);
  });
}

ObjectSet open_mot(const Path& root, const std::string& split) {
  ObjectSet set{.layout = "MOTChallenge"};
  std::vector<std::string> names;
  for (const Path& folder : find_mot_sequences(root, split)) {
    set.videos.push_back(list_video(folder.filename(), folder / "img1", 1));
    const std::vector<std::string> own = read_class_names(folder / "gt/labels.txt");
    if (set.videos.size() > 1 && own.empty() != names.empty())
      fail("only some of the sequences up to ", folder.string(),
           " name their classes. Give each of them a gt/labels.txt.");
    read_mot_labels(folder / "gt/gt.txt", names = own, set);
  }
  if (set.classes.empty()) set.classes = {"person"};
  return set;
}

}  // namespace kinet
