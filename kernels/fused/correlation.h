#pragma once

#include <kinet/kernels/correlation.h>
#include <kinet/kernels/fused/declare.h>

namespace kinet::kernels {

/// `WindowProducts` on tensor cores, and then `BlendWindow` if the window has a flow. Both maps have 16 bits and are
/// `is_vec8_aligned`.
struct CorrelationLookup {
  static constexpr int most_radius = 4;

  SearchWindow window;
  Activations<const float> a;
  Activations<const float> b;
  float scale;
  Activations<float> out;
};
KINET_DECLARE_FUSED(CorrelationLookup)

}  // namespace kinet::kernels
