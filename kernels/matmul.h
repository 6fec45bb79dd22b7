#pragma once

#include <kinet/kernels/views.h>

namespace kinet::kernels {

/// A batch of matrices whose rows, or if `transposed` columns, are dense and `pitch` apart.
template <class T>
struct Matrices {
  T* data = nullptr;
  int rows = 0;
  int columns = 0;
  int64_t pitch = 0;
  int64_t batch_stride = 0;
  bool transposed = false;

  Matrices transpose() const { return {data, columns, rows, pitch, batch_stride, !transposed}; }
};

/// out = a b for each matrix of the batch, or out += it. `out` is not transposed.
struct Matmul {
  int batch;
  Matrices<const float> a;
  Matrices<const float> b;
  Matrices<float> out;
  bool accumulate = false;
};
void run(CpuStream& stream, const Matmul& args);
void run(CudaStream& stream, const Matmul& args);

}  // namespace kinet::kernels
