#include <kinet/autograd/fusion.h>
#include <kinet/autograd/tape.h>
#include <kinet/core/tuning.h>

#include <algorithm>

namespace kinet {
namespace {

thread_local int unfused_depth = 0;

}  // namespace

bool fuses(const Tensor& x) { return x.defined() && unfused_depth == 0 && tuning_of(x.stream()).fuses; }

bool fuses_on_cpu(const Tensor& x) {
  return x.defined() && unfused_depth == 0 && !x.device().is_cuda() && x.dtype() == DType::float32;
}

Unfused::Unfused() { ++unfused_depth; }
Unfused::~Unfused() { --unfused_depth; }

bool any_needs_grad(const std::vector<Tensor>& tensors) {
  return std::any_of(tensors.begin(), tensors.end(), needs_grad);
}

}  // namespace kinet
