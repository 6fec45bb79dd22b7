#pragma once

#include <kinet/core/tensor.h>

#include <functional>
#include <utility>

// Users have cards that we have never seen, so their card chooses among the ways to run an op. At its first use with
// some shapes, each form runs on seeded noise. Those that are refused, or that differ from the plain form, are dropped,
// and the fastest of the rest is kept. docs/contributing/kernels.md has the details.
namespace kinet {

struct Forms {
  using Tensors = std::vector<Tensor>;

  /// The likeliest to be fastest comes first. The last is the plain form, which defines the result.
  std::vector<std::string> names;
  /// Runs a form, and returns all that it has written. It must write no tensor but these inputs and new ones.
  std::function<Tensors(size_t form, const Tensors& inputs)> run;
  /// The plain form is only there to check the others, and is not timed.
  bool plain_is_slow = false;
};

/// Runs the chosen form. `name` names the op, with all of its options that the inputs' shapes do not tell. The first
/// input must be defined. The tuner's stand-ins for the inputs have their layouts, and overlap as they do.
std::vector<Tensor> run_tuned(const std::string& name, const std::vector<Tensor>& inputs, const Forms& forms);

/// `run_tuned` for a fused kernel and the ops that it stands for. Both are functions of the inputs.
template <class Fused, class Composed, class... Inputs>
auto fused_or_composed(const std::string& name, const Fused& fused, const Composed& composed, const Inputs&... inputs) {
  using Result = decltype(fused(inputs...));
  const auto run = [&]<size_t... I>(size_t form, const Forms::Tensors& in, std::index_sequence<I...>) {
    return Forms::Tensors{form == 0 ? fused(in[I]...) : composed(in[I]...)};
  };
  const Forms::Tensors results =
      run_tuned(name, {inputs...}, {{"fused", "composed"}, [&](size_t form, const Forms::Tensors& in) {
                                      return run(form, in, std::index_sequence_for<Inputs...>());
                                    }});
  if constexpr (std::is_same_v<Result, Tensor>) {
    return results[0];
  } else {
    return Result(results);
  }
}

}  // namespace kinet
