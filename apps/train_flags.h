#pragma once

#include <kinet/apps/command.h>
#include <kinet/train/run/settings.h>

namespace kinet::apps {

/// It lists the models that are registered by then.
Command train_command();

/// `settings`, with what the flags give anew.
TrainSettings apply_flags(TrainSettings settings, const Arguments& arguments);

/// The call, ready for a shell, with `flags` in place of its --gpus and --device.
std::string call_on_other_devices(const Arguments& arguments, const std::string& flags);

}  // namespace kinet::apps
