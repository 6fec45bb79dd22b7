#include <fcntl.h>
#include <kinet/tests/apps/process.h>
#include <kinet/train/distributed/deadline.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

namespace kinet::testing {

Words operator+(Words first, const Words& rest) {
  first.insert(first.end(), rest.begin(), rest.end());
  return first;
}

Words command(const std::string& name) { return {"env", "CUDA_VISIBLE_DEVICES=", KINET_BIN_DIR "/" + name}; }

Words emulated_command(const std::string& name) {
  return {"env", "KINET_EMULATED_GPUS=4", KINET_EMULATED_BIN_DIR "/" + name};
}

Words small_run(const Path& folder, int steps) {
  return {"--model=ifrnet-s", "--crop=32x32", "--log-every=1", "--threads=2", "--out", folder, "--steps", text(steps)};
}

::testing::AssertionResult Outcome::succeeded() const {
  return ::testing::AssertionResult(status == 0) << "status " << status << ":\n" << err;
}

::testing::AssertionResult Outcome::failed(int expected, const std::vector<std::string>& parts) const {
  const size_t error = err.find(": error: ");
  if (status != expected || error == std::string::npos || error != err.rfind(": error: ")) {
    return ::testing::AssertionFailure() << "status " << status << ":\n" << err;
  }
  return mentions(err.substr(error), parts);
}

Process::Process(const Words& words) {
  Words copies = words;
  std::vector<char*> arguments;
  for (std::string& word : copies) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, (streams_ / "out").c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, (streams_ / "err").c_str(), O_WRONLY | O_CREAT, 0600);
  const int error = posix_spawnp(&id_, arguments[0], &files, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) fail("cannot start ", words[0]);
}

// SIGTERM comes first, so that a launcher takes its processes with it.
Process::~Process() {
  signal(SIGTERM);
  for (Deadline grace(10); running(); std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    if (grace.passed()) signal(SIGKILL);
  }
}

bool Process::running() {
  int status = 0;
  rusage usage{};
  if (!status_ && wait4(id_, &status, WNOHANG, &usage) == id_) {
    resident_kb_ = usage.ru_maxrss;
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return !status_;
}

void Process::signal(int number) {
  if (running()) kill(id_, number);
}

void Process::wait_until(const std::function<bool()>& condition) {
  for (Deadline deadline(300); !condition(); std::this_thread::sleep_for(std::chrono::milliseconds(2))) {
    if ((!running() || deadline.passed()) && !condition()) fail("waited in vain:\n", read_file(streams_ / "err"));
  }
}

void Process::wait_for_step(const Path& folder, int64_t step) {
  wait_until([&, log = folder / "metrics.jsonl"] {
    const std::string lines = is_file(log) ? read_file(log) : "";
    return std::count(lines.begin(), lines.end(), '\n') >= step;
  });
}

Outcome Process::wait() {
  wait_until([&] { return !running(); });
  return {status_.value(), read_file(streams_ / "out"), read_file(streams_ / "err"), resident_kb_};
}

}  // namespace kinet::testing
