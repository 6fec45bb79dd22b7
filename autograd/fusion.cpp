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

double root_mean_square(const Tensor& x) {
  return norm_of(x, {}) / std::sqrt(static_cast<double>(std::max<int64_t>(x.numel(), 1)));
}

// The largest among the results, relative to the norm of the expected one.
double error_of(const std::vector<Tensor>& results, const std::vector<Tensor>& expected, const Tensor& input) {
  // Where the input cancels, as a flat frame less its mean does, the result is rounding noise and no yardstick. This
  // floor excuses only errors under the input's own rounding to 16 bits.
  const double least_value = 0.01 * root_mean_square(input);
  double largest = 0;
  for (size_t i = 0; i < results.size(); ++i) {
    const double norm = std::max(norm_of(expected.at(i), {}), least_value * std::sqrt(results[i].numel()));
    if (!std::isfinite(norm)) continue;  // An overflow leaves nothing to compare with.
    const double error = norm_of(results[i], expected[i]) / (norm + 1e-6);
    if (std::isnan(error)) return error;
    largest = std::max(largest, error);
  }
  return largest;
}

Trial hold_trial(const std::string& work, const Tensor& input, const Form& fused, const Form& composed) {
  const NoGrad unrecorded;
  const Stream& stream = input.stream();
  const Form plain_form = [&] {
    const Unfused plain;
    return composed();
  };
  Trial trial{work, "unfused"};
  std::vector<Tensor> results;
  try {
    results = fused();
  } catch (const RefusedLaunch& refusal) {
    trial.refusal = refusal.what();
    return trial;
  }
  try {
    for (Tensor& result : results) result = clone(result);  // Both forms may write to one place.
    trial.error = error_of(results, plain_form(), input);
  } catch (const Error&) {
    // The unfused form may need more memory, or a library that is missing. A fault of the device is reported later.
    trial.other = "nothing";
    return trial;
  }
  if (fusion_of(stream).times) {
    trial.seconds = seconds_as_graph(stream, fused);
    trial.other_seconds = seconds_as_graph(stream, plain_form);
  }
  return trial;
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

std::vector<Tensor> validate_fused(const char* name, const std::vector<Tensor>& inputs, const Form& fused,
                                   const Form& composed) {
  const Stream& stream = inputs.at(0).stream();
  Fusion& fusion = fusion_of(stream);
  if (!fusion.tries) return fused();
  std::string work = text(name, " of");
  for (const Tensor& input : inputs) work += input.defined() ? text(" ", input.shape()) : "";
  if (!fusion.verdict(work)) fusion.note(hold_trial(work, inputs[0], fused, composed), stream.precision());
  return fusion.verdict(work).value_or(true) ? fused() : composed();
}

Tensor validate_fused(const char* name, const std::vector<Tensor>& inputs, const std::function<Tensor()>& fused,
                      const std::function<Tensor()>& composed) {
  return validate_fused(
      name, inputs, [&] { return std::vector{fused()}; }, [&] { return std::vector{composed()}; })[0];
}

}  // namespace kinet
