#include <kinet/core/base/error.h>
#include <kinet/core/base/parse.h>
#include <kinet/recipe_files.h>
#include <kinet/train/recipes/recipes.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace kinet {
namespace {

using Json = nlohmann::ordered_json;

Json recipe_file(const std::string& path) {
  const auto found = recipe_files().find(path);
  return found == recipe_files().end() ? Json::object() : Json::parse(found->second, nullptr, true, true);
}

Recipe changed(Recipe recipe, const std::string& name, Json fields) {
  const auto take = [&]<class Field>(const char* key, Field& field) {
    field = fields.value(key, field);
    fields.erase(key);
  };
  recipe.name = name;
  if (fields.contains("batch-size")) recipe.per_device = fields["batch-size"];
  if (fields.contains("crop")) recipe.crop = parse_size(fields["crop"].get<std::string>()).value();
  if (fields.contains("warmup")) recipe.warmup = fields["warmup"].get<int64_t>();
  if (fields.contains("initialiser")) recipe.initialise = find_initialiser(fields["initialiser"]);
  for (const auto& [setting, value] : fields.value("settings", ModelSettings())) recipe.settings[setting] = value;
  for (const char* key : {"like", "crop", "warmup", "initialiser", "settings"}) fields.erase(key);
  take("data", recipe.data);
  take("epochs", recipe.epochs);
  take("steps", recipe.steps);
  take("batch-size", recipe.batch_size);
  take("per-device", recipe.per_device);
  take("schedule", recipe.schedule);
  take("lr", recipe.learning_rate);
  take("final-lr", recipe.final_learning_rate);
  take("decay-every", recipe.decay_every);
  take("decay-share", recipe.decay_share);
  take("decay-factor", recipe.decay_factor);
  take("weight-decay", recipe.weight_decay);
  take("clip", recipe.clip);
  take("val-every-epochs", recipe.epochs_per_validation);
  take("val-every", recipe.steps_per_validation);
  take("augmentation", recipe.augmentation);
  take("optimizer", recipe.optimizer);
  take("most-warmup", recipe.most_warmup);
  take("batch-grows", recipe.batch_grows);
  take("hold-out", recipe.hold_out);
  take("freeze-statistics-below", recipe.freeze_statistics_below);
  take("continues-weights", recipe.continues_weights);
  if (!fields.empty()) fail("the recipe ", name, " has the unknown keys ", fields.dump());
  return recipe;
}

const Recipe* named(const std::vector<Recipe>& recipes, const std::string& name) {
  const auto found =
      std::find_if(recipes.begin(), recipes.end(), [&](const Recipe& each) { return each.name == name; });
  return found == recipes.end() ? nullptr : &*found;
}

}  // namespace

std::vector<Recipe> recipes_of(const ModelInfo& model) {
  std::vector<Recipe> recipes = model.recipes;
  for (const char* folder : {"train/recipes/", "weights/recipes/"}) {
    const Json file = recipe_file(folder + model.recipe_file);
    for (const auto& [name, fields] : file.items()) {
      const Recipe* like = named(recipes, fields.value("like", ""));
      recipes.push_back(changed(like != nullptr ? *like : Recipe{}, name, fields));
    }
  }
  return recipes;
}

Recipe find_recipe(const ModelInfo& model, const std::string& name) {
  const std::vector<Recipe> recipes = recipes_of(model);
  if (const Recipe* found = named(recipes, name)) return *found;
  std::vector<std::string> names;
  for (const Recipe& recipe : recipes) {
    if (model.has_bundled_weights || !recipe.name.starts_with("bundled-")) names.push_back(recipe.name);
  }
  fail<UsageError>(model.name, " has no recipe '", name, "'. Use one of ", join(names), ".");
}

Recipe fine_tuning_recipe(TaskKind task, const Recipe& usual) {
  constexpr std::array tasks{"interpolation", "flow", "tracking"};
  return changed(usual, fine_tuning_name,
                 recipe_file("train/recipes/fine-tune.json").at(tasks.at(static_cast<size_t>(task))));
}

}  // namespace kinet
