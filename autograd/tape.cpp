#include <kinet/autograd/copy.h>
#include <kinet/autograd/tape_state.h>

#include <kinet/core/copy_recorder.h>
#include <algorithm>
#include <unordered_set>
#include <utility>

namespace kinet {
namespace {

using Nodes = std::vector<std::shared_ptr<TapeNode>>;

Gradient& leaf_gradient(const Tensor& tensor, const char* caller) {
  const auto& gradient = tensor.storage()->gradient();
  if (!gradient || !gradient->leaf) {
    fail(caller, ": this ", tensor.shape(),
         " tensor collects no gradient. Call require_grad() on it before the forward pass.");
  }
  return *gradient;
}

void record_copy(const Tensor& source, const Tensor& copy) {
  const std::shared_ptr<TapeNode>& history = source.storage()->history();
  if (!needs_grad(source) || (history && history->is_spent())) return;
  Op("copy_to", {source}).record(copy, [x = Op::target(source)](Backward& b) {
    if (x.gradient->is_frozen()) return;
    const auto [gradient, fresh] = x.gradient->claim(x.layout);
    const Tensor moved = b.d_out().copy_to(gradient.stream());
    fresh ? assign(gradient, moved) : accumulate(gradient, moved);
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
  if (node.is_spent() && !gradient.is_blank()) {
    fail("backward reached a ", node.out.shape(), " result of ", node.site, line_of(node.site),
         ", whose graph has been run or cleared. Give the earlier backward {.retain_graph = true}, or detach() the "
         "tensor to use it as a constant.");
  }
  if (node.is_spent()) gradient.buffer = {};
  if (!gradient.buffer.defined()) return;  // The loss does not depend on this op.
  std::vector<std::unique_lock<std::recursive_mutex>> locks;
  locks.reserve(node.leaves.size());
  for (const std::shared_ptr<Gradient>& each : node.leaves) locks.emplace_back(each->leaf->mutex);
  Tape::current().running = node.number;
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
  const auto& gradient = output.storage()->gradient();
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
  const auto [start, fresh] = gradient->claim(output.layout());
  fresh ? assign(start, given) : accumulate(start, given);
}

void run_backward(const Tensor& output, const Tensor& d_output, bool retain, const std::function<void()>& after_op) {
  const NoGrad unrecorded;
  seed_gradient(output, d_output);
  Nodes nodes = nodes_leading_to(output.storage()->history());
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

void TapeNode::release() {
  propagate = nullptr;
  if (const std::shared_ptr<Storage> result = droppable.lock()) result->keep_unless_dropped();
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
  copy_recorder = record_copy;
  if (!tensor.is_detached() && !tensor.storage()->gradient() &&
      tensor.layout() != Layout::dense(tensor.storage()->shape()))
    tensor.separate_gradient();
  const auto storage = tensor.is_detached() ? std::make_shared<Storage>(tensor.storage()) : tensor.storage();
  if (const std::shared_ptr<TapeNode>& history = storage->history()) {
    // A copy on another stream starts a graph of its own.
    if (std::string_view(history->site.op) != "copy_to")
      fail("require_grad: this tensor was computed by ", history->site.op, " on the tape. Use x.detach().");
    storage->set_history(nullptr);
    storage->set_gradient(nullptr);
  }
  if (!storage->gradient()) {
    storage->set_gradient(std::make_shared<Gradient>(
        Gradient{.stream = storage->stream(), .shape = storage->shape(), .leaf = std::make_unique<Gradient::Leaf>()}));
    storage->gradient()->leaf->elements = tensor.numel();
  }
  return {storage, tensor.layout()};
}

void freeze(const Tensor& tensor, bool frozen) {
  Gradient::Leaf& leaf = *leaf_gradient(tensor, "freeze").leaf;
  if (tensor.numel() != leaf.elements) fail("freeze: takes a whole tensor, not a ", tensor.shape(), " part of one");
  leaf.frozen = frozen;
}

bool needs_grad(const Tensor& tensor) {
  if (Tape::current().no_grad_depth > 0 || !tensor.defined() || tensor.is_detached()) return false;
  const auto& gradient = tensor.storage()->gradient();
  return gradient && !gradient->is_frozen();
}

Tensor grad(const Tensor& tensor) { return leaf_gradient(tensor, "grad").view(tensor.layout()); }

void zero_grad(const Tensor& tensor) {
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
