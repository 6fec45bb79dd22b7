// What a row of a table of labels is to training, by CenterTrack's rules, and to scoring, by its benchmark's.
#include <kinet/core/base/parse.h>
#include <kinet/data/sets/objects/labels.h>
#include <kinet/data/sets/objects/sequences.h>

#include <algorithm>
#include <set>

namespace kinet {
namespace {

using Tables = std::vector<BoxTable>;

struct Meaning {
  int trained;  // As `Annotation::label`.
  int scored;   // As `ScoredBox::label`.
  ScoredBox::Role role = ScoredBox::object;
  const char* why = nullptr;  // It is not trained on.
};
// It is given the place of the row's sequence.
using Interpreter = std::function<Meaning(size_t, const BoxRow&)>;

constexpr const char* zero_marked = "have 0 in column 7, which means that they do not count";
constexpr const char* region_marked = "are regions to ignore";

template <class Test>
bool any_row(const Tables& tables, const Test& test) {
  return std::any_of(tables.begin(), tables.end(),
                     [&](const BoxTable& table) { return std::any_of(table.rows.begin(), table.rows.end(), test); });
}

// Nothing if a class is not KITTI's.
Interpreter kitti_classes(const Tables& tables, ObjectSet& set) {
  constexpr const char* alike = "are vans, trucks or sitting people";
  constexpr const char* other = "are trams or miscellaneous";
  static const std::map<std::string, Meaning> types{{"pedestrian", {1, 1}},
                                                    {"car", {2, 2}},
                                                    {"cyclist", {3, 3}},
                                                    {"van", {-2, 2, ScoredBox::distractor, alike}},
                                                    {"truck", {-2, 0, ScoredBox::bystander, alike}},
                                                    {"person", {-1, 1, ScoredBox::distractor, alike}},
                                                    {"person_sitting", {-1, 1, ScoredBox::distractor, alike}},
                                                    {"dontcare", {0, 0, ScoredBox::region, region_marked}},
                                                    {"tram", {Annotation::unused, 0, ScoredBox::bystander, other}},
                                                    {"misc", {Annotation::unused, 0, ScoredBox::bystander, other}}};
  if (any_row(tables, [](const BoxRow& row) { return row.class_name < 0; })) return nullptr;
  std::vector<std::vector<Meaning>> meanings;
  for (const BoxTable& table : tables) {
    meanings.emplace_back();
    for (const std::string& name : table.class_names) {
      if (!types.contains(lower_case(name))) return nullptr;
      meanings.back().push_back(types.at(lower_case(name)));
    }
  }
  set.layout = "KITTI tracking";
  set.classes = {"Pedestrian", "Car", "Cyclist"};
  set.rules = {.name = "KITTI", .unscored = {3}, .least_height = 25};
  return [meanings](size_t video, const BoxRow& row) {
    Meaning meaning = meanings[video][row.class_name];
    if (meaning.role == ScoredBox::object && (row.truncation >= 1 || row.occlusion >= 3))
      meaning.role = ScoredBox::distractor;
    return meaning;
  };
}

Interpreter visdrone_classes(ObjectSet& set) {
  set.layout = "VisDrone";
  set.classes = {"pedestrian", "people",   "bicycle",         "car", "van",
                 "truck",      "tricycle", "awning-tricycle", "bus", "motor"};
  for (int number = 1; number <= 11; ++number) set.class_numbers[number] = number % 11;
  return [](size_t, const BoxRow& row) -> Meaning {
    const int label = row.class_number % 11;  // 0 is an ignored region, and 11 any other object.
    if (label == 0) return {0, 0, ScoredBox::region, region_marked};
    return row.score == 0 ? Meaning{-label, label, ScoredBox::region, zero_marked} : Meaning{label, label};
  };
}

// MOT20 differs in one class.
Interpreter mot17_classes(const LabelledSequence& first, bool has_classes, ObjectSet& set) {
  set.rules.name = has_classes ? "MOT17" : "MOT15";
  const std::vector<Path> folders(first.labels.begin(), first.labels.end());
  for (const Path& folder : std::span(folders).last(std::min<size_t>(folders.size(), 5))) {
    for (const char* name : {"MOT16", "MOT17", "MOT20"}) {
      if (has_classes && lower_case(folder).starts_with(lower_case(name))) set.rules.name = name;
    }
  }
  set.classes = {"person"};
  for (int number = 1; number <= 13; ++number) set.class_numbers[number] = number == 1 ? 1 : 0;
  return [is_mot20 = set.rules.name == "MOT20"](size_t, const BoxRow& row) {
    const int kind = row.class_number < 0 ? 1 : row.class_number;
    const bool is_like_people = kind == 2 || kind == 7 || kind == 8 || kind == 12;
    Meaning meaning{Annotation::unused, 1, kind == 1 && row.score != 0 ? ScoredBox::object : ScoredBox::bystander};
    if (is_like_people || (is_mot20 && kind == 6)) meaning.role = ScoredBox::distractor;
    if (row.score == 0) {
      meaning.why = zero_marked;
    } else if (kind != 1) {
      meaning.why =
          "are not people by MOT17's class numbers; if the numbers are your own, list their names in gt/labels.txt";
    } else if (row.visibility >= 0 && row.visibility < 0.25F) {
      meaning.why = "are less than a quarter visible";
    }
    if (meaning.why == nullptr) meaning.trained = 1;
    if (is_like_people && row.score != 0 && (row.visibility < 0 || row.visibility >= 0.25F)) meaning.trained = -1;
    return meaning;
  };
}

// The listed classes come first. Their numbers count the lines of the list, from 0 if there is a class 0.
Interpreter own_classes(const std::vector<LabelledSequence>& sequences, const Tables& tables, ObjectSet& set) {
  const int first = any_row(tables, [](const BoxRow& row) { return row.class_number == 0; }) ? 0 : 1;
  std::vector<std::map<int, int>> numbered(tables.size());
  std::vector<std::vector<int>> named(tables.size());
  std::set<int> unlisted;
  for (size_t i = 0; i < tables.size(); ++i) {
    if (sequences[i].class_names.empty() != sequences[0].class_names.empty()) {
      fail("only some of the sequences up to ", sequences[i].labels.string(),
           " name their classes. Give each of them a gt/labels.txt.");
    }
    for (int number = first; const std::string& name : sequences[i].class_names)
      numbered[i][number++] = label_of(set.classes, name);
    for (const BoxRow& row : tables[i].rows) {
      if (row.class_name < 0 && row.class_number >= 0 && numbered[i].empty()) unlisted.insert(row.class_number);
    }
  }
  for (const int number : unlisted) {
    const int label = label_of(set.classes, text("class ", number));
    for (std::map<int, int>& labels : numbered) labels[number] = label;
  }
  for (size_t i = 0; i < tables.size(); ++i) {
    for (const std::string& name : tables[i].class_names)
      named[i].push_back(lower_case(name) == "dontcare" ? 0 : label_of(set.classes, name));
  }
  set.class_numbers.insert(numbered[0].begin(), numbered[0].end());
  return [=, &tables, several = set.classes.size() > 1](size_t video, const BoxRow& row) -> Meaning {
    int label = 1;
    if (row.class_name >= 0) {
      label = named[video][row.class_name];
    } else if (const auto found = numbered[video].find(row.class_number); found != numbered[video].end()) {
      label = found->second;
    } else if (row.class_number >= 0) {
      tables[video].refuse(row, text("its class is ", row.class_number, ", but gt/labels.txt names those from ", first,
                                     " to ", numbered[video].size() - 1 + first, ". Add a line for each class"));
    } else if (several) {
      tables[video].refuse(row, "it has no class, and the set has several. Give each row one");
    }
    if (label == 0) return {0, 0, ScoredBox::region, region_marked};
    const bool counts = row.score != 0 || tables[video].layout == BoxLayout::kitti;
    return counts ? Meaning{label, label} : Meaning{Annotation::unused, label, ScoredBox::bystander, zero_marked};
  };
}

Interpreter choose_classes(const std::vector<LabelledSequence>& sequences, const Tables& tables, ObjectSet& set) {
  const auto any_is = [&](BoxLayout layout) {
    return std::any_of(tables.begin(), tables.end(), [&](const BoxTable& table) { return table.layout == layout; });
  };
  const auto numbers_are_within = [&](int low, int high, bool may_lack) {
    return !any_row(tables, [&](const BoxRow& row) {
      return row.class_name >= 0 ||
             (row.class_number < 0 ? !may_lack : row.class_number < low || row.class_number > high);
    });
  };
  const LabelledSequence& first = sequences[0];
  set.layout = first.layout == BoxLayout::kitti ? "KITTI tracking" : "MOTChallenge";
  if (std::any_of(sequences.begin(), sequences.end(), [](const auto& each) { return !each.class_names.empty(); }))
    return own_classes(sequences, tables, set);
  if (first.layout == BoxLayout::kitti || any_is(BoxLayout::kitti)) {
    if (Interpreter interpreter = kitti_classes(tables, set)) return interpreter;
  }
  if (any_is(BoxLayout::visdrone) && numbers_are_within(0, 11, false)) return visdrone_classes(set);
  // MOT17's rows have a visibility, and it counts only people.
  const bool is_like_mot17 = first.name.starts_with("MOT") ||
                             any_row(tables, [](const BoxRow& row) { return row.visibility >= 0; }) ||
                             !any_row(tables, [](const BoxRow& row) { return row.class_number > 1 && row.score != 0; });
  if (!is_like_mot17 || !numbers_are_within(1, 13, true)) return own_classes(sequences, tables, set);
  return mot17_classes(first, any_row(tables, [](const BoxRow& row) { return row.class_number > 0; }), set);
}

}  // namespace

ObjectSet open_sequences(const std::vector<LabelledSequence>& sequences) {
  ObjectSet set;
  if (sequences.empty()) return set;
  Tables tables;
  for (const LabelledSequence& sequence : sequences) tables.push_back(read_box_table(sequence.labels, sequence.layout));
  const Interpreter interpret = choose_classes(sequences, tables, set);
  set.is_benchmark = set.rules.name == "KITTI" || sequences[0].name.starts_with("MOT");
  for (size_t i = 0; i < tables.size(); ++i) {
    Video& video = set.videos.emplace_back(frames_of(sequences[i], tables[i]));
    std::map<const char*, int64_t> left_out;
    for (const BoxRow& row : tables[i].rows) {
      const auto [trained, scored, role, why] = interpret(i, row);
      const int64_t track = row.id >= 0 ? row.id : -1 - (&row - tables[i].rows.data());
      AnnotatedFrame& frame = video.frames[video.place_of(row.frame)];
      if (trained != Annotation::unused) frame.annotations.push_back({row.box.rounded(), trained, track});
      if (!frame.truth) frame.truth.emplace();
      frame.truth->push_back({row.box, track, scored, role});
      if (why != nullptr) ++left_out[why];
    }
    for (const auto& [why, count] : left_out) set.left_out[why] += count;
  }
  return set;
}

}  // namespace kinet
