#include <kinet/autograd/fusion.h>
#include <kinet/autograd/operand.h>
#include <kinet/autograd/ops.h>
#include <kinet/autograd/tuner.h>
#include <kinet/layers/slk.h>
#include <kinet/layers/slk_fused.h>

namespace kinet {

Tensor SlkNorm::operator()(const Tensor& x) const {
  return groups > 0 ? group_norm(x, groups, epsilon).out : layer_norm(x, epsilon);
}

SlkBlock::SlkBlock(const Scope& scope, int width)
    : attention_scale(scope.parameter("layer_scale_1", {width}, {.center = 0.01})),
      mlp_scale(scope.parameter("layer_scale_2", {width}, {.center = 0.01})),
      project_in(scope / "attn.proj_1", width, width, padded(1)),
      vertical(scope / "attn.spatial_gating_unit.conv1_branches.0", width, {1, 23}),
      horizontal(scope / "attn.spatial_gating_unit.conv2_branches.0", width, {23, 1}),
      mix(scope / "attn.spatial_gating_unit.conv_out", width, width, padded(1)),
      project_out(scope / "attn.proj_2", width, width, padded(1)),
      widen(scope / "mlp.fc1", width, 4 * width, padded(1)),
      local(scope / "mlp.dwconv.dwconv", 4 * width, {3, 3}),
      narrow(scope / "mlp.fc2", 4 * width, width, padded(1)) {}

// The paper's "gating unit" only adds.
Tensor SlkBlock::attention(const Tensor& x) const {
  const int64_t width = x.size(3);
  const Tensor entering = project_in.partial(x, width, {.activation = Activation::gelu()});
  Tensor y = vertical(entering, entering);
  y = horizontal(y, y);
  y = mix.partial(y, width, {.residual = entering});
  return project_out.partial(y, width, {.residual = x});
}

Tensor SlkBlock::mlp(const Tensor& x) const {
  Tensor y = widen.partial(x, 4 * x.size(3));
  y = local.then_gelu(y);
  return narrow.partial(y, x.size(3));
}

Tensor SlkBlock::operator()(Tensor x, SlkNorm norm) const {
  x = multiply_add(attention(norm(x)), attention_scale.channels(0, x.size(3)), x);
  return multiply_add(mlp(norm(x)), mlp_scale.channels(0, x.size(3)), x);
}

SlkStage::SlkStage(const Scope& scope, int in, int width, const ConvOptions& options)
    : projection(scope / "down.proj", in, width, options),
      blocks{SlkBlock(scope / "blocks.0", width), SlkBlock(scope / "blocks.1", width)} {}

Tensor SlkStage::operator()(const Cat& x, int64_t width, SlkNorm norm) const {
  const auto plain = [&](const Cat& input) {
    Tensor y = norm(projection.partial(input, width));
    for (const SlkBlock& block : blocks) y = block(std::move(y), norm);
    return norm(y);
  };
  if (!supports_fused_stage(*this, x, width, norm)) return plain(x);
  const auto run = [&](size_t form, const std::vector<Tensor>& in) {
    return form == 0 ? run_fused_stages({{*this}}, Cat::of(in), width, norm) : std::vector{plain(Cat::of(in))};
  };
  return run_tuned(text("SLK stage to ", width, " channels in ", norm.groups, " groups"), x.parts,
                   {{"fused", "composed"}, run})[0];
}

SlkGru::SlkGru(const Scope& scope, int in, int width)
    : update_(scope / "convz", in, width, padded(1)),
      reset_(scope / "convr", in, width, padded(1)),
      candidate_(scope / "convq", in, width, padded(1)) {}

Tensor SlkGru::operator()(const Tensor& h, const Cat& x) const {
  for (const SlkStage* gate : {&update_, &reset_, &candidate_}) {
    if (!supports_fused_stage(*gate, h, h.size(3), {}) || is_trained(*gate, h) || any_needs_grad(x.parts))
      return composed(h, x);
  }
  std::vector<Tensor> inputs{h};
  inputs.insert(inputs.end(), x.parts.begin(), x.parts.end());
  const auto run = [&](size_t form, const std::vector<Tensor>& in) {
    const Cat rest = Cat::of({in.begin() + 1, in.end()});
    return std::vector{form == 0 ? fused(in[0], rest) : composed(in[0], rest)};
  };
  return run_tuned("SLK GRU", inputs, {{"fused", "composed"}, run})[0];
}

Tensor SlkGru::composed(const Tensor& h, const Cat& x) const {
  const int64_t width = h.size(3);
  const Cat both = cat({h, x});
  const Tensor z = sigmoid(update_(both, width, {}));
  const Tensor r = sigmoid(reset_(both, width, {}));
  const Tensor q = tanh(candidate_(cat({r * h, x}), width, {}));
  return lerp(h, q, z);
}

Tensor SlkGru::fused(const Tensor& state, const Cat& x) const {
  const Tensor h = operand(state, state.dtype());
  const int64_t width = h.size(3);
  const std::vector<Tensor> z_and_rh = run_fused_stages(
      {{update_, ActivationKind::sigmoid}, {reset_, ActivationKind::sigmoid, h}}, cat({h, x}), width, {});
  return run_fused_stages({{candidate_, ActivationKind::tanh, z_and_rh[0], h}}, cat({z_and_rh[1], x}), width, {})[0];
}

}  // namespace kinet
