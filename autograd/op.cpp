#include <kinet/autograd/broadcast.h>
#include <kinet/autograd/copy.h>
#include <kinet/autograd/precision.h>
#include <kinet/autograd/profiler.h>
#include <kinet/autograd/tape_state.h>

#include <algorithm>
#include <utility>

namespace kinet {
namespace {

CallSite forward_site(const char* name, const std::vector<Tensor>& inputs, SourceLine where) {
  CallSite site{.op = name, .layer = InLayer::current(), .source = CalledFrom::current(where)};
  for (const Tensor& input : inputs) {
    if (input.defined() && site.input_count < std::ssize(site.inputs))
      site.inputs.at(site.input_count++) = input.shape();
  }
  return site;
}

CallSite backward_site(CallSite site) {
  site.backward = true;
  return site;
}

const Stream& first_stream(const char* name, const std::vector<Tensor>& inputs) {
  if (inputs.empty() || !inputs.front().defined()) fail(name, " was given a tensor that holds nothing");
  return inputs.front().stream();
}

// CPU streams finish their work before they return, so their tensors mix freely.
void require_stream(const OpHalf& op, const Tensor& tensor) {
  const Device device = op.stream().device();
  op.require(tensor.device() == device, "its tensors are on both ", device, " and ", tensor.device(),
             ". Move one with copy_to().");
  op.require(!device.is_cuda() || tensor.stream() == op.stream(), "its tensors belong to two streams of ", device,
             ". Move one with copy_to().");
}

std::string cure_for(const CallSite& writer, const CallSite& saver, std::string_view role) {
  if (writer.op != nullptr && std::string_view(writer.op).starts_with("optimizer "))
    return text("Call backward before the ", writer.op, ", or run the forward pass again after it.");
  return text(role == "output" ? "Write to a clone() of it" : text("Give ", saver.op, " a clone()"),
              ", or write the result to a new tensor.");
}

}  // namespace

Saved::Saved(const char* role, const Tensor& tensor) : Target(Op::target(tensor)), role_(role) {
  if (!tensor.defined()) return;
  version_ = tensor.version();
  writes_ = tensor.storage()->watch();
  // Unless a gradient will reach the op that made the tensor, nothing says that its inputs must stay as they are.
  const std::shared_ptr<TapeNode>& maker = tensor.autograd().history;
  const bool recomputes = wanted() && maker && maker->recomputable && maker->recomputable->version == version_;
  values_ =
      recomputes
          ? maker->recomputable
          : std::make_shared<SavedValues>(SavedValues{.held = tensor.storage(), .shape = tensor.storage()->shape()});
}

const Storage::Write* Saved::first_overwrite() const {
  if (!writes_) return nullptr;
  for (const Storage::Write& write : *writes_) {
    if (write.version > version_ && overlaps(write.region, layout)) return &write;
  }
  return nullptr;
}

Tensor Saved::unpack(const CallSite& site) const {
  if (!values_) return {};
  if (const Storage::Write* write = first_overwrite()) {
    fail(site, ": backward needs its ", role_, " ", shape(), " as saved at version ", version_,
         ", but it is now at version ", writes_->back().version, ": ", write->site, line_of(write->site), " overwrote ",
         describe_region(write->region, values_->shape), ". ", cure_for(write->site, site, role_),
         line_of(site).empty() ? "" : text(" The ", site.op, " that saved it was called", line_of(site), "."));
  }
  return Tensor(values_->get(), layout).detach();
}

OpHalf::OpHalf(const CallSite& site, Stream stream, std::vector<Tensor> inputs)
    : site_(site), current_(site_), stream_(std::move(stream)), inputs_(std::move(inputs)) {}

void OpHalf::require_image(const Tensor& x) const {
  require(x.rank() == 4 && x.numel() > 0, "needs an [N, H, W, C] image, got ", x.shape());
}

void OpHalf::require_flow(const Tensor& image, const Tensor& flow) const {
  require_image(image);
  require(flow.shape() == image.shape().with_channels(2), "image ", image.shape(),
          " needs a 2-channel flow of its size, got ", flow.shape());
}

void OpHalf::require_per_channel(const char* role, const Tensor& tensor, int64_t channels) const {
  require(!tensor.defined() || tensor.shape() == Shape{channels}, "its ", role, " must be [", channels, "], got ",
          tensor.shape());
}

void OpHalf::before_kernel() const {
  if (!stream_.device().is_cuda()) KernelHook::call();
  if (Profiler* profiler = Profiler::current()) profiler->begin(stream_);
}

void OpHalf::after_kernel() const {
  if (Profiler* profiler = Profiler::current()) profiler->end(stream_, site_);
  check_anomalies();
}

void OpHalf::check_anomalies() const {
  // An op may call another while it fills in a kernel's arguments, so each checks only what it asked to write.
  auto& unchecked = Tape::current().unchecked;
  while (!unchecked.empty() && unchecked.back().first == &site_) {
    const Tensor written = std::move(unchecked.back().second);
    unchecked.pop_back();
    if (all_finite(written)) continue;
    unchecked.clear();
    const auto bad = std::find_if(inputs_.begin(), inputs_.end(), [&](const Tensor& input) {
      return input.defined() && !overlaps(input, written) && !all_finite(input);
    });
    fail<NonFinite>(site_, " is the first op to give a non-finite value, in a ", written.shape(), " tensor; ",
                    bad == inputs_.end()
                        ? "its inputs are finite."
                        : text("its input ", bad - inputs_.begin() + 1, ", ", bad->shape(), ", already had one."),
                    line_of(site_).empty()
                        ? ""
                        : text(site_.backward ? " Its forward pass" : " It", " was called", line_of(site_), "."));
  }
}

Backward::Backward(const CallSite& forward, const Tensor& d_out)
    : OpHalf(backward_site(forward), d_out.stream(), {d_out}), forward_(forward) {}

// An op may read one tensor twice, and a kernel's threads would race if both gradients went to the same memory. The
// gradient of a leaf that has been frozen since the forward pass goes nowhere.
bool Backward::needs_temp_gradient(const Target& input) const {
  return input.gradient->is_frozen() || std::any_of(handed_out_.begin(), handed_out_.end(), [&](const Target& other) {
           return other.gradient == input.gradient && overlaps(other.layout, input.layout);
         });
}

Tensor Backward::temp_gradient(const Target& input) {
  return deferred_.emplace_back(input, zeros(input.shape(), stream())).second;
}

Tensor Backward::accumulate_into(const Target& input) {
  if (!input.wanted()) return {};
  if (needs_temp_gradient(input) || input.gradient->dtype != DType::float32) return temp_gradient(input);
  return handed_out_.emplace_back(input).gradient->view(input.layout);
}

Destination Backward::write_or_accumulate(const Target& input) {
  if (!input.wanted()) return {};
  if (needs_temp_gradient(input)) return {temp_gradient(input)};
  return handed_out_.emplace_back(input).gradient->claim(input.layout);
}

Access<float> write(const Destination& destination) {
  const auto& [tensor, fresh] = destination;
  if (!fresh || tensor.device().is_cuda()) return write(tensor, fresh);
  fill(tensor, 0);
  return write(tensor);
}

void Backward::pass_on(const Target& input) {
  if (input.wanted()) pass_through_.push_back(input);
}

void Backward::finish(bool disposable) {
  const auto add = [&](const Target& input, const Tensor& part) {
    if (input.gradient->is_frozen()) return;
    const auto [tensor, fresh] = input.gradient->claim(input.layout);
    evaluate(*this, {kernels::Formula::copy, part}, tensor, !fresh);
  };
  for (const auto& [input, part] : deferred_) add(input, part);
  // The last input that can take the buffer itself does so, once the others have read it.
  const auto can_adopt = [&](const Target& input) {
    return disposable && input.gradient->can_adopt(d_out(), input.layout);
  };
  std::stable_partition(pass_through_.begin(), pass_through_.end(), std::not_fn(can_adopt));
  for (const Target& input : pass_through_) {
    if (&input == &pass_through_.back() && can_adopt(input)) return input.gradient->adopt(d_out());
    add(input, d_out());
  }
}

Op::Op(const char* name, const std::vector<Tensor>& inputs, SourceLine where)
    : OpHalf(forward_site(name, inputs, where), first_stream(name, inputs), inputs),
      recording_(std::any_of(inputs.begin(), inputs.end(), needs_grad)) {
  for (const Tensor& input : inputs) {
    if (!input.defined()) continue;
    require_stream(*this, input);
    if (std::vector<Tensor>* seen = Tape::current().inputs_seen;
        seen != nullptr && !input.is_detached() && input.autograd().gradient)
      seen->push_back(input);
  }
}

Op::Op(const char* name, const Stream& stream, SourceLine where)
    : OpHalf(forward_site(name, {}, where), stream, {}), recording_(false) {}

void Op::overwrite(const Tensor& destination, bool in_place) {
  require_stream(*this, destination);
  for (const Tensor& input : inputs()) {
    require(in_place || !overlaps(input, destination),
            "its destination overlaps an input. Give it a clone() of that input.");
  }
  if (Tape::current().no_grad_depth > 0) return;
  require(!recording_ || !destination.is_detached(),
          "its destination is detached, so its inputs' gradients would be lost. Write to a new tensor.");
  AutogradState& state = destination.autograd();
  const auto& gradient = state.gradient;
  if (!gradient || destination.is_detached()) return;  // The gradient passes such a write as if it had not happened.
  if (gradient->leaf) {
    return require(
        gradient->leaf->frozen && !recording_,
        "its destination collects gradients, so the tape cannot follow a change to it. Write under NoGrad, or to a "
        "clone().");
  }
  if (!state.history || !state.history->is_released()) {
    recording_ = true;
    if (!state.history) return;
    for (const std::weak_ptr<Saved>& each : std::exchange(state.history->copied_on_write, {})) {
      const std::shared_ptr<Saved> saved = each.lock();
      if (saved && !saved->is_overwritten()) *saved = Saved("copy", clone(saved->unpack(site())));
    }
  } else if (destination.numel() == destination.storage()->shape().numel() && !in_place) {
    state = {};  // Nothing is left of what the released graph computed.
  }
}

Tensor Op::output(const Shape& shape, DType dtype, const Tensor& into) {
  if (!into.defined()) return result(shape, dtype);
  require(into.shape() == shape, "its result is ", shape, " but its destination is ", into.shape());
  overwrite(into);
  return into;
}

std::shared_ptr<const Saved> Op::save_or_copy(const char* role, const Tensor& tensor) {
  auto saved = std::make_shared<Saved>(role, tensor);
  if (const std::shared_ptr<TapeNode>& maker = tensor.autograd().history) maker->copied_on_write.push_back(saved);
  return saved;
}

Target Op::target(const Tensor& input) {
  return {needs_grad(input) ? input.autograd().gradient : nullptr, input.layout()};
}

void Op::record(const Tensor& out, std::function<void(Backward&)> propagate) const {
  AutogradState& state = out.autograd();
  const std::shared_ptr<TapeNode> node = Tape::current().add();
  node->site = site();
  node->overwrote = state.gradient != nullptr;
  node->propagate = std::move(propagate);
  for (const Tensor& input : inputs()) {
    if (!needs_grad(input)) continue;
    node->aliased = node->aliased || overlaps(input, out);
    const std::shared_ptr<Gradient>& gradient = input.autograd().gradient;
    if (input.autograd().history) node->parents.push_back(input.autograd().history);
    if (!gradient->leaf) continue;
    ++gradient->leaf->readers;
    node->leaves.push_back(gradient);
  }
  std::sort(node->leaves.begin(), node->leaves.end());
  if (state.history) node->parents.push_back(state.history);
  if (!node->overwrote) attach_gradient(out);
  node->out = {state.gradient, out.layout()};
  state.history = node;
}

void Op::recompute(const Tensor& out, const Tensor& from,
                   std::function<void(const Recomputation&, const Tensor&)> compute) const {
  constexpr int deepest = 3;
  const std::shared_ptr<TapeNode>& maker = from.autograd().history;
  const int depth = 1 + (maker && maker->recomputable ? maker->recomputable->depth : 0);
  if (stream().device().is_cuda() || out.dtype() != DType::float32 || depth > deepest) return;
  const auto remake = [site = site(), stream = stream(), shape = out.shape(), compute = std::move(compute)] {
    const Recomputation again(site, stream);
    const Tensor values = again.empty(shape);
    compute(again, values);
    return values.storage();
  };
  out.autograd().history->recomputable =
      std::make_shared<SavedValues>(SavedValues{nullptr, out.storage(), remake, out.shape(), out.version(), depth});
}

}  // namespace kinet
