#pragma once

#include <kinet/autograd/op.h>

namespace kinet {

/// The values of a saved tensor. Those that are cheap to compute are held weakly, and computed again if they are gone.
struct SavedValues {
  std::shared_ptr<Storage> held;
  std::weak_ptr<Storage> original;
  std::function<std::shared_ptr<Storage>()> recompute;
  Shape shape;           ///< Of the storage.
  uint64_t version = 0;  ///< The storage's version whose values `recompute` gives.
  int depth = 0;         ///< The recomputations in a row that this one may set off.

  /// From now on, holds the original if it still exists.
  void hold_original();
  const std::shared_ptr<Storage>& get();
};

/// Makes a gradient flow to the tensor and its views.
void attach_gradient(const Tensor& tensor, std::unique_ptr<Gradient::Leaf> leaf = {});

/// A recorded op. The tensor that it wrote holds it, and so do the ops that came to depend on it.
struct TapeNode {
  uint64_t number = 0;  ///< Later ops have higher ones.
  CallSite site;
  Target out;
  bool overwrote = false;  ///< Earlier contents of `out` were recorded too, and must not get its gradient.
  bool aliased = false;    ///< An input overlaps `out`.
  std::function<void(Backward&)> propagate;
  std::vector<std::weak_ptr<Saved>> copied_on_write;  ///< What `Op::save_or_copy` has saved of its result.
  std::vector<std::shared_ptr<TapeNode>> parents;
  std::vector<std::shared_ptr<Gradient>> leaves;  ///< Those that it reads, in the order in which they are locked.

  // These come before `propagate`, each for a view of the storage of `out`.
  std::vector<std::pair<Layout, GradientHook>> hooks;
  std::vector<std::pair<Layout, Tensor>> retained;  ///< With the sums that their gradients are added to.

  std::shared_ptr<SavedValues> recomputable;  ///< Its result, if that can be recomputed from what it saved.

  TapeNode() = default;
  TapeNode(const TapeNode&) = delete;
  TapeNode& operator=(const TapeNode&) = delete;
  ~TapeNode() { release(); }

  /// Drops what it saved, and its hold on other ops. No gradient can then pass it.
  void release();
  bool is_released() const { return !propagate; }
};

/// What a thread knows of the ops that it records.
struct Tape {
  std::vector<std::weak_ptr<TapeNode>> recorded;
  int no_grad_depth = 0;
  int anomaly_depth = 0;
  bool capturing = false;  ///< A CUDA graph.
  /// In anomaly mode: what each running op's next kernel writes.
  std::vector<std::pair<const CallSite*, Tensor>> unchecked;
  /// If set, it gets each input of an op that could have a gradient, also under `NoGrad`.
  std::vector<Tensor>* inputs_seen = nullptr;

  static Tape& current();
  /// A new op, with its number.
  std::shared_ptr<TapeNode> add();
};

}  // namespace kinet
