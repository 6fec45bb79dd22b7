#include <kinet/autograd/copy.h>
#include <kinet/autograd/execution/replay.h>
#include <kinet/autograd/profiler.h>
#include <kinet/autograd/tape_state.h>
#include <kinet/core/base/environment.h>
#include <kinet/core/base/error.h>
#include <kinet/core/base/parse.h>
#include <kinet/core/stream_backend.h>

#include <algorithm>

namespace kinet {
namespace {

constexpr size_t most_entries = 8;
constexpr int most_captures = 3;
constexpr int64_t widest_access = 16;  // In bytes. Kernels and plans are chosen by an address's remainder of this.

/// While it lives, the stream's new tensors come from `pool`.
class InPool {
 public:
  InPool(const Stream& stream, std::shared_ptr<MemoryPool> pool) : backend_(stream.backend()), other_(std::move(pool)) {
    backend_.swap_pool(other_);
  }
  ~InPool() { backend_.swap_pool(other_); }
  InPool(const InPool&) = delete;
  InPool& operator=(const InPool&) = delete;

 private:
  StreamBackend& backend_;
  std::shared_ptr<MemoryPool> other_;
};

void copy_into(const Tensor& to, const Tensor& from) {
  if (!from.layout().is_dense() || !to.layout().is_dense()) return assign(to, from);
  to.stream().copy(to.write_bytes_once(), from.read_bytes(), from.numel() * size_of(from.dtype()));
}

}  // namespace

Replay::Form::Form(const Tensor& input) : shape(input.shape()), dtype(input.dtype()) {
  if (shape.rank() == 0) return;
  const Layout& layout = input.layout();
  const int64_t channels = shape[-1];
  const bool one_pixel = shape.rank() > 1 && shape.numel() == channels;
  pitch = std::max(channels, one_pixel ? layout.strides[-2] : layout.pitch().value_or(channels));
  if (pitch > channels && layout.offset % pitch + channels <= pitch) first_channel = layout.offset % pitch;
}

bool Replay::Form::describes(const Tensor& input) const {
  return input.layout().pitch() && (input.layout().offset - first_channel) * size_of(dtype) % widest_access == 0;
}

Tensor Replay::Form::make(const Stream& stream) const {
  if (shape.rank() == 0) return Tensor::empty(shape, stream, dtype);
  return Tensor::empty(shape.with(-1, pitch), stream, dtype).channels(first_channel, first_channel + shape[-1]);
}

void Replay::Slot::fill(const Tensor& input) {
  if (!overwritten && !input.storage()->is_exposed() && source.lock() == input.storage() &&
      version == input.version() && layout == input.layout())
    return;
  source.reset();
  copy_into(tensor, input);
  source = input.storage();
  layout = input.layout();
  version = input.version();
}

void Replay::Entry::note_results_change() const {
  for (const Tensor& result : results) {
    if (result.defined()) result.write_bytes_once();
  }
}

Replay::Replay(Stream stream, bool enabled)
    : stream_(std::move(stream)),
      enabled_(enabled && stream_.device().is_cuda() && env::graphs() && env::pool() && !env::sync()) {}

Tensor Replay::owned_copy(const Tensor& result) const {
  if (!enabled_ || !result.defined()) return result;
  Tensor copy = Form(result).make(stream_);
  copy_into(copy, result);
  return copy;
}

void Replay::clear() {
  entries_.clear();
  scratch_.reset();
  scratch_bytes_ = 0;
}

Replay::Entry& Replay::entry_for(int64_t kind, const Tensors& inputs) {
  const std::vector<Form> forms(inputs.begin(), inputs.end());
  const auto found = std::find_if(entries_.begin(), entries_.end(),
                                  [&](const Entry& entry) { return entry.kind == kind && entry.forms == forms; });
  if (found != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, found);
    return entries_.front();
  }
  if (entries_.size() == most_entries) entries_.pop_back();
  return entries_.emplace_front(Entry{kind, forms});
}

Replay::Tensors Replay::rehearse(Entry& entry, const Tensors& inputs, const Work& work) {
  const auto trace = std::make_shared<MemoryTrace>();
  const InPool inside(stream_, tracing_pool(stream_.backend().shared_pool(), trace));
  Tensors results = work(inputs);
  entry.plan = plan_memory(*trace);
  return results;
}

void Replay::reserve(Entry& entry, const MemoryPlan& plan) {
  const bool grows = plan.scratch_bytes > scratch_bytes_;
  if (grows) {
    // Graphs hold addresses, so the others are captured again when they are next called.
    for (Entry& other : entries_) {
      other.note_results_change();
      other.results.clear();
      other.launch = nullptr;
    }
    scratch_.reset();
    scratch_bytes_ = 0;
  }
  const std::shared_ptr<MemoryPool>& pool = stream_.backend().shared_pool();
  if (grows || !entry.lasting) pool->trim();  // What the ordinary calls left there is no longer needed.
  if (grows) {
    scratch_ = allocate_block(pool, plan.scratch_bytes);
    scratch_bytes_ = plan.scratch_bytes;
  }
  if (!entry.lasting) entry.lasting = allocate_block(pool, plan.lasting_bytes);
  while (entry.slots.size() < entry.forms.size())
    entry.slots.push_back({entry.forms[entry.slots.size()].make(stream_)});
}

void Replay::capture(Entry& entry, const MemoryPlan& plan, const Work& work) {
  reserve(entry, plan);
  Tensors inputs;
  std::vector<uint64_t> versions;
  for (const Slot& slot : entry.slots) versions.push_back(inputs.emplace_back(slot.tensor).version());
  const PlannedMemory memory(plan, scratch_, entry.lasting);
  const InPool inside(stream_, memory.pool());
  entry.launch = capture_graph(stream_, [&] {
    entry.results = work(inputs);
    memory.finish();
  });
  for (size_t i = 0; i < inputs.size(); ++i) entry.slots[i].overwritten = inputs[i].version() != versions[i];
}

void Replay::try_to_capture(Entry& entry, const Work& work) {
  if (!entry.plan) return;

  Tape::current().capturing = capturing_ = true;
  try {
    capture(entry, *entry.plan, work);
    entry.failures = 0;
  } catch (const std::exception& error) {
    // Nothing has run. If the cause is not the capture itself, the ordinary run will report it.

    entry = {.kind = entry.kind, .forms = entry.forms, .seen = true, .failures = entry.failures + 1};
    if (std::none_of(entries_.begin(), entries_.end(), [](const Entry& other) { return other.launch != nullptr; })) {
      scratch_.reset();  // The ordinary run may need that memory.
      scratch_bytes_ = 0;
    }
    if (entry.failures == most_captures) {
      const std::string_view why = error.what();
      note_graph_failure(stream_, text("No CUDA graph could be captured on ", stream_.device(), " in ", most_captures,
                                       " attempts, so kernels are launched one by one, which is slower: ", why,
                                       why.ends_with('.') ? "" : "."));
    }
  }
  Tape::current().capturing = capturing_ = false;
}

Replay::Tensors Replay::run(int64_t kind, const Tensors& inputs, const Work& work) {
  if (!enabled_ || Profiler::current() != nullptr || Tape::current().anomaly_depth > 0) return work(inputs);
  Entry& entry = entry_for(kind, inputs);
  if (!entry.launch) try_to_capture(entry, work);
  if (entry.launch) {
    for (size_t i = 0; i < inputs.size(); ++i) entry.slots[i].fill(inputs[i]);
    entry.launch();
    entry.note_results_change();
    return entry.results;
  }
  // The work must see its inputs as the graph will, or it would choose other kernels and plans.
  Tensors plain = inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!entry.forms[i].describes(inputs[i])) copy_into(plain[i] = entry.forms[i].make(stream_), inputs[i]);
  }
  if (entry.seen && entry.failures < most_captures) return rehearse(entry, plain, work);
  Tensors results = work(plain);
  entry.seen = true;
  return results;
}

}  // namespace kinet
