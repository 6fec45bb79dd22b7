#include <kinet/autograd/broadcast.h>
#include <kinet/autograd/copy.h>
#include <kinet/autograd/fusion.h>
#include <kinet/autograd/ops/arithmetic.h>
#include <kinet/autograd/ops/random.h>
#include <kinet/autograd/tuner.h>
#include <kinet/core/base/random.h>
#include <kinet/core/tuning.h>
#include <kinet/kernels/reduce.h>

#include <algorithm>
#include <cmath>

namespace kinet {
namespace {

std::string describe_work(const std::string& name, const Forms::Tensors& inputs) {
  std::string work = name + " of";
  for (const Tensor& input : inputs) {
    if (!input.defined()) {
      work += " -";
      continue;
    }
    const int64_t pitch = input.rank() > 1 ? input.layout().strides[-2] : 0;
    work += text(" ", input.shape(), input.dtype() != DType::float32 ? "h" : "",
                 pitch > 0 && pitch != input.size(-1) ? text("/", pitch) : "");
  }
  return text(work, " in ", inputs[0].stream().precision());
}

// From -1 to 1. It repeats, so that it needs no float32 copy of a large tensor, but with a period that fits no shape.
void fill_with_noise(const Tensor& flat) {
  const int64_t period = std::min<int64_t>(flat.numel(), 65521);
  const Tensor noise = 2.0F * rand({period}, flat.stream()) - 1.0F;
  const int64_t whole = flat.numel() / period * period;
  assign(flat.slice(0, 0, whole).reshape({-1, period}), noise);
  if (whole < flat.numel()) assign(flat.slice(0, whole, flat.numel()), noise.slice(0, 0, flat.numel() - whole));
}

// Real inputs may be flat, or overflow, and then tell nothing. The same inputs always get the same noise.
Forms::Tensors stand_ins(const Forms::Tensors& inputs) {
  const ScopedGenerator seeded(Random("tuner", 0));
  std::map<const Storage*, std::shared_ptr<Storage>> storages;
  Forms::Tensors made;
  for (const Tensor& input : inputs) {
    if (!input.defined() || input.numel() == 0) {
      made.push_back(input);
      continue;
    }
    std::shared_ptr<Storage>& storage = storages[input.storage().get()];
    if (!storage) {
      const Tensor whole = Tensor::empty(input.storage()->shape(), input.stream(), input.dtype());
      fill_with_noise(whole.reshape({-1}));
      storage = whole.storage();
    }
    made.emplace_back(storage, input.layout());
  }
  return made;
}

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

// The largest among the results, relative to the norm of the expected one.
double error_of(const Forms::Tensors& results, const Forms::Tensors& expected) {
  double largest = 0;
  for (size_t i = 0; i < results.size(); ++i) {
    const double norm = results[i].defined() ? norm_of(expected.at(i), {}) : 0;
    if (norm == 0 || !std::isfinite(norm)) continue;  // An overflow leaves nothing to compare with.
    const double error = norm_of(results[i], expected[i]) / norm;
    if (std::isnan(error)) return error;
    largest = std::max(largest, error);
  }
  return largest;
}

// A form that needs more memory than there is, or a library that is missing, is left out without blame. The real call
// reports wrong arguments and faults of the device.
std::optional<Trial> try_form(const Forms& forms, size_t form, const Forms::Tensors& inputs,
                              const Forms::Tensors& expected) try {
  const Stream& stream = inputs[0].stream();
  const Forms::Tensors noise = stand_ins(inputs);
  Trial trial{forms.names[form]};
  if (const Forms::Tensors results = forms.run(form, noise); !expected.empty()) {
    const double error = trial.error.emplace(error_of(results, expected));
    // Forms differ in how often they round. A wrong one is out by far more.
    if (!(error <= (stream.precision() == Precision::bf16 || inputs[0].dtype() == DType::bfloat16 ? 0.08 : 0.01))) {
      trial.fault = text("differs from its plain form by ", error);
      return trial;
    }
  }
  trial.seconds = device_seconds(stream, [&] { forms.run(form, noise); });
  return trial;
} catch (const RefusedLaunch& refusal) {
  return Trial{.form = forms.names[form], .fault = text("was refused (", refusal.what(), ")")};
} catch (const Error&) {
  return std::nullopt;
}

// Its choice is empty if no form could run.
TunedWork tune(const std::string& work, const Forms::Tensors& inputs, const Forms& forms) {
  const NoGrad unrecorded;
  Forms::Tensors expected;
  try {
    const Unfused plain;
    expected = forms.run(forms.names.size() - 1, stand_ins(inputs));
  } catch (const Error&) {
    expected.clear();  // The others are then only timed.
  }
  TunedWork tuned{work};
  double least = INFINITY;
  for (size_t form = 0; form + size_t{forms.plain_is_slow} < forms.names.size(); ++form) {
    const std::optional<Trial> trial = try_form(forms, form, inputs, expected);
    if (!trial) continue;
    tuned.trials.push_back(*trial);
    // Within the noise of a timing, the likelier form stays.
    if (!trial->fault.empty() || trial->seconds >= 0.98 * least) continue;
    least = trial->seconds;
    tuned.choice = trial->form;
  }
  if (tuned.choice.empty() && !tuned.trials.empty()) tuned.choice = forms.names.back();
  return tuned;
}

// The first whose name passes, or else the first of all.
template <class Test>
size_t first_form(const Forms& forms, const Test& test) {
  return (std::find_if(forms.names.begin(), forms.names.end(), test) - forms.names.begin()) % forms.names.size();
}

}  // namespace

std::vector<Tensor> run_tuned(const std::string& name, const std::vector<Tensor>& inputs, const Forms& forms) {
  Tuning& tuning = tuning_of(inputs.at(0).stream());
  if (!tuning.recalls) {
    return forms.run(first_form(forms, [&](const auto& each) { return each.find(tuning.preferred) != each.npos; }),
                     inputs);
  }
  const auto run = [&](const std::string& choice) {
    return forms.run(first_form(forms, [&](const auto& each) { return each == choice; }), inputs);
  };
  const std::string work = describe_work(name, inputs);
  const std::optional<std::string> known = tuning.choice(work);
  try {
    if (known) return run(*known);
  } catch (const Unavailable&) {
    // An earlier process had a library that this one lacks.
  }
  const TunedWork tuned = tuning.enabled ? tune(work, inputs, forms) : TunedWork();
  return run(tuned.choice.empty() ? "" : tuning.note(tuned, known));
}

}  // namespace kinet
