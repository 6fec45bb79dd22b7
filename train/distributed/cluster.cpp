#include <kinet/core/base/environment.h>
#include <kinet/core/base/option.h>
#include <kinet/train/distributed/cluster.h>

namespace kinet {

int launched_processes() { return env::mpi_processes(); }

std::string for_a_run_in_each_process() {
  return text(" For a run of its own in each process, give ", option_or("independent", "no cluster"), ".");
}

void refuse_torch_launchers() {
  const int count = env::torch_world_size();
  if (count <= 1 || (launched_processes() > 1 && !env::under_torchrun())) return;
  fail<UsageError>("WORLD_SIZE is ", count,
                   ", as torchrun and Kubeflow's PyTorchJob set it, but kinet cannot join their "
                   "processes, and each would train alone. On one host, start one process with ",
                   option("gpus", "N"), ". On several, use mpirun, srun or Kubeflow's MPIJob.",
                   for_a_run_in_each_process());
}

}  // namespace kinet
