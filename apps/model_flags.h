#pragma once

#include <kinet/apps/command.h>
#include <kinet/models/settings.h>

namespace kinet::apps {

/// A flag for each of the models' settings.
FlagGroup model_flags();

/// `settings`, with those that were given in their place.
ModelSettings apply_model_flags(const Arguments& arguments, ModelSettings settings = {});

}  // namespace kinet::apps
