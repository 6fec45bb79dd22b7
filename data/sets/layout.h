#pragma once

#include <kinet/core/base/shape.h>
#include <kinet/data/sets/source.h>

#include <functional>
#include <optional>

// How every kind of data set is recognised, split and checked. Each kind has a table of its published layouts, whose
// rows have at least a `key`, by which recipes know the layout, `expected`, which says what its folder holds, and
// `recognise`.
namespace kinet {

bool has_option(const DataSource& source, const std::string& word);

/// "train", "val" or "test" for a folder with such a name in any usual spelling, and otherwise nothing.
std::string split_named(const Path& folder);

/// Whether a set that makes its own samples should make those for training. Its options come before `split`.
bool is_for_training(const DataSource& source, Split split);

/// The first layout that the source's folder has. Null for a user's own folder or list.
template <class Layout>
const Layout* find_layout(const std::vector<Layout>& layouts, const DataSource& source) {
  if (!is_folder(source.path)) return nullptr;
  for (const Layout& layout : layouts) {
    if (layout.recognise(source.path)) return &layout;
  }
  return nullptr;
}

/// The `key` of the source's layout. Empty for a user's own folder or list.
template <class Layout>
std::string layout_key(const std::vector<Layout>& layouts, const DataSource& source) {
  const Layout* layout = find_layout(layouts, source);
  return layout != nullptr ? layout->key : "";
}

/// What a source without samples should hold: that of the layout which it has or is named after, or else `own`.
template <class Layout>
std::string expected_contents(const std::vector<Layout>& layouts, const DataSource& source, const std::string& own) {
  if (const Layout* layout = find_layout(layouts, source)) return layout->expected;
  for (const Layout& layout : layouts) {
    if (source.name == layout.key && is_folder(source.path)) return layout.expected;
  }
  return own;
}

[[noreturn]] void refuse_empty(const std::string& samples, const DataSource& source, const std::string& expected);

/// `part`, unless `check` throws `Error`: people often download only the training part of a set.
std::optional<DataSource> if_readable(const DataSource& part, const std::function<void()>& check);

/// Throws unless the source's path exists.
void require_present(const DataSource& source);
/// Throws `UsageError` if the source has an option that is not `allowed`.
void require_options(const DataSource& source, const std::vector<std::string>& allowed);
/// Throws unless a file of a sample has the size of the first.
void require_sample_size(const Path& path, Size size, const Path& first, Size first_size);

std::string describe_files(const std::vector<Path>& files);

/// Looks for the files of a spread of samples, if they have any, and reads one. With `tolerant`, one good sample is
/// enough. Returns what `read` does: the size of its frames.
Size check_samples(const std::string& name, int64_t size, const std::function<std::vector<Path>(int64_t)>& files,
                   const std::function<Size(int64_t)>& read, bool tolerant);

}  // namespace kinet
