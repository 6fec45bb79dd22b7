#include <kinet/autograd/copy.h>
#include <kinet/autograd/operand.h>
#include <kinet/autograd/precision.h>
#include <kinet/kernels/maths/views.h>

namespace kinet {

DType activation_type(const Stream& stream) {
  const Precision precision = stream.device().is_cuda() ? stream.precision() : Precision::fp32;
  return precision == Precision::fp16   ? DType::float16
         : precision == Precision::bf16 ? DType::bfloat16
                                        : DType::float32;
}

Tensor to_activations(const Tensor& x) {
  const DType type = activation_type(x.stream());
  return x.dtype() == type ? x : copy_into("cast", x, empty_padded(x.shape(), x.stream(), type));
}

Tensor to_float32(const Tensor& x) { return x.defined() && is_half(x.dtype()) ? cast(x, DType::float32) : x; }

Tensor empty_padded(const Shape& shape, const Stream& stream, DType dtype) {
  if (!is_half(dtype) || !stream.device().is_cuda() || shape.rank() < 2) return Tensor::empty(shape, stream, dtype);
  return Tensor::empty(shape.with_channels(round_up<int64_t>(shape[-1], kernels::vec8_size)), stream, dtype)
      .channels(0, shape[-1]);
}

DType operand_type(const Tensor& x) {
  return is_half(x.dtype()) && x.device().is_cuda() ? x.dtype() : activation_type(x.stream());
}

Tensor operand(const Tensor& x, DType type) {
  if (!is_half(type)) return x.defined() && x.device().is_cuda() ? pitched_float32(x) : pitched(x);
  if (!is_computable(x.dtype()) || x.rank() != 4) return pitched(x);
  const bool fits = x.dtype() == type && x.layout().pitch() &&
                    (*x.layout().pitch() % kernels::vec8_size == 0 || x.numel() == x.size(3)) &&
                    kernels::is_aligned(x.read_bytes());
  return fits ? x : copy_into("cast", x, empty_padded(x.shape(), x.stream(), type));
}

}  // namespace kinet
