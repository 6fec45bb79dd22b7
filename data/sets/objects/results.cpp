#include <kinet/core/base/parse.h>
#include <kinet/data/files/limits.h>
#include <kinet/data/files/table.h>
#include <kinet/data/sets/objects/results.h>
#include <kinet/data/sets/objects/sequences.h>

#include <algorithm>
#include <set>

namespace kinet {
namespace {

void join_stills(ObjectSet& set) {
  std::map<Path, Video> folders;
  for (Video& still : set.videos) {
    const Path folder = Path(still.frames[0].file).parent_path();
    folders.emplace(folder, Video{folder.filename()}).first->second.frames.push_back(std::move(still.frames[0]));
  }
  set.videos.clear();
  for (auto& [folder, video] : folders) {
    std::sort(video.frames.begin(), video.frames.end(),
              [](const auto& a, const auto& b) { return natural_less(a.file, b.file); });
    for (int number = 0; AnnotatedFrame & frame : video.frames) frame.number = ++number;
    set.videos.push_back(std::move(video));
  }
}

std::vector<Path> result_files(ObjectSet& set, const Path& place) {
  if (!is_file(place) && !is_folder(place)) cannot("read", place, ENOENT);
  const Path folder = tables_in(place / "data").empty() ? place : place / "data";  // As TrackEval has it.
  std::map<std::string, Path> tables = tables_in(folder);
  for (const Path& file : is_folder(folder) ? files_ending_in(folder, ".json") : std::vector<Path>())
    tables.emplace(lower_case(file.stem()), file);
  const auto file_of = [&](const Video& video) {
    for (const Path& name : {Path(video.name), Path(video.name).filename(), Path(video.name).stem()}) {
      if (is_file(folder / text(name.string(), ".txt"))) return folder / text(name.string(), ".txt");
      if (tables.contains(lower_case(name))) return tables.at(lower_case(name));
    }
    return Path();
  };
  const auto is_still = [](const Video& video) {
    return video.frames.size() == 1 && !video.frames[0].truth && !video.frames[0].file.empty();
  };
  if (set.videos.size() > 1 && std::all_of(set.videos.begin(), set.videos.end(), is_still) &&
      file_of(set.videos[0]).empty())
    join_stills(set);
  if (!is_folder(place) && set.videos.size() == 1) return {place};
  std::vector<Path> files;
  std::set<Path> taken;
  for (const Video& video : set.videos) {
    files.push_back(file_of(video));
    if (files.back().empty())
      fail(place.string(), " has no ", video.name, ".txt. Give a folder with such a file for each video of ", set.name,
           ".");
    if (!taken.insert(files.back()).second)
      fail(files.back().string(), " would be the results of two videos of ", set.name, ". Name the videos apart.");
  }
  return files;
}

// The rows may count the frames from `first`, or use the numbers that the labels have, if those are others.
std::function<int(int)> frame_places_for(const Video& video, const BoxTable& table, int first) {
  const int start = video.frames.front().number;
  const auto count = static_cast<int>(video.frames.size());
  const bool counts_plainly = start <= 1 && video.frames.back().number - start == count - 1;
  const auto is_labelled = [&](const BoxRow& row) { return video.place_of(row.frame) >= 0; };
  const auto by_frame = [](const BoxRow& a, const BoxRow& b) { return a.frame < b.frame; };
  if (table.rows.empty()) return nullptr;
  const auto [lowest, highest] = std::minmax_element(table.rows.begin(), table.rows.end(), by_frame);
  const bool goes_on = video.may_go_on && highest->frame < limits::result_frames;
  if (!counts_plainly && (start > 0 || first == 0)) {
    if (goes_on && lowest->frame >= start) return [start](int frame) { return frame - start; };
    if (std::all_of(table.rows.begin(), table.rows.end(), is_labelled))
      return [&video](int frame) { return video.place_of(frame); };
  }
  if (highest->frame - first >= count && !(goes_on && counts_plainly)) {
    fail(table.file.string(), " goes to frame ", highest->frame, " from frame ", lowest->frame, ", but the video has ",
         count, ", numbered from ", start, ". Give the set that it was made for.");
  }
  return [first](int frame) { return frame - first; };
}

// Gives each class that the results have a label of the set, or 0 if that does not score it.
class ResultClasses {
 public:
  ResultClasses(const ObjectSet& set, const std::vector<BoxTable>& tables, const Path& place) : set_(set) {
    for (const BoxTable& table : tables) {
      for (const std::string& name : table.class_names) named_[name];
      for (const BoxRow& row : table.rows) {
        if (row.class_name < 0 && row.class_number >= 0) numbered_[row.class_number];
      }
    }
    if (!named_.empty()) match_names();
    if (!numbered_.empty()) match_numbers(place, extension_of(tables[0].file) == ".json");
  }

  bool are_given() const { return !named_.empty() || !numbered_.empty(); }

  int label(const BoxTable& table, const BoxRow& row) const {
    if (row.class_name >= 0) return named_.at(table.class_names[row.class_name]);
    if (row.class_number >= 0) return numbered_.at(row.class_number);
    if (are_given() && set_.classes.size() > 1)
      table.refuse(row, "it has no class, and others have. Give each row one");
    return 1;
  }

  void explain(std::vector<std::string>& notes) const {
    std::vector<std::string> read;
    std::vector<std::string> unknown;
    const auto add = [&](const std::string& given, int label, bool is_plain) {
      if (label == 0) unknown.push_back(given);
      if (label > 0 && !is_plain) read.push_back(text(given, " as ", set_.classes[label - 1]));
    };
    for (const auto& [number, label] : numbered_) add(text(number), label, set_.classes.size() == 1 && number <= 1);
    for (const auto& [name, label] : named_)
      add(name, label, label > 0 && plain_name(name) == plain_name(set_.classes[label - 1]));
    if (!read.empty()) notes.push_back(text("The results' classes are read thus: ", join(read), "."));
    if (!unknown.empty())
      notes.push_back(
          text("Warning: the results of these classes are left out, since the labels lack them: ", join(unknown), "."));
  }

 private:
  void match_names() {
    std::vector<std::string> names;
    for (const auto& entry : named_) names.push_back(entry.first);
    std::vector<int> labels = labels_named(set_, names);
    if (names.size() == 1 && set_.classes.size() == 1) labels = {1};
    for (size_t i = 0; i < names.size(); ++i) named_[names[i]] = labels[i];
  }

  // They are the labels' own numbers, or count the classes from 1, or from 0. `infer` counts from 1.
  void match_numbers(const Path& place, bool is_of_infer) {
    const auto adopt = [&](const std::map<int64_t, int>& labels) {
      if (!std::all_of(numbered_.begin(), numbered_.end(),
                       [&](const auto& each) { return labels.contains(each.first); }))
        return false;
      for (auto& [number, label] : numbered_) label = labels.at(number);
      return true;
    };
    const auto counted_from = [&](int first) {
      std::map<int64_t, int> labels;
      for (int i = 0; i < std::ssize(set_.classes); ++i) labels[first + i] = i + 1;
      return labels;
    };
    if (set_.classes.size() == 1 && adopt(counted_from(numbered_.begin()->first))) return;
    if ((!is_of_infer && adopt(set_.class_numbers)) || adopt(counted_from(1)) || adopt(counted_from(0))) return;
    fail("the class numbers in ", place.string(), " go from ", numbered_.begin()->first, " to ",
         numbered_.rbegin()->first, ", and do not fit the classes of ", set_.name, " (", join(set_.classes),
         "). Write the classes' names in their place, or remove their column to score without classes.");
  }

  const ObjectSet& set_;
  std::map<std::string, int> named_;
  std::map<int, int> numbered_;
};

void refuse_repeated_ids(const BoxTable& table) {
  std::vector<std::array<int, 5>> keys;
  for (const BoxRow& row : table.rows) {
    if (row.id >= 0) keys.push_back({row.frame, row.id, row.class_name, row.class_number, row.line});
  }
  std::sort(keys.begin(), keys.end());
  const auto same = std::adjacent_find(keys.begin(), keys.end(), [](const auto& a, const auto& b) {
    return std::equal(a.begin(), a.end() - 1, b.begin());
  });
  if (same == keys.end()) return;
  table.refuse({.line = same[1][4]}, text("frame ", same[0][0], " has the id ", same[0][1],
                                          " twice, as it would if two runs had been appended. Keep one run"));
}

}  // namespace

std::vector<int> labels_named(const ObjectSet& set, const std::vector<std::string>& names) {
  std::vector<int> labels(names.size());
  const auto match = [&](const std::function<std::string(const std::string&, size_t)>& spelt, bool is_guess) {
    std::map<std::string, int> free;
    for (int label = 1; label <= std::ssize(set.classes); ++label) {
      if (!is_guess || std::count(labels.begin(), labels.end(), label) == 0)
        free.emplace(spelt(set.classes[label - 1], label), label);
    }
    for (size_t i = 0; i < names.size(); ++i) {
      if (const auto found = free.find(spelt(names[i], 0)); labels[i] == 0 && found != free.end())
        labels[i] = found->second;
    }
  };
  match([](const std::string& name, size_t) { return lower_case(name); }, false);
  match([](const std::string& name, size_t) { return plain_name(name); }, false);
  // These two are only for a class that no name has given. The second is how KITTI's rows have unnamed classes.
  match([](const std::string& name, size_t) { return plain_name(name) == "pedestrian" ? "person" : plain_name(name); },
        true);
  match([](const std::string& name, size_t label) { return label > 0 ? text("class", label) : name; }, true);
  return labels;
}

TrackResults read_results(ObjectSet& set, const Path& place) {
  std::vector<BoxTable> tables;
  const BoxLayout expected = set.rules.name == "KITTI" ? BoxLayout::kitti : BoxLayout::mot;
  for (const Path& file : result_files(set, place)) tables.push_back(read_box_table(file, expected));
  const ResultClasses classes(set, tables, place);
  TrackResults results{.by_class = classes.are_given() || set.classes.size() == 1};
  classes.explain(results.notes);
  int first = 1;
  bool has_ids = false;
  std::vector<std::string> empty;
  for (const BoxTable& table : tables) {
    refuse_repeated_ids(table);
    if (table.layout != BoxLayout::kitti) first = std::min(first, table.first_frame());
    has_ids =
        has_ids || std::any_of(table.rows.begin(), table.rows.end(), [](const BoxRow& row) { return row.id >= 0; });
    if (table.rows.empty()) empty.push_back(table.file.filename());
  }
  const bool has_rows = empty.size() < tables.size();
  if (!empty.empty())
    results.notes.push_back(text(empty.size(), " files of results hold no box, such as ", empty[0], "."));
  int64_t lone = 0;
  for (size_t i = 0; i < tables.size(); ++i) {
    const BoxTable table = std::move(tables[i]);
    const std::function<int(int)> place_of =
        frame_places_for(set.videos[i], table, std::min(first, table.first_frame()));
    ScoredFrames& frames = results.videos.emplace_back(set.videos[i].frames.size());
    for (const BoxRow& row : table.rows) {
      const int64_t track = row.id >= 0 ? row.id : --lone;
      const int label = classes.label(table, row);
      if (label == 0 || (has_ids && track < 0)) continue;
      const size_t frame = place_of(row.frame);
      frames.resize(std::max(frames.size(), frame + 1));
      frames[frame].push_back({row.box, track, label});
    }
  }
  if (has_ids && lone < 0) results.notes.push_back(text(-lone, " boxes of the results have no id, and are left out."));
  if (!has_ids && has_rows)
    results.notes.push_back(text("The results have no identities (track ids), so ", without_identities, "."));
  results.by_class = results.by_class || !has_rows;
  if (!results.by_class)
    results.notes.emplace_back(
        "The results say no classes, so a box may match an object of any class, and no class has scores of its own.");
  return results;
}

}  // namespace kinet
