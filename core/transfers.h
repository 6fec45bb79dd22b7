#pragma once

#include <kinet/core/tensor.h>

namespace kinet {

/// Copies between the host and a stream through pinned memory, so that the host waits once, and only when it says so.
/// On the CPU nothing is copied.
class Transfers {
 public:
  /// Pinning memory takes longer than one copy gains by it, so a `single` one uses pageable memory.
  enum Use : uint8_t { repeated, single };

  explicit Transfers(const Stream& stream, Use use = repeated);

  const Stream& stream() const { return stream_; }
  /// For the tensors that `upload` takes.
  const Stream& host() const { return host_; }

  /// `source` is dense, and must not be written again before `wait`.
  Tensor upload(const Tensor& source);
  /// `source` is dense. The host may read the result after `wait`.
  Tensor download(const Tensor& source);
  /// Whether a copy may still be under way.
  bool pending() const { return !in_use_.empty(); }
  /// Waits for all that is in the stream.
  void wait();

 private:
  Tensor copy(const Tensor& source, const Stream& to);

  Stream stream_;
  Stream host_;
  std::vector<Tensor> in_use_;  // The host's side of each copy since the last wait.
};

}  // namespace kinet
