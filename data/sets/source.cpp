#include <kinet/core/base/error.h>
#include <kinet/core/base/option.h>
#include <kinet/core/base/parse.h>
#include <kinet/data/sets/layout.h>

#include <algorithm>

namespace kinet {
namespace {

Path absolute_path(std::string_view written) {
  std::string whole = std::filesystem::absolute(with_home_folder(std::string(written)));
  while (whole.size() > 1 && (whole.ends_with('/') || whole.ends_with("/."))) whole.pop_back();
  return whole;
}

bool exists(std::string_view written) {
  return !written.empty() && (is_file(absolute_path(written)) || is_folder(absolute_path(written)));
}

DataSource from_path(std::string_view written) {
  const Path path = absolute_path(written);
  return {.name = path.filename(), .path = path};
}

// Takes "3*" or "*3" off the term.
int take_multiplier(std::string& term) {
  const std::vector<std::string> sides = split(term, '*');
  if (sides.size() == 1) return 1;
  for (size_t side = 0; side < 2 && sides.size() == 2; ++side) {
    const auto factor = parse_number<int>(trim(sides[side]));
    if (!factor || *factor < 1) continue;
    term = trim(sides[1 - side]);
    return *factor;
  }
  fail<UsageError>("in '", term, "', the multiplier must be a whole number from 1, as in 3*mine.");
}

DataSource parse_term(const std::string& term, const Roots& roots) {
  // A name may itself hold hyphens, so the longest one that is known wins.
  std::string name = term;
  std::vector<std::string> options;
  std::vector<std::string> known = sets_without_roots();
  const auto needs_no_root = [&] { return std::find(known.begin(), known.end(), name) != known.end(); };
  while (!roots.contains(name) && !needs_no_root() && name.find('-') != std::string::npos) {
    options.insert(options.begin(), name.substr(name.rfind('-') + 1));
    name.resize(name.rfind('-'));
  }
  if (exists(term) && !roots.contains(term)) return from_path(term);
  if (roots.contains(name)) return {name, roots.at(name), options};
  if (needs_no_root()) return {name, {}, options};
  if (term.find_first_of("/.") != std::string::npos) fail("cannot find the data at ", term, ". Check the path.");

  for (const auto& entry : roots) known.push_back(entry.first);
  fail<UsageError>("'", term, "' is neither a folder nor one of the data sets named so far (", join(known),
                   "). Say where it is with ",
                   option_or(text("root ", name.empty() ? "NAME" : name, "=DIR"), "an entry in the roots"), ".");
}

}  // namespace

std::string DataSource::label() const { return options.empty() ? name : text(name, "-", join(options, "-")); }

Roots parse_roots(const std::vector<std::string>& entries) {
  Roots roots;
  for (const std::string& entry : entries) {
    const size_t equals = entry.find('=');
    if (equals == 0 || equals == std::string::npos || equals + 1 == entry.size()) {
      fail<UsageError>("'", entry, "' does not name a root. Write ", option_or("root NAME=DIR", "NAME=DIR"), ".");
    }
    roots[entry.substr(0, equals)] = absolute_path(entry.substr(equals + 1));
  }
  return roots;
}

std::vector<DataSource> parse_mix(const std::string& mix, const Roots& roots) {
  if (exists(mix) && !roots.contains(mix)) return {from_path(mix)};  // A path may hold + and *.
  std::vector<DataSource> sources;
  for (const std::string& written : split(mix, '+')) {
    std::string term(trim(written));
    const int repeats = take_multiplier(term);
    sources.push_back(parse_term(term, roots));
    sources.back().repeats = repeats;
  }
  return sources;
}

}  // namespace kinet
