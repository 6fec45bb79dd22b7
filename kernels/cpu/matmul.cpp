#include <kinet/core/cpu_stream.h>
#include <kinet/kernels/matmul.h>

#include <Eigen/Core>

namespace kinet::kernels {
namespace {

template <int Order>
using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Order>;

// Calls `body` with matrix `index` of the batch, as an Eigen expression of the right order.
template <class Body>
void with_matrix(const Matrices<const float>& m, int64_t index, const Body& body) {
  const float* data = m.data + index * m.batch_stride;
  if (m.transposed) {
    body(Matrix<Eigen::ColMajor>::Map(data, m.rows, m.columns, Eigen::OuterStride<>(m.pitch)));
  } else {
    body(Matrix<Eigen::RowMajor>::Map(data, m.rows, m.columns, Eigen::OuterStride<>(m.pitch)));
  }
}

}  // namespace

void run(CpuStream& stream, const Matmul& args) {
  const int band = 128;  // Rows of the output per task.
  const int bands = ceil_div(args.out.rows, band);
  stream.threads().run(int64_t{args.batch} * bands, [&](int64_t task, int) {
    const int64_t index = task / bands;
    const int64_t first = task % bands * band;
    const int64_t rows = lesser<int64_t>(band, args.out.rows - first);
    float* data = args.out.data + index * args.out.batch_stride + first * args.out.pitch;
    auto out = Matrix<Eigen::RowMajor>::Map(data, rows, args.out.columns, Eigen::OuterStride<>(args.out.pitch));
    if (!args.accumulate) out.setZero();
    with_matrix(args.a, index, [&](const auto& a) {
      with_matrix(args.b, index, [&](const auto& b) { out.noalias() += a.middleRows(first, rows) * b; });
    });
  });
}

}  // namespace kinet::kernels
