#pragma once

#include <kinet/apps/download/remote.h>

// Hugging Face's addresses, and the files and variables of its own client.
namespace kinet::apps {

/// For hf:OWNER/REPO/FILE and its longer forms.
Remote on_hub(const std::string& word);

/// Empty if the user has none.
std::string hub_token();
bool hub_is_offline();

}  // namespace kinet::apps
