#include <kinet/autograd/broadcast.h>
#include <kinet/autograd/copy.h>
#include <kinet/autograd/fusion.h>
#include <kinet/core/fusion.h>
#include <kinet/core/graph.h>
#include <kinet/kernels/reduce.h>

#include <algorithm>
#include <cmath>

namespace kinet {
namespace {

using Form = std::function<std::vector<Tensor>()>;

thread_local int unfused_depth = 0;

// Of a - b, where b may be left out.
double norm_of(const Tensor& a, const Tensor& b) {
  const Op op("compare", {a, b});
  const Tensor squares = op.empty(a.shape());
  evaluate(op, {b.defined() ? kernels::Formula::subtract : kernels::Formula::copy, a, b}, squares);
  evaluate(op, {kernels::Formula::multiply, squares, squares}, squares);
  const Tensor total = zeros({1}, op.stream());
  op.run(kernels::Sum{.x = read(squares.reshape({a.numel()})), .out = write(total)});
  return std::sqrt(total.item());
}

void hold_trial(const Stream& stream, const std::string& work, const Form& fused, const Form& composed) {
  const NoGrad unrecorded;
  const Form twin = [&] {
    const Unfused plain;
    return composed();
  };
  Trial trial{work, "unfused"};
  std::vector<Tensor> ours = fused();
  try {
    for (Tensor& result : ours) result = clone(result);  // Both forms may write to one place.
    const std::vector<Tensor> expected = twin();
    for (size_t i = 0; i < ours.size(); ++i) {
      const double norm = norm_of(expected.at(i), {});
      const double error = norm_of(ours[i], expected[i]) / (norm + 1e-6);
      // An overflow in the unfused form leaves nothing to compare with.
      if (std::isfinite(norm) && !std::isnan(trial.error) && !(error <= trial.error)) trial.error = error;
    }
  } catch (const Error&) {
    // The unfused form may need more memory, or a library that is missing. A fault of the device is reported later.
    return fusion_of(stream).note(trial);
  }
  // The unfused form rounds more often. A wrong kernel is out by far more.
  trial.failed = !(trial.error <= (stream.precision() == Precision::fp16 ? 0.01 : 0.08));
  if (fusion_of(stream).times) {
    trial.seconds = seconds_as_graph(stream, fused);
    trial.other_seconds = seconds_as_graph(stream, twin);
  }
  fusion_of(stream).note(std::move(trial));
}

}  // namespace

bool fuses(const Tensor& x) { return x.defined() && unfused_depth == 0 && fusion_of(x.stream()).enabled; }

bool fuses_on_cpu(const Tensor& x) {
  return x.defined() && unfused_depth == 0 && !x.device().is_cuda() && x.dtype() == DType::float32;
}

Unfused::Unfused() { ++unfused_depth; }
Unfused::~Unfused() { --unfused_depth; }

bool any_needs_grad(const std::vector<Tensor>& tensors) {
  return std::any_of(tensors.begin(), tensors.end(), needs_grad);
}

std::vector<Tensor> fused_unless_wrong(const char* name, const std::vector<Tensor>& inputs, const Form& fused,
                                       const Form& composed) {
  const Stream& stream = inputs.at(0).stream();
  const Fusion& fusion = fusion_of(stream);
  if (!fusion.tries) return fused();
  std::string work = text(name, " of");
  for (const Tensor& input : inputs) work += input.defined() ? text(" ", input.shape()) : "";
  if (!fusion.verdict(work)) hold_trial(stream, work, fused, composed);
  return fusion.verdict(work).value_or(true) ? fused() : composed();
}

Tensor fused_unless_wrong(const char* name, const std::vector<Tensor>& inputs, const std::function<Tensor()>& fused,
                          const std::function<Tensor()>& composed) {
  return fused_unless_wrong(
      name, inputs, [&] { return std::vector{fused()}; }, [&] { return std::vector{composed()}; })[0];
}

}  // namespace kinet
