#include <kinet/core/base/error.h>
#include <kinet/core/base/option.h>
#include <kinet/core/base/parse.h>
#include <kinet/models/model_info.h>

#include <algorithm>

namespace kinet {
namespace {

void check(const SettingRule& rule, const std::string& value) {
  if (std::find(rule.words.begin(), rule.words.end(), value) != rule.words.end()) return;
  if (rule.accepts != nullptr && rule.accepts(value)) return;
  const std::optional<double> number = parse_number<double>(value);
  if (number && *number >= rule.low && *number <= rule.high && (!rule.whole || parse_number<int>(value))) return;
  std::vector<std::string> choices = rule.words;
  if (!rule.form.empty()) choices.push_back(rule.form);
  if (rule.low <= rule.high) choices.push_back(text(rule.low, " to ", rule.high));
  fail<UsageError>(model_option(rule.name), " cannot be '", value, "'. Give ", join(choices, " or "), ".");
}

}  // namespace

const Recipe& ModelInfo::recipe(const std::string& recipe_name) const {
  std::vector<std::string> names;
  for (const Recipe& known : recipes) {
    if (known.name == recipe_name) return known;
    names.push_back(known.name);
  }
  fail<UsageError>(name, " has no recipe '", recipe_name, "'. Use one of ", join(names), ".");
}

ModelSettings ModelInfo::settle(ModelSettings given) const {
  ModelSettings settled;
  for (const SettingRule& each : rules) {
    const auto entry = given.extract(each.name);
    check(each, settled[each.name] = entry ? entry.mapped() : each.usual);
  }
  if (!given.empty())
    fail<UsageError>(name, " has no setting ", option_or(given.begin()->first, "'" + given.begin()->first + "'"),
                     ". Leave it out.");
  return settled;
}

ModelSettings ModelInfo::stored_part(const ModelSettings& given) const {
  ModelSettings settled = settle(given);
  for (const SettingRule& each : rules) {
    // So a file that does without an optional step still opens in the releases that lack it.
    const bool unused_extra = each.usual == "off" && settled.at(each.name) == "off";
    if (!each.stored || unused_extra) settled.erase(each.name);
  }
  return settled;
}

const SettingRule* ModelInfo::rule(const std::string& setting) const {
  const auto found =
      std::find_if(rules.begin(), rules.end(), [&](const SettingRule& each) { return each.name == setting; });
  return found == rules.end() ? nullptr : &*found;
}

std::string ModelInfo::describe(const ModelSettings& settled) const {
  std::vector<std::string> parts;
  for (const auto& [setting, value] : settled) {
    if (rule(setting)->shown) parts.push_back(text(setting, " ", value));
  }
  return parts.empty() ? "" : text(" (", join(parts), ")");
}

std::unique_ptr<Model> ModelInfo::make(const Stream& stream, std::optional<uint64_t> seed,
                                       const ModelSettings& given) const {
  ModelSettings settled = settle(given);
  std::unique_ptr<Model> model = construct(stream, seed, settled);
  model->configure(std::move(settled));
  return model;
}

}  // namespace kinet
