#include <kinet/autograd/op.h>
#include <kinet/autograd/ops.h>
#include <kinet/train/optim/muon.h>

#include <algorithm>

namespace kinet {
namespace {

// What a step of Jordan's quintic multiplies a matrix by, from its Gram matrix.
Tensor quintic_factor(const Tensor& gram) {
  Tensor factor = matmul(gram, gram);
  const Op op("optimizer step", {gram});
  op.run(kernels::QuinticFactor{read(gram), write(factor), gram.size(0), static_cast<int>(gram.size(1))});
  return factor;
}

// The product of the factors of several steps. They are all polynomials of one matrix, and so commute.
Tensor quintic_factors(Tensor gram, int steps) {
  Tensor factor = quintic_factor(gram);
  Tensor product = factor;
  for (int step = 1; step < steps; ++step) {
    gram = matmul(factor, matmul(gram, factor));
    factor = quintic_factor(gram);
    product = matmul(factor, product);
  }
  return product;
}

// Five Newton-Schulz steps bring each singular value of these wide matrices near 1, from 0.68 to 1.21. Those under
// about a five-hundredth of a matrix's norm stay smaller, and zero stays zero.
Tensor orthogonalise(const Tensor& matrices) {
  Tensor x = matrices * inverse_root(sum(matrices * matrices, {1, 2}), 1e-30F);
  // Steps on the smaller Gram matrix alone are cheaper, but each makes its rounding errors twelve times as large. So
  // they need float32's digits, and a fresh Gram matrix on the way.
  const bool on_gram = x.size(2) >= 2 * x.size(1) && !x.device().is_cuda();
  for (const int steps : on_gram ? std::vector{2, 3} : std::vector(5, 1))
    x = matmul(quintic_factors(matmul(x, x.permute({0, 2, 1})), steps), x);
  return x;
}

// The short side first.
std::pair<int64_t, int64_t> sides_of(const Tensor& weight) {
  return std::minmax({weight.size(0), weight.numel() / weight.size(0)});
}

// Of one Newton-Schulz step.
int64_t multiply_adds(size_t matrices, int64_t rows, int64_t columns) {
  return static_cast<int64_t>(matrices) * rows * rows * (2 * columns + rows);
}

}  // namespace

// From the largest down, a matrix joins the last batch if the padding costs less than the launches of a new one. The
// CPU has no launches, and does best with one matrix at a time in its cache.
std::vector<MuonMatrices::Batch> MuonMatrices::form_batches(const FlatParameters& flat) {
  constexpr int64_t multiply_adds_per_batch = 300'000'000;  // Four launches, at some 30 TFLOP/s.
  const auto sides = [&](size_t i) { return sides_of(flat.list()[i].value); };
  std::vector<size_t> order;
  for (size_t i = 0; i < flat.list().size(); ++i) {
    if (takes(flat.list()[i].value)) order.push_back(i);
  }
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) { return sides(a) > sides(b); });
  std::vector<Batch> batches;
  int64_t padding = 0;  // The multiply-adds that the last batch wastes.
  for (const size_t i : order) {
    const auto [rows, columns] = sides(i);
    if (!batches.empty() && flat.weights().device().is_cuda()) {
      Batch& last = batches.back();
      const size_t count = last.parameters.size();
      padding += multiply_adds(count + 1, last.rows, std::max(last.columns, columns)) -
                 multiply_adds(count, last.rows, last.columns) - multiply_adds(1, rows, columns);
      if (padding < multiply_adds_per_batch) {
        last.columns = std::max(last.columns, columns);
        last.parameters.push_back(i);
        continue;
      }
    }
    batches.push_back({rows, columns, {i}});
    padding = 0;
  }
  return batches;
}

MuonMatrices::MuonMatrices(const FlatParameters& flat) : batches_(form_batches(flat)) {
  if (batches_.empty()) return;
  std::vector<kernels::MatrixRow> rows;
  std::vector<int64_t> starts{0};
  for (Batch& batch : batches_) {
    // Tensor cores want rows that start at multiples of 16 bytes.
    batch.rows = round_up<int64_t>(batch.rows, 4);
    batch.columns = round_up<int64_t>(batch.columns, 4);
    int64_t start = starts.back();
    for (const size_t i : batch.parameters) {
      const Tensor& weight = flat.list()[i].value;
      const int64_t columns = weight.numel() / weight.size(0);
      const bool tall = weight.size(0) > columns;
      for (int64_t row = 0; row < weight.size(0); ++row) {
        rows.push_back({.first = flat.offset(i) + row * columns,
                        .packed = start + (tall ? row : row * batch.columns),
                        .step = static_cast<int32_t>(tall ? batch.columns : 1),
                        .columns = static_cast<int32_t>(columns),
                        .parameter = static_cast<int32_t>(i),
                        .length = 0.2F * std::sqrt(static_cast<float>(sides_of(weight).second))});
      }
      start += batch.rows * batch.columns;
    }
    starts.push_back(start);
  }
  const Stream& stream = flat.weights().stream();
  rows_ = Tensor::from_bytes(rows.data(), {std::ssize(rows), sizeof(rows[0])}, DType::uint8, stream);
  packed_ = zeros({starts.back()}, stream);
  for (size_t k = 0; k < batches_.size(); ++k) {
    Batch& batch = batches_[k];
    batch.values =
        packed_.slice(0, starts[k], starts[k + 1]).reshape({std::ssize(batch.parameters), batch.rows, batch.columns});
  }
}

void MuonMatrices::step(const kernels::Update& update) const {
  if (batches_.empty()) return;
  const auto run = [&](kernels::MuonPass::Kind kind) {
    const Op op("optimizer step", {packed_});
    op.run(kernels::MuonPass{kind, update, static_cast<const kernels::MatrixRow*>(rows_.read_bytes()), rows_.size(0),
                             write(packed_)});
  };
  run(kernels::MuonPass::gather_momenta);
  for (const Batch& batch : batches_) {
    // The CPU can pass over a frozen weight. A GPU would have to be waited for.
    if (packed_.device().is_cuda() || update.reached[batch.parameters[0]] != 0)
      assign(batch.values, orthogonalise(batch.values));
  }
  run(kernels::MuonPass::move_weights);
}

}  // namespace kinet
