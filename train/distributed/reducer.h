#pragma once

#include <kinet/core/tensor.h>
#include <kinet/train/distributed/team.h>

namespace kinet {

/// One replica's end of the exchange of dense float32 tensors. All replicas make the same calls in the same order.
class Reducer {
 public:
  virtual ~Reducer() = default;

  /// Each of these two starts after the work that is on the tensor's stream so far, and may run beside later work.
  virtual void broadcast(const Tensor& values) = 0;
  virtual void sum(const Tensor& values) = 0;

  /// Makes later work on the replica's stream wait for all that was started.
  virtual void join() {}

  /// Says that all exchanges are complete, so that it is no failure if the other replicas leave.
  virtual void finish() {}
};

/// NCCL for several GPUs; otherwise the team's own sums.
std::unique_ptr<Reducer> make_reducer(Team& team, int member, const Stream& stream);

/// Sums over NCCL. In a build without NCCL it throws.
std::unique_ptr<Reducer> make_nccl_reducer(Team& team, int member, const Stream& stream);

}  // namespace kinet
