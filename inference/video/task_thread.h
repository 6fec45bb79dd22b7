#pragma once

#include <kinet/core/threads/channel.h>

#include <functional>
#include <thread>

namespace kinet {

/// A thread that runs tasks in order, until one throws. Its destructor waits for those that are left.
class TaskThread {
 public:
  TaskThread() = default;
  TaskThread(const TaskThread&) = delete;
  TaskThread& operator=(const TaskThread&) = delete;
  ~TaskThread() { join(); }

  /// So many tasks may be waiting before `add` waits.
  void set_backlog(size_t tasks) { tasks_.set_capacity(tasks); }
  /// Throws if an earlier task has failed.
  void add(std::function<void()> task) {
    if (!tasks_.send(std::move(task))) tasks_.check();
  }
  /// Waits for all tasks, and throws if one has failed. No more can be added.
  void finish() {
    join();
    tasks_.check();
  }

 private:
  void join() {
    tasks_.close();
    if (thread_.joinable()) thread_.join();
  }
  void work() try {
    while (const std::optional<std::function<void()>> task = tasks_.receive()) (*task)();
  } catch (...) {
    tasks_.close(std::current_exception());
  }

  Channel<std::function<void()>> tasks_{2};
  std::thread thread_{[this] { work(); }};
};

}  // namespace kinet
