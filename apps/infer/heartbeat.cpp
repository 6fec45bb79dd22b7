#include <kinet/apps/infer/heartbeat.h>

namespace kinet::apps {

Heartbeat::~Heartbeat() {
  {
    const std::lock_guard lock(mutex_);
    ended_ = true;
  }
  woken_.notify_one();
  thread_.join();
}

void Heartbeat::advance(double done, const std::string& status, bool milestone) {
  const std::lock_guard lock(mutex_);
  idle_seconds_ = 0;
  console_.progress(done_ = done, status_ = status, milestone);
}

void Heartbeat::beat() {
  std::unique_lock lock(mutex_);
  while (!woken_.wait_for(lock, std::chrono::seconds(1), [&] { return ended_; })) {
    if (++idle_seconds_ >= 3)
      console_.progress(done_, status_ + "; busy for " + format_duration(idle_seconds_), idle_seconds_ % 10 == 3);
  }
}

}  // namespace kinet::apps
