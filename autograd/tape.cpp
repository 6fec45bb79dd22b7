#include <kinet/autograd/copy.h>
#include <kinet/autograd/tape_state.h>

#include <algorithm>
#include <atomic>
#include <unordered_set>
#include <utility>

namespace kinet {
namespace {

using Nodes = std::vector<std::shared_ptr<TapeNode>>;

Gradient& leaf_gradient(const Tensor& tensor, const char* caller) {
  const auto& gradient = tensor.autograd().gradient;
  if (!gradient || !gradient->leaf) {
    fail(caller, ": this ", tensor.shape(), " tensor collects no gradient. ",
         gradient ? "It is the result of an op, so call retain_grad() on it before backward."
                  : "Call require_grad() on it before the forward pass.");
  }
  return *gradient;
}

// Undefined unless `retain_grad` was called on this view.
Tensor retained_gradient(const Tensor& tensor) {
  if (!tensor.autograd().gradient) return {};
  for (const auto& [layout, sum] : tensor.autograd().gradient->retained) {
    if (layout == tensor.layout()) return sum;
  }
  return {};
}

// The last op that wrote to the tensor. Whatever has read its values came later, so its gradient is complete there.
TapeNode& last_writer(const Tensor& tensor, const char* caller) {
  TapeNode* node = needs_grad(tensor) ? tensor.autograd().history.get() : nullptr;
  if (node == nullptr || node->is_released()) {
    fail(caller, ": no recorded op made this ", tensor.shape(), " tensor. ",
         !needs_grad(tensor) ? "It needs no gradient, as under NoGrad. Ask needs_grad() first."
         : node == nullptr   ? "It is a leaf, so compute with a clone() of it, and give that."
                             : "Its graph has been run or cleared, so call this before backward.");
  }
  while (node->overwrote && !overlaps(node->out.layout, tensor.layout()) && !node->parents.empty() &&
         node->parents.back()->out.gradient == node->out.gradient)
    node = node->parents.back().get();
  return *node;
}

void run_hooks(const TapeNode& node) {
  Gradient& gradient = *node.out.gradient;
  for (const auto& [layout, hook] : node.hooks) {
    const Tensor given = clone(gradient.view(layout));
    const Tensor changed = hook(given);
    if (changed.defined() && changed.shape() != given.shape())
      fail("a hook on a ", given.shape(), " result of ", node.site, line_of(node.site), " gave a ", changed.shape(),
           " gradient. Return one of the same shape, or nothing.");
    assign(gradient.view(layout), changed.defined() ? changed : given);
  }
  for (const auto& [layout, sum] : node.retained) accumulate(sum, gradient.view(layout));
}

void deliver(const Destination& destination, const Tensor& part) {
  if (destination.fresh) return assign(destination.tensor, part);
  accumulate(destination.tensor, part);
}

void record_copy(const Tensor& source, const Tensor& copy) {
  const std::shared_ptr<TapeNode>& history = source.autograd().history;
  if (!needs_grad(source) || (history && history->is_released())) return;
  Op("copy_to", {source}).record(copy, [x = Op::target(source)](Backward& b) {
    if (x.gradient->is_frozen()) return;
    const Tensor moved = b.d_out().copy_to(x.gradient->stream);
    deliver(x.gradient->claim(x.layout), moved);
  });
}

// In the order in which they were recorded.
Nodes nodes_leading_to(const std::shared_ptr<TapeNode>& last) {
  Nodes nodes;
  std::unordered_set<const TapeNode*> seen;
  if (last) nodes.push_back(last);
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::shared_ptr<TapeNode>& parent : nodes[i]->parents) {
      if (seen.insert(parent.get()).second) nodes.push_back(parent);
    }
  }
  std::sort(nodes.begin(), nodes.end(), [](const auto& a, const auto& b) { return a->number < b->number; });
  return nodes;
}

void propagate(const TapeNode& node) {
  Gradient& gradient = *node.out.gradient;
  if (node.is_released() && !gradient.is_blank()) {
    fail("backward reached a ", node.out.shape(), " result of ", node.site, line_of(node.site),
         ", whose graph has been run or cleared. Give the earlier backward {.retain_graph = true}, or detach() the "
         "tensor to use it as a constant.");
  }
  if (node.is_released()) gradient.buffer = {};
  if (!gradient.buffer.defined()) return;  // The loss does not depend on this op.
  run_hooks(node);
  std::vector<std::unique_lock<std::recursive_mutex>> locks;
  locks.reserve(node.leaves.size());
  for (const std::shared_ptr<Gradient>& each : node.leaves) locks.emplace_back(each->leaf->mutex);
  const Tensor region = gradient.view(node.out.layout);
  // What the op overwrote did not reach the loss, so the region starts again from zero. If an input overlaps it,
  // that must happen before its gradient is added.
  const Tensor d_out = node.aliased ? clone(region) : region;
  if (node.aliased) gradient.reset(node.out.layout);
  {
    Backward pass(node.site, d_out);
    node.propagate(pass);
    pass.finish(!node.overwrote);
  }
  if (node.overwrote && !node.aliased) gradient.reset(node.out.layout);
  if (!node.overwrote) gradient.buffer = {};
}

void seed_gradient(const Tensor& output, const Tensor& d_output) {
  const auto& gradient = output.autograd().gradient;
  if (!gradient || output.is_detached() || gradient->is_frozen()) {
    fail(
        "backward: nothing that needs a gradient leads to this tensor. Call require_grad(), and compute it outside "
        "NoGrad.");
  }
  if (!d_output.defined() && output.numel() != 1)
    fail("backward: the loss must be one number, not ", output.shape(), ". Take its mean(), or pass its gradient.");
  if (d_output.defined() && d_output.shape() != output.shape())
    fail("backward: a ", output.shape(), " output cannot have a ", d_output.shape(), " gradient");
  const Tensor given = d_output.defined() ? d_output : full(output.shape(), 1, output.stream());
  deliver(gradient->claim(output.layout()), given);
}

void run_backward(const Tensor& output, const Tensor& d_output, bool retain, const std::function<void()>& after_op) {
  const NoGrad unrecorded;
  seed_gradient(output, d_output);
  Nodes nodes = nodes_leading_to(output.autograd().history);
  try {
    for (; !nodes.empty(); nodes.pop_back()) {
      propagate(*nodes.back());
      if (!retain) nodes.back()->release();
      if (after_op) after_op();
    }
  } catch (...) {
    for (const std::shared_ptr<TapeNode>& node : nodes) {
      node->out.gradient->buffer = {};
      node->release();
    }
    throw;
  }
}

}  // namespace

void SavedValues::hold_original() {
  if (!held) held = original.lock();
  if (held) recompute = nullptr;
}

const std::shared_ptr<Storage>& SavedValues::get() {
  hold_original();
  if (!held) held = recompute();
  return held;
}

void attach_gradient(const Tensor& tensor, std::unique_ptr<Gradient::Leaf> leaf) {
  tensor.autograd().gradient =
      std::make_shared<Gradient>(Gradient{tensor.stream(), tensor.storage()->shape(), tensor.dtype(), std::move(leaf)});
  tensor.autograd().record_copy = record_copy;
}

void TapeNode::release() {
  propagate = nullptr;
  hooks.clear();
  retained.clear();
  // Its inputs may change from now on, but another graph may have saved its result.
  if (recomputable.use_count() > 1) recomputable->hold_original();
  recomputable.reset();
  for (const std::shared_ptr<Gradient>& each : std::exchange(leaves, {})) --each->leaf->readers;
  // A long chain would overflow the stack if each op freed its own parents.
  for (Nodes waiting = std::exchange(parents, {}); !waiting.empty();) {
    const std::shared_ptr<TapeNode> node = std::move(waiting.back());
    waiting.pop_back();
    if (node.use_count() > 1) continue;
    waiting.insert(waiting.end(), node->parents.begin(), node->parents.end());
    node->parents.clear();
  }
}

Tape& Tape::current() {
  thread_local Tape tape;
  return tape;
}

std::shared_ptr<TapeNode> Tape::add() {
  static std::atomic<uint64_t> last = 0;
  if (recorded.size() == recorded.capacity()) {
    std::erase_if(recorded, [](const std::weak_ptr<TapeNode>& node) { return node.expired(); });
    recorded.reserve(2 * recorded.size() + 64);
  }
  auto node = std::make_shared<TapeNode>();
  node->number = ++last;
  recorded.push_back(node);
  return node;
}

Tensor require_grad(const Tensor& tensor) {
  if (tensor.dtype() != DType::float32)
    fail("require_grad: gradients need float32, not ", tensor.dtype(), ". Use cast().");
  if (!tensor.is_detached() && !tensor.autograd().gradient &&
      tensor.layout() != Layout::dense(tensor.storage()->shape()))
    tensor.separate_gradient();
  Tensor leaf = tensor.is_detached() ? Tensor(tensor.storage(), tensor.layout()) : tensor;
  AutogradState& state = leaf.autograd();
  if (state.history) {
    // A copy on another stream starts a graph of its own.
    if (std::string_view(state.history->site.op) != "copy_to")
      fail("require_grad: this tensor was computed by ", state.history->site.op, " on the tape. Use x.detach().");
    state = {};
  }
  if (!state.gradient) {
    attach_gradient(leaf, std::make_unique<Gradient::Leaf>());
    state.gradient->leaf->elements = tensor.numel();
  }
  return leaf;
}

void freeze(const Tensor& tensor, bool frozen) {
  Gradient::Leaf& leaf = *leaf_gradient(tensor, "freeze").leaf;
  if (tensor.numel() != leaf.elements) fail("freeze: takes a whole tensor, not a ", tensor.shape(), " part of one");
  leaf.frozen = frozen;
}

bool needs_grad(const Tensor& tensor) {
  if (Tape::current().no_grad_depth > 0 || !tensor.defined() || tensor.is_detached()) return false;
  const auto& gradient = tensor.autograd().gradient;
  return gradient && !gradient->is_frozen();
}

void retain_grad(const Tensor& tensor) {
  if ((needs_grad(tensor) && tensor.autograd().gradient->leaf) || retained_gradient(tensor).defined()) return;
  TapeNode& writer = last_writer(tensor, "retain_grad");
  const Tensor sum = Tensor::empty(tensor.shape(), tensor.stream(), tensor.dtype());
  fill(sum, 0);
  writer.retained.emplace_back(tensor.layout(), sum);
  writer.out.gradient->retained.emplace_back(tensor.layout(), sum);
}

void register_hook(const Tensor& tensor, GradientHook hook) {
  if (!hook) fail("register_hook: the hook holds no function");
  last_writer(tensor, "register_hook").hooks.emplace_back(tensor.layout(), std::move(hook));
}

Tensor grad(const Tensor& tensor) {
  const Tensor retained = retained_gradient(tensor);
  return retained.defined() ? retained : leaf_gradient(tensor, "grad").view(tensor.layout());
}

void zero_grad(const Tensor& tensor) {
  if (const Tensor retained = retained_gradient(tensor); retained.defined()) return fill(retained, 0);
  Gradient& gradient = leaf_gradient(tensor, "zero_grad");
  if (!gradient.buffer.defined()) return;
  const bool stays_reached = tensor.numel() < gradient.leaf->elements && gradient.was_reached();
  fill(gradient.view(tensor.layout()), 0);
  if (!stays_reached) gradient.leaf->blank_version = gradient.buffer.version();
}

bool grad_is_final(const Tensor& tensor) { return leaf_gradient(tensor, "grad_is_final").leaf->readers == 0; }

void clear_tape() {
  for (const std::weak_ptr<TapeNode>& each : std::exchange(Tape::current().recorded, {})) {
    if (const std::shared_ptr<TapeNode> node = each.lock()) node->release();
  }
}

void backward(const Tensor& loss, const std::function<void()>& after_op) { run_backward(loss, {}, false, after_op); }

void backward(const Tensor& output, const Tensor& d_output, const std::function<void()>& after_op) {
  if (!d_output.defined()) fail("backward: the gradient of the output holds nothing");
  run_backward(output, d_output, false, after_op);
}

void backward(const Tensor& output, const BackwardOptions& options) {
  std::optional<DetectAnomalies> detecting;
  if (options.detect_anomalies) detecting.emplace();
  run_backward(output, options.gradient, options.retain_graph, {});
}

NoGrad::NoGrad() {
  ++Tape::current().no_grad_depth;
  ++detaching_depth();
}

NoGrad::~NoGrad() {
  --Tape::current().no_grad_depth;
  --detaching_depth();
}

DetectAnomalies::DetectAnomalies() { ++Tape::current().anomaly_depth; }

DetectAnomalies::~DetectAnomalies() {
  --Tape::current().anomaly_depth;
  Tape::current().unchecked.clear();
}

}  // namespace kinet
