#pragma once

#include <kinet/core/base/api.h>
#include <kinet/core/tensor.h>

// Comparing two [N, H, W, C] maps of features. The second counts as 0 outside itself.
namespace kinet {

/// Channel (2 r + 1) i + j is the product of a's pixel with b's pixel i - r below and j - r to the right of it.
/// It is float32, since nothing scales the sums down.
KINET_API Tensor correlate(const Traced& a, const Tensor& b, int radius);

enum class CorrelationMode : uint8_t {
  local,     ///< Multiplies on demand, so memory grows with the pixels.
  all_pairs  ///< Multiplies all pairs of pixels once. The results are the same.
};

/// RAFT's lookup, in which x is the slow index: channel (2 r + 1) i + j is the product of a's pixel with b, sampled
/// bilinearly at that pixel plus its flow plus (i - r, j - r), over the root of C. The flow gets a gradient too.
///
/// Each further one of the `levels` halves b by average pooling, halves the places too, and adds its channels behind
/// the others. That equals RAFT's pooling of the products. A level that is left with no pixel gives zeros.
class KINET_API Correlation {
 public:
  Correlation(const Tensor& a, const Tensor& b, int radius, CorrelationMode mode = CorrelationMode::local,
              int levels = 1);
  Tensor operator()(const Traced& flow) const;

 private:
  struct Level {
    Tensor b;
    Tensor pairs;
    /// Past the first level: a flow times `zoom` plus `drift` leads from a's pixel to its place in this level.
    Tensor zoom, drift;
  };

  Tensor a_;
  int radius_;
  std::vector<Level> levels_;
};

}  // namespace kinet
