#include <kinet/autograd/execution/replay.h>
#include <kinet/autograd/op.h>
#include <kinet/autograd/ops.h>
#include <kinet/autograd/ops/image/weight.h>
#include <kinet/autograd/tape_state.h>
#include <kinet/kernels/optimizer.h>
#include <kinet/train/optim/muon.h>
#include <kinet/train/optim/optimizer.h>

#include <algorithm>
#include <deque>
#include <utility>

namespace kinet {
namespace {

using kernels::UpdatePlan;

constexpr const char* updates_key = "updates";
constexpr const char* count_suffix = ".step";
constexpr const char* scale_key = "loss_scale";  // The scale, and the steps since it changed.
constexpr int64_t scale_index = offsetof(UpdatePlan, loss_scale) / sizeof(double);
static_assert(offsetof(UpdatePlan, sound_steps) == offsetof(UpdatePlan, loss_scale) + sizeof(double));
// High enough for a mean over millions of pixels, and low enough that few runs lose their first steps.
constexpr double first_loss_scale = 0x1p13;

Tensor owners_of_blocks(const FlatParameters& flat) {
  std::vector<int32_t> owners;
  for (size_t i = 0; i < flat.list().size(); ++i) {
    owners.resize(flat.offset(i + 1) / kernels::parameter_alignment, static_cast<int32_t>(i));
  }
  return Tensor::from_bytes(owners.data(), {std::ssize(owners)}, DType::int32, flat.weights().stream());
}

Tensor members_of_groups(const Parameters& parameters, const OptimizerOptions& options) {
  const bool muon = options.kind == OptimizerKind::muon;
  if (muon && !options.groups.empty()) fail<UsageError>("Muon takes no parameter groups. Use AdamW.");
  const size_t groups = muon ? 1 : options.groups.size();
  if (groups == 0) return {};
  const size_t count = parameters.list().size();
  std::vector<size_t> group_of(count, groups);
  for (size_t group = 0; group < options.groups.size(); ++group) {
    for (const size_t i : parameters.within(options.groups[group].scope)) group_of[i] = group;
  }
  std::vector<float> members((groups + 1) * count);
  for (size_t i = 0; i < count; ++i)
    members[(muon && MuonMatrices::takes(parameters.list()[i].value) ? 0 : group_of[i]) * count + i] = 1;
  return Tensor::from(members, {static_cast<int64_t>(groups) + 1, std::ssize(group_of)}, parameters.stream());
}

const Tensor& entry(const NamedTensors& state, const std::string& name) {
  if (!state.contains(name)) fail("the optimiser's state has no ", name, ", so it is of another model or optimiser");
  return state.at(name);
}

// A state from kinet 0.1 has only the model's count. That is the count of each parameter that has ever been updated.
double stored_count(const NamedTensors& state, const std::string& parameter) {
  const bool has_own = state.contains(parameter + count_suffix);
  const std::vector<float> moments = has_own ? std::vector<float>{1} : entry(state, parameter + ".exp_avg").to_vector();
  if (std::all_of(moments.begin(), moments.end(), [](float value) { return value == 0; })) return 0;
  const Tensor& stored = entry(state, has_own ? parameter + count_suffix : updates_key);
  double count = 0;
  stored.reshape({}).copy_to_host(&count, DType::float64);
  return count;
}

}  // namespace

OptimizerKind parse_optimizer(std::string_view name) {
  if (name == "adamw") return OptimizerKind::adamw;
  if (name == "adam") return OptimizerKind::adam;
  if (name == "sgd") return OptimizerKind::sgd;
  if (name == "muon") return OptimizerKind::muon;
  fail<UsageError>("there is no optimiser '", name, "'. Use adamw, adam, sgd or muon.");
}

struct Optimizer::Steps {
  Replay replay;
  WorkingCopyRefresher working_copies = {};
  bool loss_was_scaled = false;
  bool last_is_unseen = false;
  std::deque<std::pair<Tensor, Event>> unseen_results = {};  ///< On their way to the host.
};

Optimizer::Optimizer(const Parameters& parameters, const OptimizerOptions& options)
    : options_(options),
      flat_(parameters),
      owners_(owners_of_blocks(flat_)),
      first_moments_(zeros(flat_.weights().shape(), parameters.stream())),
      counts_(zeros({std::ssize(flat_.list()), sizeof(kernels::UpdateCount) / sizeof(float)}, parameters.stream())),
      learning_rate_(zeros({}, parameters.stream())),
      members_(members_of_groups(parameters, options)),
      steps_(new Steps{Replay(parameters.stream(), options.graphs)}) {
  if (options.kind != OptimizerKind::sgd) second_moments_ = zeros(flat_.weights().shape(), parameters.stream());
  if (options.kind == OptimizerKind::muon) matrices_ = std::make_shared<MuonMatrices>(flat_);
  const UpdatePlan start{.loss_scale = options.scale_loss ? first_loss_scale : 1};
  plan_ = Tensor::from_bytes(&start, {sizeof(start) / sizeof(double)}, DType::float64, parameters.stream());
}

Tensor Optimizer::loss_gradient(const Tensor& loss, float weight) const {
  if (!options_.scale_loss) return full(loss.shape(), weight, loss.stream());
  steps_->loss_was_scaled = true;
  return (weight * cast(plan_.select(0, scale_index), DType::float32)).reshape(loss.shape());
}

const Tensor& Optimizer::result() const {
  steps_->last_is_unseen = false;
  return plan_;
}

void Optimizer::report_skipped_steps() const {
  auto& unseen = steps_->unseen_results;
  if (std::exchange(steps_->last_is_unseen, false)) {
    const Tensor host = Tensor::empty(plan_.shape(), Stream::staging(plan_.device()), plan_.dtype());
    plan_.stream().copy(host.write_bytes_once(), plan_.read_bytes(), sizeof(UpdatePlan));
    unseen.emplace_back(host, plan_.stream().record());
  }
  while (!unseen.empty() && unseen.front().second.reached()) {
    const UpdateResult outcome = read_result(unseen.front().first);
    unseen.pop_front();
    if (!outcome.skipped || outcome.overflowed) continue;
    fail<NonFinite>(
        "optimizer step: an earlier step's gradient held NaN or infinity, so it changed nothing. Find the op "
        "with DetectAnomalies, or set skip_nonfinite to pass over such steps.");
  }
}

void Optimizer::step(double learning_rate) const {
  if (options_.scale_loss && !steps_->loss_was_scaled)
    fail(
        "optimizer step: scale_loss is set, but no loss was scaled. Call backward(loss, "
        "optimizer.loss_gradient(loss)).");
  if (!options_.skip_nonfinite && !Tape::current().capturing) report_skipped_steps();
  steps_->last_is_unseen = true;
  fill(learning_rate_, static_cast<float>(learning_rate));
  {
    const Op op("optimizer step", {flat_.weights()});
    flat_.note_change();
  }
  std::vector<Tensor> weights;
  for (const Parameter& parameter : flat_.list()) weights.push_back(parameter.value);
  if (steps_->working_copies.prepare(weights)) steps_->replay.clear();
  const auto kind = static_cast<int64_t>(std::hash<std::vector<bool>>()(flat_.reached_on_tape()));
  steps_->replay.run(kind, {}, [&](const Replay::Tensors&) {
    flat_.note_reached();
    update();
    steps_->working_copies.launch();
    return Replay::Tensors();
  });
}

void Optimizer::update() const {
  const Tensor reached = members_.defined() ? members_ * flat_.reached() : flat_.reached().unsqueeze(0);
  const Op op("optimizer step", {flat_.weights()});
  const kernels::UpdateRule rule{.adaptive = options_.kind != OptimizerKind::sgd,
                                 .decoupled = options_.kind == OptimizerKind::adamw || matrices_ != nullptr,
                                 .beta1 = options_.momentum,
                                 .beta2 = options_.beta2,
                                 .epsilon = static_cast<float>(options_.epsilon),
                                 .weight_decay = static_cast<float>(options_.weight_decay),
                                 .max_norm = static_cast<float>(options_.max_norm)};
  auto* plan = static_cast<UpdatePlan*>(plan_.write_bytes());
  const float* gradients = read(flat_.gradients());
  const int64_t count = flat_.weights().numel();
  op.run(kernels::PlanUpdate{.gradients = gradients,
                             .count = count,
                             .loss = read(flat_.losses()),
                             .rule = rule,
                             .plan = plan,
                             .scales_loss = options_.scale_loss});
  auto* counts = static_cast<kernels::UpdateCount*>(counts_.write_bytes());
  if (rule.adaptive) op.run(kernels::CountUpdates{read(flat_.reached()), plan, rule, counts_.size(0), counts});
  kernels::Update update{.gradients = gradients,
                         .count = count,
                         .owners = static_cast<const int32_t*>(owners_.read_bytes()),
                         .reached = read(reached.select(0, reached.size(0) - 1)),
                         .learning_rate = read(learning_rate_),
                         .plan = plan,
                         .rule = rule,
                         .weights = write(flat_.weights()),
                         .first_moments = write(first_moments_),
                         .second_moments = write(second_moments_),
                         .counts = counts};
  op.run(update);
  for (int64_t i = 0; i < std::ssize(options_.groups); ++i) {
    const ParameterGroup& group = options_.groups[i];
    update.reached = read(reached.select(0, i));
    update.rate_factor = static_cast<float>(group.rate_factor);
    update.rule.weight_decay = static_cast<float>(group.weight_decay.value_or(options_.weight_decay));
    op.run(update);
  }
  if (!matrices_) return;
  update.reached = read(reached.select(0, 0));
  matrices_->step(update);
}

UpdateResult Optimizer::read_result(const Tensor& host_copy) {
  UpdatePlan plan{};
  if (host_copy.numel() * sizeof(double) != sizeof(plan))
    fail("a ", host_copy.shape(), " tensor is not an optimiser's result");
  host_copy.copy_to_host(&plan, DType::float64);
  return {plan.gradient_norm, plan.skip != 0, plan.loss_scale, plan.overflow != 0};
}

template <class Visit>
void Optimizer::for_moments(const Visit& visit) const {
  for (size_t i = 0; i < flat_.list().size(); ++i) {
    const std::string& name = flat_.list()[i].name;
    if (second_moments_.defined()) {
      visit(name + ".exp_avg", flat_.part(first_moments_, i));
      visit(name + ".exp_avg_sq", flat_.part(second_moments_, i));
    } else {
      visit(name + ".momentum_buffer", flat_.part(first_moments_, i));
    }
  }
}

NamedTensors Optimizer::state() const {
  static_assert(offsetof(UpdatePlan, updates) == 0);
  NamedTensors state{{updates_key, plan_.select(0, 0).copy_to(Device::cpu())}};
  if (options_.scale_loss) state[scale_key] = plan_.slice(0, scale_index, scale_index + 2).copy_to(Device::cpu());
  // On the CPU, the copies fit into the memory that lies idle between two steps.
  const Stream host = plan_.device().is_cuda() ? Stream() : plan_.stream();
  for_moments([&](const std::string& name, const Tensor& view) { state[name] = in_file_order(view).copy_to(host); });
  if (!second_moments_.defined()) return state;
  std::vector<kernels::UpdateCount> counts(flat_.list().size());
  counts_.copy_to_host(counts.data(), counts_.dtype());
  for (size_t i = 0; i < counts.size(); ++i)
    state[flat_.list()[i].name + count_suffix] = Tensor::from_bytes(&counts[i].updates, {}, DType::float64);
  return state;
}

void Optimizer::load(const NamedTensors& state) const {
  for_moments([&](const std::string& name, const Tensor& view) { load_from_file_order(view, entry(state, name)); });
  assign(plan_.select(0, 0), entry(state, updates_key).copy_to(plan_.stream()));
  std::vector<kernels::UpdateCount> counts(flat_.list().size());
  for (size_t i = 0; i < counts.size() && second_moments_.defined(); ++i)
    counts[i].updates = stored_count(state, flat_.list()[i].name);
  counts_.stream().copy(counts_.write_bytes_once(), counts.data(), counts.size() * sizeof(counts[0]));
  if (options_.scale_loss && state.contains(scale_key))
    assign(plan_.slice(0, scale_index, scale_index + 2), state.at(scale_key).copy_to(plan_.stream()));
}

}  // namespace kinet
