#pragma once

#include <kinet/data/files/file.h>

namespace kinet::apps {

/// Linux gives a container's first process no default action for signals. This makes those that end others end it too.
void obey_signals_as_process_one();

/// From now on, a signal that ends the process first deletes what it has written towards `output`, and a closed pipe is
/// an error like any other. Call it before any thread starts. It also deletes what killed writers have left there.
void remove_unfinished_on_signal(const Path& output);

/// While this lives, a signal that ends the process also calls `action`, from another thread. There is one at a time.
class OnEndingSignal {
 public:
  explicit OnEndingSignal(std::function<void()> action);
  ~OnEndingSignal();
  OnEndingSignal(const OnEndingSignal&) = delete;
  OnEndingSignal& operator=(const OnEndingSignal&) = delete;
};

}  // namespace kinet::apps
