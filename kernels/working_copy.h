#pragma once

#include <kinet/kernels/conv_tiles.h>

namespace kinet::kernels {

/// A weight as kernels read it: [rows, taps, columns] of `type`, with rows and columns perhaps in each other's place.
/// Or, on a GPU, a part of it as `PackedFilters`.
struct WorkingCopy {
  /// The elements that a block of threads takes.
  static constexpr int piece = 2048;

  const float* source;      ///< Dense.
  int rows, taps, columns;  ///< Of the copy.
  bool swapped;
  float* data;
  DType type;
  int pitch;                ///< Between the columns' starts. The gaps are not written.
  int64_t first_piece = 0;  ///< In a list of copies.
  /// If it has taps, the three sizes are those of the part at `source`, and `pitch` is the source's.
  PackedFilters packed = {};

  KINET_HOST_DEVICE int64_t count() const {
    return packed.taps > 0 ? packed.vec8s() * vec8_size : int64_t{rows} * taps * columns;
  }
  int64_t pieces() const { return ceil_div<int64_t>(count(), piece); }
  int64_t bytes() const { return int64_t{rows} * taps * columns * (4 + size_of(type)); }
  KINET_HOST_DEVICE float value(int64_t row, int64_t tap, int64_t column) const {
    return swapped ? source[(column * taps + tap) * rows + row] : source[(row * taps + tap) * columns + column];
  }
};

/// Makes any number of working copies from their sources, in one launch.
struct RefreshCopies {
  const WorkingCopy* list;  ///< In the device's memory. Null for `single`.
  int count;
  WorkingCopy single;
  int64_t pieces;  ///< These two are of all together.
  int64_t bytes;
};
KINET_DECLARE_RUN(RefreshCopies);

}  // namespace kinet::kernels
