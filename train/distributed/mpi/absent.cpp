// Stands in for this folder in a build without MPI.
#include <kinet/core/base/error.h>
#include <kinet/core/base/option.h>
#include <kinet/train/distributed/cluster.h>

namespace kinet {

std::shared_ptr<Cluster> join_cluster(double /*timeout*/) {
  if (launched_processes() == 1) return nullptr;
  fail("this is one of ", launched_processes(), " processes, but kinet was built without MPI. Install libopenmpi-dev ",
       "and build again, or start one process with ", option("gpus", "N"), ".", for_a_run_in_each_process());
}

}  // namespace kinet
