#pragma once

#include <kinet/core/base/error.h>
#include <kinet/train/distributed/cluster.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

namespace kinet {

/// Something that can fail behind a replica's back, and block it: a communicator. Another thread calls these.
class Watched {
 public:
  virtual ~Watched() = default;
  /// Throws if it has failed. Does not wait.
  virtual void poll() = 0;
  /// Releases whatever waits on it.
  virtual void abort() noexcept = 0;
};

/// The replicas of a run, as one process sees them. They wait for each other's threads here, never for a device.
/// Every wait ends at a deadline, or as soon as any replica of the process has failed.
///
/// `member` is a replica's number within its process. All replicas make the same calls in the same order.
class Team {
 public:
  Team(int members, std::shared_ptr<Cluster> cluster, double timeout);

  /// The number of replicas in all processes.
  int size() const { return members_ * process_.count; }
  int rank_of(int member) const { return process_.index * members_ + member; }

  /// Waits for the other replicas of this process.
  void meet(int member);
  /// Waits for the replicas of all processes.
  void meet_all(int member);
  /// An all-reduce, which adds in one order, so that all get the same bits.
  void sum(int member, std::span<float> values);
  void sum(int member, std::span<double> values);
  /// Sends rank 0's bytes to all.
  void broadcast(int member, std::span<std::byte> bytes);

  /// For a wait outside the team. It throws after the timeout, counted from now, or once a replica has failed.
  WaitCallback wait_callback() const;

  /// Runs `body(member)` on a thread for each replica, and watches over them. Throws the first failure, once the
  /// others have ended. A thread that is stuck in the system is left behind, so `body` must own all that it uses.
  static void run(const std::shared_ptr<Team>& team, const std::function<void(int)>& body);

  /// Ends the run with this error, unless it has already failed.
  void fail(std::exception_ptr error);
  /// Throws if the run has failed.
  void check() const;
  /// Tells the watchdog that work goes on.
  void note_progress() { ++progress_; }
  void watch(std::shared_ptr<Watched> watched);

 private:
  using Joint = std::function<void(const std::vector<void*>& buffers)>;

  /// The last replica to arrive calls `joint` with the buffers of all, while the others wait.
  void gather(int member, void* buffer, const Joint& joint);
  template <class Number>
  void add_up(int member, std::span<Number> values);
  void supervise();
  std::vector<std::shared_ptr<Watched>> watched() const;

  int members_;
  std::shared_ptr<Cluster> cluster_;
  ProcessPlace process_;
  double timeout_;
  std::atomic<uint64_t> progress_ = 0;
  std::atomic<bool> failed_ = false;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::condition_variable ended_;
  std::exception_ptr failure_;
  std::vector<std::shared_ptr<Watched>> watched_;
  int running_ = 0;
  std::vector<void*> buffers_;
  std::vector<bool> arrived_;
  bool joint_running_ = false;
  uint64_t meetings_ = 0;
};

}  // namespace kinet
