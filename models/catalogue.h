#pragma once

#include <kinet/core/base/api.h>
#include <kinet/models/model_info.h>

#include <deque>

// The catalogue: every model that the commands, the trainer and the task classes know. kinet's own come first. Add to
// it before other threads use kinet.
namespace kinet {

KINET_API const std::deque<ModelInfo>& models();

/// The model of exactly this name, or null.
KINET_API const ModelInfo* built_in_model(std::string_view name);

/// The same for a name as people type it, such as IFRNet_S.
KINET_API const ModelInfo* model_typed_as(std::string_view name);

/// Takes a name as people type it. Throws `UsageError`, listing the names, if there is no such model.
KINET_API const ModelInfo& find_model(std::string_view name);

/// `register_model`, for an entry that has its `construct`.
KINET_API void register_model_of(TaskKind task, ModelInfo info);

/// Adds a class that derives from `InterpolationModel`, `FlowModel` or `TrackingModel`, with all that its task brings:
/// settings, data sets and scores. Unless `info.construct` is set, the class is made from a stream and a seed, and from
/// the `ModelSettings` if it takes those too. Throws if the name is taken, or the entry cannot work.
template <class Network>
void register_model(ModelInfo info) {
  using Seed = std::optional<uint64_t>;
  if (!info.construct) {
    if constexpr (std::is_constructible_v<Network, Stream, Seed, ModelSettings>) {
      info.construct = [](const auto&... arguments) { return std::make_unique<Network>(arguments...); };
    } else if constexpr (std::is_constructible_v<Network, Stream, Seed>) {
      info.construct = [](const Stream& stream, Seed seed, const ModelSettings&) {
        return std::make_unique<Network>(stream, seed);
      };
    }
  }
  register_model_of(Network::task, std::move(info));
}

/// Gives a setting to every model of a task, also to those that are registered later.
void add_task_setting(TaskKind task, const SettingRule& rule);

}  // namespace kinet
