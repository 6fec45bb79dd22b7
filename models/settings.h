#pragma once

#include <map>
#include <string>

namespace kinet {

/// What the shapes of a model's weights do not tell, under the names of the flags: {{"iters", "32"}}.
/// The model's page in docs/ lists them.
using ModelSettings = std::map<std::string, std::string>;

}  // namespace kinet
