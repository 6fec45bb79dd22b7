#include <kinet/core/base/error.h>
#include <kinet/core/base/option.h>
#include <kinet/core/base/parse.h>
#include <kinet/data/sets/layout.h>

#include <algorithm>

namespace kinet {

std::string split_named(const Path& folder) {
  const std::string name = lower_case(folder.filename());
  if (name == "train" || name == "training") return "train";
  if (name == "val" || name == "valid" || name == "validation") return "val";
  return name == "test" || name == "testing" ? "test" : "";
}

bool is_for_training(const DataSource& source, Split split) {
  return has_option(source, "train") ||
         (split == Split::train && !has_option(source, "val") && !has_option(source, "test"));
}

void refuse_empty(const std::string& samples, const DataSource& source, const std::string& expected) {
  fail("found no ", samples, " in ", source.path.empty() ? source.name : source.path.string(), ". It should hold ",
       expected, ".");
}

std::optional<DataSource> if_readable(const DataSource& part, const std::function<void()>& check) try {
  check();
  return part;
} catch (const Error&) {
  return std::nullopt;
}

void require_present(const DataSource& source) {
  if (is_file(source.path) || is_folder(source.path)) return;
  if (source.path.empty())
    fail("this program has no set ", source.name, " for the model's task. Use the program that has it, or other data.");
  fail("cannot find the set ", source.name, " at ", source.path.string(), ". Check the path, or give another with ",
       option_or("root " + source.name + "=DIR", "its root"), ".");
}

void require_options(const DataSource& source, const std::vector<std::string>& allowed) {
  for (const std::string& option : source.options) {
    if (std::find(allowed.begin(), allowed.end(), option) != allowed.end()) continue;
    fail<UsageError>("the set ", source.name, " has no option '", option, "'. ",
                     allowed.empty() ? "It takes none." : text("It takes ", join(allowed), "."));
  }
}

void require_sample_size(const Path& path, Size size, const Path& first, Size first_size) {
  if (size == first_size) return;
  fail(path.string(), " is ", size, " but ", first.string(), " is ", first_size,
       ". The files of one sample must have one size.");
}

std::string describe_files(const std::vector<Path>& files) {
  return join(std::vector<std::string>(files.begin(), files.end()));
}

Size check_samples(const std::string& name, int64_t size, const std::function<std::vector<Path>(int64_t)>& files,
                   const std::function<Size(int64_t)>& read, bool tolerant) {
  const int64_t probes = std::min<int64_t>(size, 200);  // Looking at every file of a large set takes minutes.
  const auto probe = [&](int64_t i) { return i * size / probes; };
  for (int64_t i = 0; i < probes && files && !tolerant; ++i) {
    for (const Path& path : files(probe(i))) {
      if (is_file(path)) continue;
      fail("the set ", name, " lacks ", path.string(), ". Restore it, or leave its sample out. In training, ",
           option("skip-bad"), " does that.");
    }
  }
  for (int64_t i = 0;; ++i) {
    try {
      return read(probe(i));
    } catch (const Error& error) {
      if (!tolerant) fail(error.what(), " In training, ", option("skip-bad"), " leaves such samples out.");
      if (i + 1 == probes) fail("no sample of the set ", name, " could be read. The last try: ", error.what());
    }
  }
}

}  // namespace kinet
