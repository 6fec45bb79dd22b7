#pragma once

#include <kinet/autograd/op.h>

namespace kinet {

/// A storage's gradient. It does not hold the storage, so values that no op saved are freed before backward.
struct Gradient {
  Stream stream;
  Shape shape;
  bool is_leaf = false;
  /// A leaf: the last tape to read it, and its first op there. Otherwise: the tape that computed it.
  uint64_t tape = 0;
  size_t first_use = 0;
  const char* producer = nullptr;
  Tensor buffer;         ///< Made, as zeros, when a gradient first arrives.
  bool reached = false;  ///< Whether one has arrived since `zero_grad`.

  Tensor view(const Layout& layout);
};

struct TapeNode {
  CallSite site;
  Target out;
  bool overwrote;  ///< Earlier contents of `out` were recorded too, and must not get its gradient.
  bool aliased;    ///< An input overlaps `out`.
  std::function<void(Backward&)> propagate;
};

struct Tape {
  uint64_t id = next_id();
  std::vector<TapeNode> nodes;
  int no_grad_depth = 0;
  int anomaly_depth = 0;
  /// In anomaly mode: what each running op's next kernel writes.
  std::vector<std::pair<const CallSite*, Tensor>> unchecked;

  static Tape& current();
  static uint64_t next_id();
};

}  // namespace kinet
