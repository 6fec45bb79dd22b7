#include <kinet/apps/model_flags.h>
#include <kinet/models/catalogue.h>
#include <kinet/train/recipes/recipes.h>

#include <algorithm>

namespace kinet::apps {
namespace {

bool has_flag(const SettingRule& rule, ModelFlags which) {
  if (rule.help.empty() || which == ModelFlags::none) return false;
  if (which == ModelFlags::stored) return rule.scope == SettingScope::weights;
  return which == ModelFlags::training || rule.listing != FlagListing::none;
}

std::string help_with_default(const ModelInfo& model, const SettingRule& rule, ModelFlags which) {
  if (rule.value_name.empty() && rule.default_value == "false") return rule.help;
  const auto sets_it = [&](const Recipe& recipe) { return recipe.settings.contains(rule.name); };
  const bool by_recipe = which == ModelFlags::training && std::ranges::any_of(recipes_of(model), sets_it);
  const char* source = by_recipe ? "the recipe's, or " : rule.is_stored() ? "what the weights store, or " : "";
  return text(rule.help, " (default: ", source, rule.default_value.empty() ? "none" : rule.default_value, ")");
}

// Models may share a setting's name. Their names are given unless all of the task's models say the same.
std::string help_for_setting(const std::string& name, const std::vector<const ModelInfo*>& of_task, ModelFlags which) {
  std::map<std::string, std::vector<std::string>> models_by_help;
  for (const ModelInfo* model : of_task) {
    if (const SettingRule* rule = model->rule(name))
      models_by_help[help_with_default(*model, *rule, which)].push_back(model->name);
  }
  std::vector<std::string> sentences;
  sentences.reserve(models_by_help.size());
  for (const auto& [help, names] : models_by_help)
    sentences.push_back(names.size() == of_task.size() ? help : text("[", join(names), "] ", help));
  return join(sentences, ". ");
}

}  // namespace

std::vector<FlagGroup> model_flag_groups(ModelFlags which) {
  std::vector<FlagGroup> groups;
  std::vector<std::string> listed;
  for (const auto& [task, title] : {std::pair{TaskKind::interpolation, "Interpolation model"},
                                    {TaskKind::flow, "Flow model"},
                                    {TaskKind::tracking, "Tracking model"}}) {
    std::vector<const ModelInfo*> of_task;
    for (const ModelInfo& model : models()) {
      if (model.task == task) of_task.push_back(&model);
    }
    FlagGroup& group = groups.emplace_back(FlagGroup{title});
    for (const ModelInfo* model : of_task) {
      for (const SettingRule& rule : model->rules) {
        if (!has_flag(rule, which) || std::count(listed.begin(), listed.end(), rule.name) > 0) continue;
        listed.push_back(rule.name);
        const bool is_common = which == ModelFlags::stored ||
                               (which == ModelFlags::inference && rule.listing == FlagListing::common_flags);
        group.flags.push_back({rule.name.c_str(), rule.value_name.empty() ? nullptr : rule.value_name.c_str(),
                               help_for_setting(rule.name, of_task, which), is_common ? common : rare});
      }
    }
  }
  return groups;
}

std::string model_names() {
  std::vector<std::string> names;
  for (const ModelInfo& model : models()) names.push_back(model.name);
  return join(names);
}

ModelSettings apply_model_flags(const Arguments& arguments, ModelSettings settings) {
  for (const FlagGroup& group : model_flag_groups(ModelFlags::training)) {
    for (const Flag& flag : group.flags) {
      if (arguments.has(flag.name)) settings[flag.name] = arguments.get(flag.name, std::string());
    }
  }
  return settings;
}

}  // namespace kinet::apps
