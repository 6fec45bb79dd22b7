#include <kinet/core/base/option.h>
#include <kinet/models/catalogue.h>
#include <kinet/train/losses.h>
#include <kinet/train/recipes/short_run_losses.h>

#include <algorithm>

namespace kinet {
namespace {

// The entries of kinet's own models declare the settings for the first ones, since each is for one network alone.
std::vector<LossInfo>& known_losses() {
  static std::vector<LossInfo> losses = short_run_losses();
  return losses;
}

bool asks_for(const ModelSettings& settings, const LossInfo& loss) {
  const auto found = settings.find(loss.name);
  return found != settings.end() && found->second != (loss.weighted ? "off" : "false");
}

}  // namespace

void register_loss(LossInfo info) {
  const auto is_namesake = [&](const LossInfo& other) { return other.name == info.name; };
  if (!info.compute || std::any_of(known_losses().begin(), known_losses().end(), is_namesake))
    fail("cannot register the loss '", info.name, "': it needs a function to compute, and a name of its own.");
  SettingRule rule{.name = info.name,
                   .scope = SettingScope::loss,
                   .default_value = info.weighted ? "off" : "false",
                   .words = info.weighted ? std::vector<std::string>{"off"} : std::vector<std::string>{"true", "false"},
                   .low = info.weighted ? 0.0 : 1.0,
                   .high = info.weighted ? 1e9 : 0,
                   .whole = false,
                   .help = info.help.empty() ? "Train with this loss" : info.help,
                   .value_name = info.weighted ? "W" : ""};
  add_task_setting(info.task, rule);
  known_losses().push_back(std::move(info));
}

Losses training_loss(const Model& model, const NamedTensors& batch) {
  for (const LossInfo& loss : known_losses()) {
    if (asks_for(model.settings(), loss)) return loss.compute(model, batch);
  }
  return model.loss(batch);
}

void switch_off_other_losses(const ModelInfo& model, ModelSettings& given) {
  const LossInfo* chosen = nullptr;
  for (const LossInfo& loss : known_losses()) {
    if (model.rule(loss.name) == nullptr || !asks_for(given, loss)) continue;
    if (chosen != nullptr) {
      fail<UsageError>(model_option(chosen->name), " and ", model_option(loss.name), " both set the loss. Give ",
                       model_option(chosen->name), "=", model.rule(chosen->name)->default_value, ", or leave one out.");
    }
    chosen = &loss;
  }
  for (const LossInfo& loss : known_losses()) {
    if (const SettingRule* rule = model.rule(loss.name); rule != nullptr && chosen != nullptr)
      given.emplace(loss.name, rule->default_value);
  }
}

}  // namespace kinet
