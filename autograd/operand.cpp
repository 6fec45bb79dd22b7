#include <kinet/autograd/operand.h>
#include <kinet/kernels/maths/views.h>

namespace kinet {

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
