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

ModelSettings ModelInfo::resolve(ModelSettings given) const {
  ModelSettings resolved;
  for (const SettingRule& each : rules) {
    const auto entry = given.extract(each.name);
    check(each, resolved[each.name] = entry ? entry.mapped() : each.default_value);
  }
  if (!given.empty())
    fail<UsageError>(name, " has no setting ", option_or(given.begin()->first, "'" + given.begin()->first + "'"),
                     ". Leave it out.");
  return resolved;
}

ModelSettings ModelInfo::stored_part(const ModelSettings& given) const {
  ModelSettings resolved = resolve(given);
  for (const SettingRule& each : rules) {
    // So a file that does without an optional step still opens in the releases that lack it.
    const bool unused_extra = each.default_value == "off" && resolved.at(each.name) == "off";
    if (!each.is_stored() || unused_extra) resolved.erase(each.name);
  }
  return resolved;
}

const SettingRule* ModelInfo::rule(const std::string& setting) const {
  const auto found =
      std::find_if(rules.begin(), rules.end(), [&](const SettingRule& each) { return each.name == setting; });
  return found == rules.end() ? nullptr : &*found;
}

std::string ModelInfo::describe(const ModelSettings& resolved) const {
  std::vector<std::string> parts;
  for (const auto& [setting, value] : resolved) {
    if (rule(setting)->shown) parts.push_back(text(setting, " ", value));
  }
  return parts.empty() ? "" : text(" (", join(parts), ")");
}

std::unique_ptr<Model> ModelInfo::make(const Stream& stream, std::optional<uint64_t> seed,
                                       const ModelSettings& given) const {
  ModelSettings resolved = resolve(given);
  std::unique_ptr<Model> model = construct(stream, seed, resolved);
  model->configure(std::move(resolved));
  return model;
}

}  // namespace kinet
