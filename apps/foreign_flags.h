#pragma once

#include <functional>
#include <string>

namespace kinet::apps {

/// A sentence with kinet's way of saying a flag of PTLFlow, IFRNet or CenterTrack, or nothing if it knows none. `flag`
/// is without its dashes, and `has_flag` tells those of the command.
std::string equivalent_of(const std::string& flag, const std::function<bool(const std::string&)>& has_flag);

}  // namespace kinet::apps
