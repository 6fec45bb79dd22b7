#include <kinet/core/threads/thread_pool.h>

#include <unistd.h>

#include <condition_variable>

namespace kinet {
namespace {

// Kernels follow each other within microseconds, and waking a sleeping thread takes tens of them.
template <class Ready>
void spin_briefly(const Ready& ready) {
  for (int i = 0; i < 200 && !ready(); ++i) std::this_thread::yield();
}

}  // namespace

/// The threads of one process, and all that they wait on.
class ThreadPool::Workers {
 public:
  explicit Workers(int threads) : threads_(threads), shares_(threads) {}
  ~Workers();

  bool is_inherited() const { return process_ != getpid(); }
  void run(const Job& job);

 private:
  /// A thread starts on its own run of the tasks, and then helps with the others'. So it mostly meets the part of a
  /// tensor that the kernel before left in its cache.
  struct alignas(64) Share {
    std::atomic<int64_t> next = 0;
    int64_t end = 0;
  };

  void take_tasks(const Job& job, int worker);
  void serve(int worker);

  pid_t process_ = getpid();
  int threads_;
  std::vector<std::thread> helpers_;
  std::vector<Share> shares_;

  std::mutex mutex_;
  std::condition_variable wake_;
  std::condition_variable idle_;
  const Job* job_ = nullptr;  // Null once workers may no longer join it.
  // These two change under the mutex. They are atomic so that a thread can spin on them before it sleeps.
  std::atomic<uint64_t> generation_ = 0;
  std::atomic<int> helping_ = 0;
  bool closing_ = false;
};

ThreadPool::Workers::~Workers() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
    ++generation_;
  }
  wake_.notify_all();
  for (std::thread& worker : helpers_) worker.join();
}

void ThreadPool::Workers::run(const Job& job) {
  std::unique_lock lock(mutex_);
  try {
    for (auto worker = static_cast<int>(helpers_.size()) + 1; worker < threads_; ++worker) {
      helpers_.emplace_back([this, worker] { serve(worker); });
    }
  } catch (const std::system_error&) {
    // The system grants no more threads. Those that did start give the same result.
  }
  for (int i = 0; i < threads_; ++i) {
    shares_[i].next = (job.tasks * i + threads_ - 1) / threads_;
    shares_[i].end = (job.tasks * (i + 1) + threads_ - 1) / threads_;
  }
  job_ = &job;
  ++generation_;
  lock.unlock();
  wake_.notify_all();

  take_tasks(job, 0);

  const auto finished = [this] { return helping_ == 0; };
  spin_briefly(finished);
  lock.lock();
  job_ = nullptr;
  idle_.wait(lock, finished);
}

void ThreadPool::Workers::take_tasks(const Job& job, int worker) {
  for (int i = 0; i < threads_; ++i) {
    Share& share = shares_[(worker + i) % threads_];
    for (int64_t task = 0; share.next < share.end && (task = share.next++) < share.end;)
      job.call(job.body, task, worker);
  }
}

void ThreadPool::Workers::serve(int worker) {
  uint64_t seen = 0;
  const auto called = [&] { return generation_ != seen; };
  while (true) {
    spin_briefly(called);
    std::unique_lock lock(mutex_);
    wake_.wait(lock, called);
    if (closing_) return;
    seen = generation_;
    const Job* job = job_;
    if (job == nullptr) continue;
    ++helping_;
    lock.unlock();
    take_tasks(*job, worker);
    lock.lock();
    if (--helping_ == 0) idle_.notify_one();
  }
}

ThreadPool::ThreadPool(int threads) : threads_(threads) {}
ThreadPool::~ThreadPool() { abandon_if_forked(); }

// A child has none of its parent's threads. Joining them, or destroying what they wait on, would never end.
void ThreadPool::abandon_if_forked() {
  if (workers_ && workers_->is_inherited()) std::ignore = workers_.release();
}

void ThreadPool::run(const Job& job) {
  if (inspector_) return inspector_(job.tasks, [&](int64_t task) { job.call(job.body, task, 0); });
  if (threads_ == 1 || job.tasks <= 1 || busy_.test_and_set(std::memory_order_acquire)) {
    for (int64_t task = 0; task < job.tasks; ++task) job.call(job.body, task, 0);
    return;
  }
  abandon_if_forked();
  if (!workers_) workers_ = std::make_unique<Workers>(threads_);
  workers_->run(job);
  busy_.clear(std::memory_order_release);
}

}  // namespace kinet
