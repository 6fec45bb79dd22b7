#pragma once

#include <string>
#include <vector>

namespace kinet {

struct Component {
  std::string name;
  std::string description;  ///< Its version and place, or why it is missing.
};

/// The driver, the runtime and NVIDIA's libraries as this process finds them. Empty in a build without CUDA.
std::vector<Component> cuda_components();

}  // namespace kinet
