#pragma once

#include <functional>
#include <string>

namespace kinet {

/// Called again and again during a wait, with what is awaited. It throws in order to give up.
using WaitCallback = std::function<void(const std::string& awaited)>;

}  // namespace kinet
