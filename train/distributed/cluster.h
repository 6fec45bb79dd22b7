#pragma once

#include <kinet/core/base/api.h>
#include <kinet/core/threads/wait_callback.h>

#include <memory>
#include <span>
#include <string>

namespace kinet {

/// This process's place among those of one run.
struct ProcessPlace {
  int index = 0;
  int count = 1;
  int index_on_host = 0;
  int count_on_host = 1;
};

/// The processes of one run. All make the same calls in the same order, and get the same bits.
class KINET_API Cluster {
 public:
  virtual ~Cluster() = default;

  virtual ProcessPlace place() const = 0;
  virtual void sum(std::span<float> values, const WaitCallback& on_wait) = 0;
  virtual void sum(std::span<double> values, const WaitCallback& on_wait) = 0;
  /// Sends the first process's bytes to all.
  virtual void broadcast(std::span<std::byte> bytes, const WaitCallback& on_wait) = 0;

  /// Leaves a run that went well.
  virtual void leave() = 0;
  /// Ends every process of the run, this one included.
  virtual void end_all(int status) = 0;
};

/// How many processes mpirun or srun started, by the environment; 1 without a launcher.
KINET_API int launched_processes();

/// A sentence that names the way to do without a cluster, with a space before it.
KINET_API std::string for_a_run_in_each_process();

/// Throws `UsageError` if one of PyTorch's launchers has started several processes.
void refuse_torch_launchers();

/// Starts MPI if a launcher started several processes, and otherwise returns null. It gives up after `timeout`
/// seconds. It is in kinet::cluster, so that other programs do not depend on MPI.
KINET_API std::shared_ptr<Cluster> join_cluster(double timeout);

}  // namespace kinet
