#pragma once

#include <kinet/kernels/optimizer.h>
#include <kinet/train/optim/flat_parameters.h>

namespace kinet {

/// Muon's step for the weights that it takes as matrices. Their momenta are copied into a few batches, so that a GPU
/// orthogonalises many with each launch.
class MuonMatrices {
 public:
  static bool takes(const Tensor& weight) { return weight.rank() > 1 && weight.numel() > 0; }

  explicit MuonMatrices(const FlatParameters& flat);

  void step(const kernels::Update& update) const;

 private:
  /// Each matrix lies with its short side down, padded with zeros, which the Newton-Schulz steps leave as they are.
  struct Batch {
    int64_t rows, columns;
    std::vector<size_t> parameters;
    Tensor values = {};  ///< [parameters, rows, columns], a part of `packed_`.
  };

  static std::vector<Batch> form_batches(const FlatParameters& flat);

  std::vector<Batch> batches_;
  Tensor packed_;
  Tensor rows_;  // A `kernels::MatrixRow` for each row of each weight.
};

}  // namespace kinet
