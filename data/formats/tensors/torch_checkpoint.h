#pragma once

#include <kinet/data/formats/tensors/tensor_file.h>

namespace kinet::torch {

/// Finds the weights, or the optimiser's state, among whatever else a training script saved.
TensorFile decode_checkpoint(std::string_view bytes, Contents contents);

enum class Wrapping : uint8_t {
  none,       ///< The file is the `state_dict`.
  checkpoint  ///< That lies under "state_dict" and under "model", beside "epoch" and the metadata.
};

/// Writes what `torch.save` would, whole or not at all. `torch.load` takes it with `weights_only=True`.
void write_checkpoint(const Path& path, const TensorFile& file, Wrapping wrapping);

}  // namespace kinet::torch
