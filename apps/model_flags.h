#pragma once

#include <kinet/apps/command.h>
#include <kinet/models/settings.h>

// A flag for each of the models' settings.
namespace kinet::apps {

FlagGroup interpolation_flags();
FlagGroup short_run_flags();
FlagGroup flow_flags();
FlagGroup tracker_flags();
FlagGroup tracker_training_flags();

/// `settings`, with those that were given in their place.
ModelSettings apply_model_flags(const Arguments& arguments, ModelSettings settings = {});

}  // namespace kinet::apps
