#include <kinet/apps/signals.h>
#include <kinet/data/files/output.h>
#include <unistd.h>
#include <mutex>

#include <csignal>
#include <thread>

namespace kinet::apps {

namespace {

std::mutex action_mutex;
std::function<void()> ending_action;

}  // namespace

OnEndingSignal::OnEndingSignal(std::function<void()> action) {
  const std::lock_guard lock(action_mutex);
  ending_action = std::move(action);
}

OnEndingSignal::~OnEndingSignal() {
  const std::lock_guard lock(action_mutex);
  ending_action = nullptr;
}

void obey_signals_as_process_one() {
  if (getpid() != 1) return;
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(number, [](int caught) { _exit(128 + caught); }) == SIG_IGN) std::signal(number, SIG_IGN);
  }
}

void remove_unfinished_on_signal(const Path& output) {
  std::signal(SIGPIPE, SIG_IGN);
  sigset_t ending;
  sigemptyset(&ending);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action {};
    sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&ending, number);  // nohup has its way.
  }
  pthread_sigmask(SIG_BLOCK, &ending, nullptr);
  std::error_code ignored;
  const Path place =
      std::filesystem::weakly_canonical(std::filesystem::absolute(output, ignored) / "name", ignored).parent_path();
  for (const Path& folder : {place, place.parent_path()}) remove_abandoned_files(folder);
  std::thread([ending, place] {
    int number = 0;
    sigwait(&ending, &number);
    const std::lock_guard lock(action_mutex);
    if (ending_action) ending_action();
    for (const Path& folder : {place, place.parent_path()}) remove_own_unfinished_files(folder);
    pthread_sigmask(SIG_UNBLOCK, &ending, nullptr);
    std::raise(number);
  }).detach();
}

}  // namespace kinet::apps
