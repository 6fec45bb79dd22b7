#pragma once

#include <nlohmann/json.hpp>

namespace kinet {

/// JSON for output. Keys keep their order, and numbers get only the digits that a float has.
using FloatJson = nlohmann::basic_json<nlohmann::ordered_map, std::vector, std::string, bool, int64_t, uint64_t, float>;

}  // namespace kinet
