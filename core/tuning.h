#pragma once

#include <kinet/core/base/error.h>
#include <kinet/core/stream.h>

#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

// What autograd/tuner.h has found out about a GPU. A work is an op with its options and shapes, and a form is one way
// to run it.
namespace kinet {

/// The device would not take a launch, as for its shared memory. Unlike after a kernel's fault, it stays usable.
class RefusedLaunch : public Error {
 public:
  using Error::Error;
};

/// One of NVIDIA's libraries is missing, or has no kernel for the work. Nothing has been enqueued.
class Unavailable : public Error {
 public:
  using Error::Error;
};

/// How one form of a work fared.
struct Trial {
  std::string form;
  std::optional<double> error = {};  ///< Relative to the norm of the plain form's result, if that could run.
  double seconds = 0;
  std::string fault = {};  ///< Why it was dropped, if it was wrong or refused.
};

struct TunedWork {
  std::string work;
  std::string choice;
  std::vector<Trial> trials;
};

/// The choices for one card, driver and build, as a process shares them.
class ChoiceFile;

/// A stream's settings for the tuner, and its choices.
class Tuning {
 public:
  bool fuses = false;  ///< Ops may offer their fused forms.
  /// Convolutions may offer sums in fp16. Only GeForce chips are faster with those.
  bool sums_in_half = false;
  bool recalls = false;  ///< A work takes the form that was chosen for it before.
  bool enabled = false;  ///< A work without one is tuned. Otherwise it takes its first form.
  /// For tests: without tuning, a work takes the first form whose name contains this, if it has one.
  std::string preferred;

  /// Shares choices with other streams, and with other processes through the file at `path`, unless that is empty.
  void share(const std::string& path);
  /// Tunes every work anew, and keeps the choices to itself.
  void start_afresh();

  std::optional<std::string> choice(const std::string& work);
  /// Returns the choice that holds, which is another stream's if that came first. `replaced` is one that cannot run.
  std::string note(TunedWork tuned, const std::optional<std::string>& replaced);

  /// What this stream has tuned itself.
  std::vector<TunedWork> log() const;
  /// A sentence for people about the first form of this stream's works that was dropped. Empty if none was.
  std::string failure() const;

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<ChoiceFile> file_;
  std::vector<TunedWork> log_;
  std::string failure_;
};

Tuning& tuning_of(const Stream& stream);

/// A GPU's time for one call of `work`, which must have run before. The host's part does not count.
double device_seconds(const Stream& stream, const std::function<void()>& work);

}  // namespace kinet
