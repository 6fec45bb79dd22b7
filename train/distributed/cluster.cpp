#include <kinet/core/base/option.h>
#include <kinet/core/base/parse.h>
#include <kinet/train/distributed/cluster.h>

namespace kinet {

int launched_processes() {
  // Open MPI, MPICH and srun. A batch script's own shell has SLURM_NTASKS but is no step, so that is not asked.
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const int count = environment_int(name, 0); count > 0) return count;
  }
  return 1;
}

std::string for_a_run_in_each_process() {
  return text(" For a run of its own in each process, give ", option_or("independent", "no cluster"), ".");
}

void refuse_torch_launchers() {
  const int count = environment_int("WORLD_SIZE", 1);
  if (count <= 1 || (launched_processes() > 1 && environment("TORCHELASTIC_RUN_ID").empty())) return;
  fail<UsageError>("WORLD_SIZE is ", count,
                   ", as torchrun and Kubeflow's PyTorchJob set it, but kinet cannot join their "
                   "processes, and each would train alone. On one host, start one process with ",
                   option("gpus", "N"), ". On several, use mpirun, srun or Kubeflow's MPIJob.",
                   for_a_run_in_each_process());
}

}  // namespace kinet
