#include <kinet/core/base/error.h>
#include <kinet/core/base/option.h>
#include <kinet/train/distributed/deadline.h>
#include <kinet/train/distributed/team.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace kinet {
namespace {

constexpr auto poll_interval = std::chrono::milliseconds(20);

/// How long the other threads get to end after a failure, in seconds.
constexpr double grace = 5;

Error timed_out(double timeout, const std::string& awaited) {
  return Error(text("gave up after waiting ", timeout, " s for ", awaited, ". If that is only slow, raise ",
                    option("timeout"), "."));
}

}  // namespace

Team::Team(int members, std::shared_ptr<Cluster> cluster, double timeout)
    : members_(members),
      cluster_(std::move(cluster)),
      process_(cluster_ ? cluster_->place() : ProcessPlace()),
      timeout_(timeout),
      buffers_(members),
      arrived_(members) {}

void Team::fail(std::exception_ptr error) {
  const std::lock_guard lock(mutex_);
  if (!failed_.exchange(true)) failure_ = std::move(error);
  changed_.notify_all();
}

void Team::check() const {
  if (failed_) throw Error("another replica has failed");
}

WaitCallback Team::wait_callback() const {
  return [this, deadline = Deadline(timeout_)](const std::string& awaited) mutable {
    check();
    if (deadline.passed()) throw timed_out(timeout_, awaited);
  };
}

void Team::gather(int member, void* buffer, const Joint& joint) {
  std::unique_lock lock(mutex_);
  check();
  buffers_[member] = buffer;
  arrived_[member] = true;
  const auto absent = [&] {
    return static_cast<int>(std::find(arrived_.begin(), arrived_.end(), false) - arrived_.begin());
  };
  if (absent() == members_) {
    joint_running_ = true;
    lock.unlock();
    try {
      joint(buffers_);
    } catch (...) {
      fail(std::current_exception());
    }
    lock.lock();
    joint_running_ = false;
    arrived_.assign(members_, false);
    ++meetings_;
    changed_.notify_all();
  } else {
    // Nobody leaves while the joint work uses the buffers. The deadline is a little later than that of other waits,
    // because a replica that is itself waiting can name the cause.
    Deadline deadline(1.1 * timeout_ + 0.2);
    for (const uint64_t meeting = meetings_; meetings_ == meeting && (joint_running_ || !failed_);) {
      changed_.wait_for(lock, poll_interval);
      if (meetings_ == meeting && !joint_running_ && deadline.passed() && !failed_.exchange(true)) {
        failure_ = std::make_exception_ptr(timed_out(timeout_, text("replica ", rank_of(absent()))));
      }
    }
  }
  check();
  note_progress();
}

void Team::meet(int member) {
  gather(member, nullptr, [](const std::vector<void*>&) {});
}

void Team::meet_all(int member) {
  double nothing = 0;
  sum(member, std::span(&nothing, 1));
}

template <class Number>
void Team::add_up(int member, std::span<Number> values) {
  gather(member, values.data(), [&](const std::vector<void*>& buffers) {
    const std::span total(static_cast<Number*>(buffers[0]), values.size());
    for (int other = 1; other < members_; ++other) {
      std::transform(total.begin(), total.end(), static_cast<Number*>(buffers[other]), total.begin(), std::plus());
    }
    if (cluster_) cluster_->sum(total, wait_callback());
    for (int other = 1; other < members_; ++other)
      std::copy(total.begin(), total.end(), static_cast<Number*>(buffers[other]));
  });
}

void Team::sum(int member, std::span<float> values) { add_up(member, values); }
void Team::sum(int member, std::span<double> values) { add_up(member, values); }

void Team::broadcast(int member, std::span<std::byte> bytes) {
  gather(member, bytes.data(), [&](const std::vector<void*>& buffers) {
    if (cluster_) cluster_->broadcast({static_cast<std::byte*>(buffers[0]), bytes.size()}, wait_callback());
    for (int other = 1; other < members_; ++other) std::memcpy(buffers[other], buffers[0], bytes.size());
  });
}

void Team::watch(std::shared_ptr<Watched> watched) {
  const std::lock_guard lock(mutex_);
  check();  // After a failure, nobody would abort it.
  watched_.push_back(std::move(watched));
}

std::vector<std::shared_ptr<Watched>> Team::watched() const {
  const std::lock_guard lock(mutex_);
  return watched_;
}

// Returns when the replicas have ended or the run has failed. The watchdog covers the waits that cannot be polled,
// such as a launch into a full queue or a write to a file server that has gone.
void Team::supervise() try {
  const double limit = 1.5 * timeout_ + 2;
  Deadline deadline(limit);
  for (uint64_t seen = 0;;) {
    {
      std::unique_lock lock(mutex_);
      if (running_ == 0 || failed_) return;
      ended_.wait_for(lock, poll_interval);
    }
    for (const auto& communicator : watched()) communicator->poll();
    if (const uint64_t now = progress_; std::exchange(seen, now) != now) deadline = Deadline(limit);
    if (deadline.passed()) throw timed_out(limit, "any replica to make progress; a GPU or a file system may hang");
  }
} catch (...) {
  fail(std::current_exception());
}

void Team::run(const std::shared_ptr<Team>& team, const std::function<void(int)>& body) {
  std::vector<std::thread> threads;
  const auto start = [&](std::function<void()> work) {
    try {
      const std::lock_guard lock(team->mutex_);
      threads.emplace_back([team, work = std::move(work)] {
        try {
          work();
        } catch (...) {
          team->fail(std::current_exception());
        }
        const std::lock_guard ending(team->mutex_);
        --team->running_;
        team->ended_.notify_all();
      });
      ++team->running_;
    } catch (...) {
      team->fail(std::current_exception());
    }
  };
  for (int member = 0; member < team->members_; ++member) start([body, member] { body(member); });
  try {
    std::thread([&] { team->supervise(); }).join();  // Polling changes a thread's current device.
  } catch (...) {
    team->fail(std::current_exception());
  }
  if (team->failed_) {
    for (const auto& communicator : team->watched()) start([communicator] { communicator->abort(); });
  }

  std::unique_lock lock(team->mutex_);
  const bool ended =
      team->ended_.wait_for(lock, std::chrono::duration<double>(grace), [&] { return team->running_ == 0; });
  const std::exception_ptr failure = team->failure_;
  lock.unlock();
  for (std::thread& thread : threads) {
    if (ended) {
      thread.join();
    } else {
      thread.detach();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace kinet
