// IFRNet on several replicas, in one process or under mpirun.
#include <kinet/tests/apps/process.h>
#include <kinet/tests/support/metrics_log.h>
#include <kinet/train/run/checkpoint.h>

#include <csignal>

namespace kinet::testing {
namespace {

// Two processes that keep to loopback. Each writes its id to `folder`/rank-N.
Words mpirun(const Path& folder, const Words& words) {
  return Words{Path(KINET_SOURCE_DIR) / "tests/apps/mpirun", KINET_MPIRUN, "-n", "2", "--bind-to", "none"} +
         Words{"sh", "-c", R"(echo $$ > "$0/rank-$OMPI_COMM_WORLD_RANK"; exec "$@")", folder} + words;
}

class Parallel : public ::testing::Test {
 protected:
  // The matrix products of Muon, which a first run uses, take long in the emulator.
  Words flags(int steps) const {
    return small_run(folder / "run", steps) + Words{"--batch-size=5", "--optimizer=adamw", "--recipe=synthetic"};
  }

  void expect_one_replicas_losses(const Words& words, const std::string& description) const {
    const Outcome outcome = run(words + Words{"--precision=fp32"});
    ASSERT_TRUE(outcome.succeeded());
    EXPECT_TRUE(mentions(outcome.err, {description}));
    ASSERT_TRUE(run(command("train") + flags(5) + Words{"--out", folder / "alone"}).succeeded());
    EXPECT_TRUE(MetricsLog(folder / "run").follows(MetricsLog(folder / "alone"), "loss", 1e-4));
  }

  // Sends the second rank a signal once step 3 is logged. The run must end, and then resume in one process.
  Outcome after_signalling_a_rank(const Words& train, int number, const Words& extra = {}) const {
    Process launcher(mpirun(folder.path(), train + flags(100000) + Words{"--save-every=2"} + extra));
    launcher.wait_for_step(folder / "run", 3);
    kill(std::stoi(read_file(folder / "rank-1")), number);
    Outcome outcome = launcher.wait();
    const int64_t steps = read_checkpoint(folder / "run").state.step + 1;
    EXPECT_GE(steps, 3);
    EXPECT_TRUE(
        run(command("train") + Words{"--resume", folder / "run", "--device=cpu", "--steps", text(steps)}).succeeded());
    EXPECT_TRUE(MetricsLog(folder / "run").has_each_step_once(steps));
    return outcome;
  }

  const TemporaryFolder folder;
  // The stand-in for NCCL leaves files behind when it is killed.
  const ScopedVariable scratch{"TMPDIR", folder.path()};
};

using EmulatedParallel = Parallel;
using Mpi = Parallel;
using EmulatedMpi = Parallel;

TEST_F(Parallel, TwoReplicas) {
  expect_one_replicas_losses(command("train") + flags(5) + Words{"--replicas=2"}, "2 replicas");
}

TEST_F(EmulatedParallel, FourGpus) {
  expect_one_replicas_losses(emulated_command("train") + flags(5) + Words{"--gpus=4"},
                             "cuda:0, cuda:1, cuda:2, cuda:3");
}

TEST_F(EmulatedParallel, GpusTwoAndThree) {
  expect_one_replicas_losses(emulated_command("train") + flags(5) + Words{"--gpus=2,3"}, "on cuda:2, cuda:3");
}

TEST_F(EmulatedParallel, AFaultOnOneGpuEndsAll) {
  const Words words = Words{"env", "KINET_EMULATED_FAULT_LAUNCH=1500"} + emulated_command("train");
  EXPECT_TRUE(run(words + flags(5) + Words{"--gpus=2"}).failed(1, {"illegal memory access", "KINET_SYNC=1"}));
}

TEST_F(Mpi, TwoProcesses) {
  expect_one_replicas_losses(mpirun(folder.path(), command("train") + flags(5)), "2 processes");
}

TEST_F(EmulatedMpi, TwoProcesses) {
  expect_one_replicas_losses(mpirun(folder.path(), emulated_command("train") + flags(5)), "2 processes");
}

TEST_F(Mpi, AKilledRankEndsTheRun) {
  const Outcome outcome = after_signalling_a_rank(command("train"), SIGKILL);
  EXPECT_NE(outcome.status, 0);
  EXPECT_TRUE(mentions(outcome.out + outcome.err, {"rank 1", "signal 9"}));
}

TEST_F(EmulatedMpi, AKilledRankEndsTheRun) {
  const Outcome outcome = after_signalling_a_rank(emulated_command("train"), SIGKILL);
  EXPECT_NE(outcome.status, 0);
  EXPECT_TRUE(mentions(outcome.out + outcome.err, {"rank 1", "signal 9"}));
}

TEST_F(Mpi, ARankThatFallsSilentEndsTheRunAtTheDeadline) {
  const Outcome outcome = after_signalling_a_rank(command("train"), SIGSTOP, {"--timeout=5"});
  EXPECT_NE(outcome.status, 0);
  EXPECT_TRUE(mentions(outcome.err, {"gave up after waiting 5 s for the other processes"}));
}

TEST_F(Mpi, ASignalToOneRankSavesAndEndsAll) {
  const Outcome outcome = after_signalling_a_rank(command("train"), SIGUSR1);
  EXPECT_EQ(outcome.status, 75);
  EXPECT_TRUE(mentions(outcome.err, {"Stopped and saved"}));
}

TEST_F(Mpi, ASweepIsRefusedAsOneRunAndMayOptOut) {
  const Words sweep =
      Words{"sh", "-c", R"(exec "$@" --seed=$OMPI_COMM_WORLD_RANK --out="$0$OMPI_COMM_WORLD_RANK")", folder / "sweep"} +
      command("train") + flags(1);
  const Outcome refused = run(mpirun(folder.path(), sweep));
  EXPECT_NE(refused.status, 0);
  EXPECT_TRUE(mentions(refused.err, {"disagree in --out, --seed,", "--independent"}));
  EXPECT_FALSE(is_folder(folder / "sweep0"));
  ASSERT_TRUE(run(mpirun(folder.path(), sweep + Words{"--independent"})).succeeded());
  EXPECT_EQ(read_checkpoint(folder / "sweep1").settings.seed, 1);
}

TEST_F(Parallel, TorchrunIsRefusedByName) {
  const Words words = Words{"env", "RANK=1", "WORLD_SIZE=2"} + command("train") + flags(1);
  EXPECT_TRUE(run(words).failed(2, {"torchrun", "--gpus", "mpirun"}));
  EXPECT_TRUE(run(words + Words{"--independent"}).succeeded());
}

}  // namespace
}  // namespace kinet::testing
