#include <kinet/autograd/copy.h>
#include <kinet/autograd/ops/arithmetic.h>
#include <kinet/autograd/ops/random.h>
#include <kinet/autograd/tape_state.h>
#include <kinet/kernels/indexing.h>

namespace kinet {
namespace {

using kernels::Generate;

Tensor generate(const char* name, const Shape& shape, const Stream& stream, Generate::Kind kind, double first = 0,
                double step = 0) {
  const Op op(name, stream);
  const bool random = kind != Generate::arange;
  op.require(!random || !Tape::current().capturing, "a graph would repeat the same random numbers in every call");
  const uint64_t key = random ? default_generator().next() : 0;
  Tensor out = op.empty(shape);
  op.run(Generate{kind,
                  {static_cast<uint32_t>(key), static_cast<uint32_t>(key >> 32)},
                  first,
                  step,
                  out.numel(),
                  write(out),
                  random ? ScopedGenerator::numbers_before(shape) : 0});
  return out;
}

}  // namespace

Tensor arange(double start, double end, double step, const Stream& stream) {
  const double count = std::ceil((end - start) / step);
  if (!(count >= 0 && count < 0x1p56)) fail("arange: steps of ", step, " do not lead from ", start, " to ", end);
  return generate("arange", {static_cast<int64_t>(count)}, stream, Generate::arange, start, step);
}

Tensor rand(const Shape& shape, const Stream& stream) { return generate("rand", shape, stream, Generate::uniform); }
Tensor randn(const Shape& shape, const Stream& stream) { return generate("randn", shape, stream, Generate::normal); }

Tensor dropout(const Traced& x, double p, bool training) {
  if (!(p >= 0 && p <= 1)) fail("dropout: the probability must be from 0 to 1, not ", p);
  if (!training || p == 0) return x;
  const CalledFrom line(x.where);
  const Tensor out = x * generate("dropout", x.shape(), x.stream(), Generate::chance, 1 - p, p < 1 ? 1 / (1 - p) : 0);
  return out.dtype() == x.dtype() ? out : cast(out, x.dtype());
}

}  // namespace kinet
