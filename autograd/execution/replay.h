#pragma once

#include <kinet/core/graph.h>
#include <kinet/core/memory/memory_plan.h>
#include <kinet/core/tensor.h>

#include <functional>
#include <list>

namespace kinet {

/// Runs work that repeats as one CUDA graph, from the same code. The first call with some inputs runs as usual, and
/// makes what lasts, such as plans and copies of weights. The second shows when each tensor is made and released, and
/// the third is captured, in memory that is planned from that. All the graphs share one block for the tensors that do
/// not outlive a call.
///
/// A capture that fails is tried again in the next call. After three, the work goes on running as usual, as all work
/// does on the CPU, and the stream's `graph_log` says why.
class Replay {
 public:
  using Tensors = std::vector<Tensor>;
  /// It must enqueue the same kernels whenever its inputs have the same shapes, element types and pixel pitches.
  /// Besides them it may use only tensors that stay where they are, such as parameters, and the caller raises the
  /// versions of those that it writes.
  using Work = std::function<Tensors(const Tensors& inputs)>;

  static constexpr int warmup_calls = 3;

  explicit Replay(Stream stream, bool enabled = true);

  /// `kind` tells apart different works. The next call of the same kind may overwrite the results, unless they are
  /// taken with `owned_copy`, and then raises their versions.
  Tensors run(int64_t kind, const Tensors& inputs, const Work& work);
  Tensor owned_copy(const Tensor& result) const;

  /// While so, the work must leave other streams alone.
  bool capturing() const { return capturing_; }
  /// Drops the graphs, and gives their memory back to the stream's pool.
  void clear();

 private:
  /// All that kernels can tell of an input, besides its values.
  struct Form {
    Shape shape;
    DType dtype;
    int64_t pitch = 1;
    int64_t first_channel = 0;  ///< Where it starts in pixels of that pitch.

    explicit Form(const Tensor& input);
    bool describes(const Tensor& input) const;
    Tensor make(const Stream& stream) const;
    bool operator==(const Form& other) const = default;
  };

  /// A tensor that a graph reads, and what was last copied into it.
  struct Slot {
    Tensor tensor;
    bool overwritten = false;  ///< By the graph itself.
    std::weak_ptr<Storage> source;
    Layout layout;
    uint64_t version = 0;

    void fill(const Tensor& input);
  };

  struct Entry {
    int64_t kind;
    std::vector<Form> forms;
    bool seen = false;
    int failures = 0;
    std::optional<MemoryPlan> plan;
    MemoryBlock lasting;
    std::vector<Slot> slots;
    Tensors results;
    std::function<void()> launch;

    void note_results_change() const;
  };

  Entry& entry_for(int64_t kind, const Tensors& inputs);
  Tensors rehearse(Entry& entry, const Tensors& inputs, const Work& work);
  void reserve(Entry& entry, const MemoryPlan& plan);
  void capture(Entry& entry, const MemoryPlan& plan, const Work& work);
  void try_to_capture(Entry& entry, const Work& work);

  Stream stream_;
  bool enabled_;
  bool capturing_ = false;
  MemoryBlock scratch_;
  size_t scratch_bytes_ = 0;
  std::list<Entry> entries_;  // The last used comes first.
};

}  // namespace kinet
