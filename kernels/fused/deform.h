#pragma once

#include <kinet/kernels/deform.h>
#include <kinet/kernels/fused/declare.h>

namespace kinet::kernels {

/// `DeformConv` without columns: the samples go straight into the tensor cores' tile. The image has 16 bits and is
/// `is_vec8_aligned`, and each group has whole vec8s.
struct DeformInTiles {
  Deformation deformation;
  bool mask_is_logits;
  Activations<const float> weight_16bit;
  Epilogue epilogue;
  Activations<float> out;
};
KINET_DECLARE_FUSED(DeformInTiles)

}  // namespace kinet::kernels
