#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace kinet {

/// Runs numbered tasks on a fixed set of threads, the caller's among them. A forked child gets threads of its own.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int threads() const { return threads_; }

  /// Calls `body(task, worker)` for each task in 0..tasks-1 and waits. `worker`, below `threads()`, picks scratch
  /// memory; no result may depend on it. `body` must not throw. If the pool is busy, the caller does all the work.
  template <class Body>
  void run(int64_t tasks, const Body& body) {
    run({tasks, &body, [](const void* b, int64_t task, int worker) { (*static_cast<const Body*>(b))(task, worker); }});
  }

  /// For measuring how work is divided. While one is set, it gets each job in place of the threads, and calls its
  /// tasks.
  using Inspector = std::function<void(int64_t tasks, const std::function<void(int64_t task)>& call)>;
  void inspect(Inspector inspector) { inspector_ = std::move(inspector); }

 private:
  struct Job {
    int64_t tasks;
    const void* body;
    void (*call)(const void*, int64_t, int);
  };

  class Workers;

  void run(const Job& job);
  void abandon_if_forked();

  int threads_;
  std::unique_ptr<Workers> workers_;  // Made by the first job that can use it.
  std::atomic_flag busy_;
  Inspector inspector_;
};

}  // namespace kinet
