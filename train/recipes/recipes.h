#pragma once

#include <kinet/models/model_info.h>

#include <string>
#include <vector>

// The built-in models' recipes are the JSON files of this folder and of weights/recipes/, which the build embeds. A
// recipe's keys are like the flags of train, and "like" names an earlier recipe to start from.
namespace kinet {

/// The recipes of the model's entry and of its files. The first is the default.
std::vector<Recipe> recipes_of(const ModelInfo& model);
/// Throws `UsageError`, listing the names, if there is no such recipe.
Recipe find_recipe(const ModelInfo& model, const std::string& name);

constexpr const char* fine_tuning_name = "fine-tune";
/// A short and gentle form of `usual`, the recipe that training from scratch would take.
Recipe fine_tuning_recipe(TaskKind task, const Recipe& usual);

/// First values that suit a short run.
Initialiser find_initialiser(const std::string& name);

}  // namespace kinet
