#include <kinet/apps/foreign_flags.h>
#include <kinet/core/base/error.h>
#include <kinet/core/base/parse.h>
#include <kinet/equivalents.h>

#include <algorithm>

namespace kinet::apps {
namespace {

// PTLFlow has put a group before its flags since 0.4, as in --model.iters and --trainer.max_epochs.
std::string in_our_spelling(const std::string& flag) {
  std::string name = lower_case(split(flag, '.').back());
  std::replace(name.begin(), name.end(), '_', '-');
  return name;
}

// The names of the flags that a cell has between backticks.
std::vector<std::string> flags_in(const std::string& cell) {
  std::vector<std::string> names;
  for (const std::string& span : split(cell, '`')) {
    if (span.starts_with("--")) names.push_back(in_our_spelling(split(span, ' ').front().substr(2)));
  }
  return names;
}

// A star stands for any start.
bool matches(const std::string& pattern, const std::string& name) {
  return pattern.starts_with('*') ? name.ends_with(pattern.substr(1)) : name == pattern;
}

}  // namespace

std::string equivalent_of(const std::string& flag, const std::function<bool(const std::string&)>& has_flag) {
  const std::string name = in_our_spelling(flag);
  for (const std::string& row : split(equivalents_page, '\n')) {
    if (!row.starts_with("| `--")) continue;
    std::vector<std::string> cells = split(row, '|');
    const std::vector<std::string> theirs = flags_in(cells.at(1));
    const std::vector<std::string> ours = flags_in(cells.at(2));
    if (std::none_of(theirs.begin(), theirs.end(), [&](const std::string& each) { return matches(each, name); }) ||
        (!ours.empty() && std::none_of(ours.begin(), ours.end(), has_flag)))
      continue;
    std::erase(cells[2], '`');
    const std::string_view answer = trim(cells[2]);
    return answer.starts_with("--") ? text("Use ", answer, answer.ends_with('.') ? "" : ".") : std::string(answer);
  }
  return has_flag(name) ? text("Use --", name, ".") : "";
}

}  // namespace kinet::apps
