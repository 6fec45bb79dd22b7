#pragma once

#include <kinet/core/base/error.h>
#include <kinet/core/base/shape.h>
#include <kinet/data/sets/registry.h>

#include <algorithm>
#include <deque>
#include <functional>
#include <optional>

// How every kind of data set is recognised, split and checked.
namespace kinet {

/// The published layouts, which the registry starts with.
template <class Set>
std::deque<DatasetInfo<Set>> published_datasets();
template <>
std::deque<DatasetInfo<PairSet>> published_datasets();
template <>
std::deque<DatasetInfo<TripletSet>> published_datasets();
template <>
std::deque<DatasetInfo<ObjectSet>> published_datasets();

/// All that are registered, in the order in which they are tried.
template <class Set>
const std::deque<DatasetInfo<Set>>& datasets();

/// The sets that a mix may name without a root.
std::vector<std::string> sets_without_roots();

/// Whether the source means the built-in scenes.
inline bool is_synthetic(const DataSource& source) { return source.path.empty() && source.name == "synthetic"; }

/// "train", "val" or "test" for a folder with such a name in any usual spelling, and otherwise nothing.
std::string split_named(const Path& folder);

/// Whether a set that makes its own samples should make those for training. Its options come before `split`.
bool is_for_training(const DataSource& source, Split split);

/// The registered set that the source is. Null for a user's plain folder or list.
template <class Set>
const DatasetInfo<Set>* find_dataset(const DataSource& source) {
  for (const DatasetInfo<Set>& info : datasets<Set>()) {
    if (info.recognise != nullptr ? is_folder(source.path) && info.recognise(source.path) : info.name == source.name)
      return &info;
  }
  return nullptr;
}

/// Its name, by which recipes know it. Empty for a plain folder or list.
template <class Set>
std::string layout_key(const DataSource& source) {
  const DatasetInfo<Set>* info = find_dataset<Set>(source);
  return info != nullptr ? info->name : "";
}

/// What a source without samples should hold: that of the layout which it has or is named after, or else `own`.
template <class Set>
std::string expected_contents(const DataSource& source, const std::string& own) {
  if (const DatasetInfo<Set>* info = find_dataset<Set>(source)) return info->expected;
  for (const DatasetInfo<Set>& info : datasets<Set>()) {
    if (source.name == info.name && is_folder(source.path)) return info.expected;
  }
  return own;
}

/// The part of a registered set that training on `source` leaves for validation.
template <class Set>
std::optional<DataSource> validation_part(const DataSource& source) {
  const DatasetInfo<Set>* info = find_dataset<Set>(source);
  if (info == nullptr || info->validation.empty()) return std::nullopt;
  for (const char* word : {"val", "test", "trainval", info->validation.c_str()}) {
    if (has_option(source, word)) return std::nullopt;
  }
  DataSource part{source.name, source.path, source.options};
  std::replace(part.options.begin(), part.options.end(), std::string("train"), info->validation);
  if (has_option(source, "train")) return part;
  part.options.push_back(info->validation);
  return info->whole_by_default ? std::nullopt : std::optional(part);
}

[[noreturn]] void refuse_empty(const std::string& samples, const DataSource& source, const std::string& expected);

/// `part`, unless `check` throws `Error`: people often download only the training part of a set.
std::optional<DataSource> if_readable(const DataSource& part, const std::function<void()>& check);

/// Throws unless the source's path exists.
void require_present(const DataSource& source);
/// Throws `UsageError` if the source has an option that is not `allowed`.
void require_options(const DataSource& source, const std::vector<std::string>& allowed);

/// The part of a registered set that is meant. The source's options come before `split`.
template <class Set>
Split split_of(const DatasetInfo<Set>& info, const DataSource& source, Split split) {
  return is_for_training(source, split) && !has_option(source, info.validation) ? Split::train : Split::test;
}

template <class Set>
Set open_dataset(const DatasetInfo<Set>& info, const DataSource& source, Split split) {
  if (info.needs_root || !source.path.empty()) require_present(source);
  std::vector<std::string> allowed;
  for (const std::string& part : {std::string("train"), info.validation}) {
    if (!info.validation.empty() && std::count(info.options.begin(), info.options.end(), part) == 0)
      allowed.push_back(part);
  }
  allowed.insert(allowed.end(), info.options.begin(), info.options.end());
  require_options(source, allowed);
  Set set = info.open(source, split_of(info, source, split));
  if (set.layout.empty()) set.layout = info.name;
  return set;
}

/// For a registered `PairSet` or `TripletSet` whose samples have no files: each is then known by its place.
template <class Set>
FramesOf fingerprints_of_places(const DatasetInfo<Set>& info, const DataSource& source, Split split) {
  const bool trains = info.validation.empty() || split_of(info, source, split) == Split::train;
  std::vector<std::string> options = source.options;
  std::erase_if(options, [&](const std::string& word) { return word == "train" || word == info.validation; });
  return [whole = text(info.name, trains, source.path.filename(), join(options))](int64_t index) {
    return std::vector{fingerprint(text(whole, " ", index))};
  };
}

/// Throws unless a file of a sample has the size of the first.
void require_sample_size(const Path& path, Size size, const Path& first, Size first_size);

std::string describe_files(const std::vector<Path>& files);

/// Looks for the files of a spread of samples, if they have any, and reads one. With `tolerant`, one good sample is
/// enough. Returns what `read` does: the size of its frames.
Size check_samples(const std::string& name, int64_t size, const std::function<std::vector<Path>(int64_t)>& files,
                   const std::function<Size(int64_t)>& read, bool tolerant);

}  // namespace kinet
