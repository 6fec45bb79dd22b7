// Overwrites a tensor that backward still needs, shows what kinet says, and then mends it.
#include <kinet/runtime.h>

#include <iostream>

namespace {

void train_once(bool with_clone) {
  kinet::Parameters parameters(kinet::Device::cpu(), 1);
  const kinet::Conv2d whole(kinet::Scope(parameters) / "whole", 3, 8, kinet::padded(3));
  const kinet::Conv2d part(kinet::Scope(parameters) / "part", 2, 2, kinet::padded(3));

  const kinet::Tensor features = whole(kinet::full({1, 4, 4, 3}, 0.5F));
  const kinet::Tensor side = features.last_channels(2);
  // `part` keeps its input for backward, and assign overwrites that.
  assign(side, part(with_clone ? clone(side) : side));
  backward(mean(features));
}

}  // namespace

int main() {
  for (const bool with_clone : {false, true}) {
    try {
      train_once(with_clone);
      std::cout << "With a clone, backward runs.\n";
    } catch (const kinet::Error& error) {
      std::cout << error.what() << '\n';
    }
  }
}
