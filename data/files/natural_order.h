#pragma once

#include <string>
#include <vector>

namespace kinet {

/// Sorts as `natural_less` does, but takes signs and decimal fractions for what they are. Only the names together tell
/// those from the separators in frame-2 and shot.1.10.
void sort_naturally(std::vector<std::string>& names);

}  // namespace kinet
