#pragma once

#include <kinet/core/base/error.h>
#include <kinet/core/base/parse.h>
#include <kinet/models/settings.h>

// For filling a model's typed config from settings that `ModelInfo::resolve` has completed and checked.
namespace kinet {

inline const std::string& setting_word(const ModelSettings& settings, const char* name) {
  if (!settings.contains(name)) fail("the model lacks its setting '", name, "'. Make it with ModelInfo::make.");
  return settings.at(name);
}

/// Nothing if the setting is one of its rule's words, such as "auto".
template <class Number>
std::optional<Number> setting_number_if_any(const ModelSettings& settings, const char* name) {
  const std::optional<double> number = parse_number<double>(setting_word(settings, name));
  return number ? std::optional(static_cast<Number>(*number)) : std::nullopt;
}

template <class Number>
Number setting_number(const ModelSettings& settings, const char* name) {
  return setting_number_if_any<Number>(settings, name).value();
}

}  // namespace kinet
