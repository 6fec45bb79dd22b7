#pragma once

#include <kinet/core/base/error.h>

// How a message names something that its reader can change. An application has fields and settings, and only a command
// has flags.
namespace kinet {

/// From now on, the functions below give flags. The commands call this when they start.
void name_options_as_flags();

/// "--FLAG" for a command, and otherwise `words`.
KINET_API std::string option_or(const std::string& flag, const std::string& words);

/// A field of `TrainSettings` or of a task class's options: "--batch-size", or "the option batch_size".
KINET_API std::string option(const std::string& name);
/// "--device cpu", or "the option device = cpu".
KINET_API std::string option(const std::string& name, const std::string& value);

/// A word of a command that is shown, quoted if a shell would not take it as it is.
std::string shell_word(const std::string& word);

/// One of a model's settings: "--corr-mode", or "the setting corr-mode".
std::string model_option(const std::string& name);

}  // namespace kinet
