// Runs that are killed, signalled, short of disk, or long.
#include <kinet/core/base/random.h>
#include <kinet/tests/apps/process.h>
#include <kinet/tests/support/data_sets.h>
#include <kinet/tests/support/metrics_log.h>
#include <kinet/train/distributed/deadline.h>
#include <kinet/train/run/checkpoint.h>

#include <algorithm>
#include <csignal>
#include <thread>

namespace kinet::testing {
namespace {

Words resume(const Path& folder) { return command("train") + Words{"--resume", folder}; }

TEST(Survival, TwentyKillsChangeNoBit) {
  constexpr int steps = 150;
  const TemporaryFolder folder;
  write_video(folder / "frames", 9, {48, 40});
  const Words flags{"--batch-size=2", "--save-every=4", "--data", folder / "frames"};
  Stopwatch stopwatch;
  ASSERT_TRUE(run(command("train") + small_run(folder / "whole", steps) + flags).succeeded());
  const double seconds_a_step = stopwatch.lap() / steps;

  const Path killed = folder / "killed";
  Random random(7);
  int kills = 0;
  for (int kill = 0; kill < 20; ++kill) {
    Process process(kill == 0 ? command("train") + small_run(killed, steps) + flags : resume(killed));
    // Every other kill comes while it starts up.
    if (kill % 2 == 0) process.wait_for_step(killed, 1 + 5 * kill);
    std::this_thread::sleep_for(std::chrono::duration<double>(random.uniform(0, 6) * seconds_a_step));
    process.signal(SIGKILL);
    const int status = process.wait().status;  // On a busy machine, the run may end before the signal comes.
    ASSERT_TRUE(status == 128 + SIGKILL || status == 0) << kill;
    kills += status == 0 ? 0 : 1;
  }
  EXPECT_GT(kills, 0);
  ASSERT_TRUE(run(resume(killed)).succeeded());
  EXPECT_TRUE(read_file(killed / "weights.safetensors") == read_file(folder / "whole/weights.safetensors"));
  EXPECT_TRUE(MetricsLog(killed).has_each_step_once(steps));
  EXPECT_TRUE(MetricsLog(killed).follows(MetricsLog(folder / "whole"), "loss", 0));
}

TEST(Survival, SignalsSaveAndExit) {
  for (const int number : {SIGINT, SIGTERM, SIGUSR1, SIGHUP}) {
    const TemporaryFolder folder;
    Process process(command("train") + small_run(folder.path(), 100000) + Words{"--batch-size=2", "--replicas=2"});
    process.wait_for_step(folder.path(), 3);
    if (number == SIGINT) {
      EXPECT_TRUE(run(resume(folder.path())).failed(1, {"another process is training"}));
    }
    process.signal(number);
    const Outcome outcome = process.wait();
    EXPECT_EQ(outcome.status, 75);
    EXPECT_TRUE(mentions(outcome.err, {"--resume " + folder.path().string()}));
    EXPECT_TRUE(MetricsLog(folder.path()).has_each_step_once(read_checkpoint(folder.path()).state.step));
  }
}

TEST(Survival, TheCommandThatBeganARunContinuesItAndNoOtherDoes) {
  const TemporaryFolder folder;
  const Words words = command("train") + small_run(folder.path(), 30) + Words{"--batch-size=1", "--optimizer=sgd"};
  Process process(words + Words{"--lr=1e-4"});
  process.wait_for_step(folder.path(), 1);
  process.signal(SIGTERM);
  process.wait();
  EXPECT_TRUE(run(words).failed(1, {"already holds a run", "differs in --lr"}));
  const Outcome again = run(words + Words{"--lr=1e-4", "--threads=1"});
  EXPECT_TRUE(again.succeeded());
  EXPECT_TRUE(mentions(again.err, {"Resuming", "1 thread", "Finished at step 30"}));
  EXPECT_TRUE(MetricsLog(folder.path()).has_each_step_once(30));
}

TEST(Survival, AFullDiskKeepsTheLastCheckpoint) {
  const TemporaryFolder folder;
  ASSERT_TRUE(run(command("train") + small_run(folder.path(), 2) + Words{"--batch-size=1"}).succeeded());
  const std::string before = read_file(folder / checkpoint_name);
  const Words more = resume(folder.path()) + Words{"--steps=4"};
  EXPECT_TRUE(run(Words{"prlimit", "--fsize=20000000"} + more).failed(1, {folder / checkpoint_name}));
  EXPECT_TRUE(read_file(folder / checkpoint_name) == before);
  EXPECT_TRUE(run(more).succeeded());
}

double resident_megabytes(pid_t process) {
  for (const std::string& line : read_lines(text("/proc/", process, "/status"))) {
    if (line.starts_with("VmRSS:")) return std::stod(line.substr(6)) / 1000;
  }
  fail("process ", process, " has ended");
}

TEST(Survival, MemoryIsFlatOverTwoThousandSteps) {
  const TemporaryFolder folder;
  write_vimeo(folder / "vimeo", 20, 1, {96, 64});
  write_video(folder / "mine", 20, {50, 70});
  const Words flags{"--data",
                    text((folder / "vimeo").string(), "+", (folder / "mine").string()),
                    "--val=none",
                    "--batch-size=1",
                    "--workers=96",
                    "--queue-mb=8",
                    "--save-every=250",
                    "--preview-every=250",
                    "--freeze=decoder2,decoder3,decoder4"};
  Process process(command("train") + small_run(folder / "run", 100000) + flags);
  std::vector<double> resident;
  for (const int step : {600, 1100, 1600, 2100}) {
    process.wait_for_step(folder / "run", step);
    resident.push_back(resident_megabytes(process.id()));
  }
  process.signal(SIGTERM);
  EXPECT_TRUE(mentions(process.wait().err, {"96 threads and a queue of at most "}));
  EXPECT_LT(*std::max_element(resident.begin(), resident.end()), 1.05 * resident[0]) << join(resident);
  RecordProperty("resident_mb", join(resident));
}

}  // namespace
}  // namespace kinet::testing
