#pragma once

#include <kinet/core/cpu_stream.h>
#include <kinet/kernels/maths/views.h>

#include <vector>

namespace kinet::kernels {

/// Layers that read pictures or flow, or that make them, have little work and need all their digits.
inline Operands operands_for(const CpuStream& stream, int in, int out) {
  return in >= 16 && out >= 16 ? stream.operands() : Operands::float32;
}

/// The floats, or the pairs, that so many values take.
inline int depth_of(int count, Operands kind) { return kind == Operands::float32 ? count : ceil_div(count, 2); }

/// Images of one size, whose channels count as those of one.
struct Sources {
  std::vector<Pixels<const float>> parts;

  int channels() const {
    int count = 0;
    for (const Pixels<const float>& part : parts) count += part.channels;
    return count;
  }
  /// Whether a product can read them where they are.
  bool are_operands(Operands kind) const { return parts.size() == 1 && kind == Operands::float32; }
};

}  // namespace kinet::kernels
