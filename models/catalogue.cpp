#include <kinet/core/base/error.h>
#include <kinet/core/base/parse.h>
#include <kinet/models/catalogue.h>
#include <kinet/models/entry.h>

#include <algorithm>
#include <mutex>
#include <set>
#include <utility>

namespace kinet {
namespace {

struct Catalogue {
  std::deque<ModelInfo> models;  // Weights point at their entry, so none may move.
  std::multimap<TaskKind, SettingRule> added_settings;
};

// The first call registers kinet's own models, and so calls this again.
Catalogue& catalogue() {
  static Catalogue all;
  static std::recursive_mutex filling;
  static bool begun = false;
  const std::lock_guard lock(filling);
  if (!std::exchange(begun, true)) {
    register_ifrnets();
    register_rpknet();
    register_neuflows();
    register_dla();
  }
  return all;
}

std::string plain_spelling(std::string_view name) {
  std::string plain = lower_case(std::string(name));
  std::replace(plain.begin(), plain.end(), '_', '-');
  return plain;
}

// Names become flags and folders.
bool is_plain_word(const std::string& name) {
  return name.size() > 1 && name[0] != '-' &&
         plain_spelling(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos;
}

void check_settings(const ModelInfo& info) {
  std::set<std::string> names;
  for (const SettingRule& rule : info.rules) {
    if (!is_plain_word(rule.name) || !names.insert(rule.name).second) {
      fail(info.name, " cannot have ", is_plain_word(rule.name) ? "a second" : "a", " setting '", rule.name,
           "'. Give it a name of its own, of two or more letters, digits and hyphens.");
    }
  }
  try {
    info.resolve({});
    for (const Recipe& recipe : info.recipes) info.resolve(recipe.settings);
  } catch (const UsageError& error) {
    fail("a default or a recipe of ", info.name, " does not fit its settings: ", error.what());
  }
}

}  // namespace

const std::deque<ModelInfo>& models() { return catalogue().models; }

const ModelInfo* model_typed_as(std::string_view name) {
  const auto found = std::find_if(models().begin(), models().end(), [&](const ModelInfo& model) {
    return plain_spelling(model.name) == plain_spelling(name);
  });
  return found == models().end() ? nullptr : &*found;
}

const ModelInfo* built_in_model(std::string_view name) {
  const ModelInfo* model = model_typed_as(name);
  return model != nullptr && model->name == name ? model : nullptr;
}

const ModelInfo& find_model(std::string_view name) {
  if (const ModelInfo* model = model_typed_as(name)) return *model;
  std::vector<std::string> names;
  for (const ModelInfo& model : models()) names.push_back(model.name);
  fail<UsageError>("there is no model '", name, "'. Use one of ", join(names), ".");
}

void register_model_of(TaskKind task, ModelInfo info) {
  const auto require = [&](bool holds, const char* why) {
    if (!holds) fail("cannot register the model '", info.name, "': ", why);
  };
  require(is_plain_word(info.name), "a name has two or more letters, digits and hyphens.");
  require(model_typed_as(info.name) == nullptr, "that name is taken. Choose another.");
  require(info.construct != nullptr,
          "it cannot be made. Give its class every pure virtual function and a public constructor from (const Stream&, "
          "std::optional<uint64_t>), or set construct.");
  require(info.stride > 0 && info.pixels_per_pass > 0, "its stride and pixels_per_pass must be positive.");
  if (info.recipes.empty() && info.recipe_file.empty()) info.recipes = {{.name = "default", .steps = 100000}};
  for (const Recipe& recipe : info.recipes)
    require(!recipe.name.empty() && recipe.steps + recipe.epochs > 0, "each recipe needs a name, and steps or epochs.");

  info.task = task;
  if (task == TaskKind::interpolation) complete_interpolation_entry(info);
  if (task == TaskKind::flow) complete_flow_entry(info);
  if (task == TaskKind::tracking) complete_tracking_entry(info);
  for (const auto& [of_task, rule] : catalogue().added_settings) {
    if (of_task == task) info.rules.push_back(rule);
  }
  ModelSettings defaults = info.defaults;
  for (SettingRule& rule : info.rules) {
    if (const auto entry = defaults.extract(rule.name)) rule.default_value = entry.mapped();
  }
  require(defaults.empty(), "one of its defaults is for no setting that it has. Leave that out.");
  check_settings(info);
  catalogue().models.push_back(std::move(info));
}

void add_task_setting(TaskKind task, const SettingRule& rule) {
  std::vector<ModelInfo*> of_task;
  for (ModelInfo& model : catalogue().models) {
    if (model.task != task) continue;
    ModelInfo extended = model;
    extended.rules.push_back(rule);
    check_settings(extended);
    of_task.push_back(&model);
  }
  for (ModelInfo* model : of_task) model->rules.push_back(rule);
  catalogue().added_settings.emplace(task, rule);
}

}  // namespace kinet
