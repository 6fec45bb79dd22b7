#include <kinet/core/base/error.h>
#include <kinet/core/stream_backend.h>

namespace kinet {

std::optional<bool> Fusion::verdict(const std::string& work) const {
  const std::lock_guard lock(mutex_);
  const auto found = verdicts_.find(work);
  return found != verdicts_.end() ? std::optional(found->second) : std::nullopt;
}

void Fusion::note(Trial trial, Precision precision) {
  constexpr size_t most_trials = 4096;  // A model needs about fifty for each size.
  const std::lock_guard lock(mutex_);
  if (trials_.size() == most_trials) {
    trials_.clear();
    verdicts_.clear();
  }
  const bool failed = trial.fails(precision);
  if (failed && failure_.empty()) {
    const std::string what = trial.refusal.empty() ? text("differs from its ", trial.other, " form by ", trial.error)
                                                   : text("was refused (", trial.refusal, ")");
    failure_ = text("The fused kernel for ", trial.work, " ", what,
                    trial.other == "cuDNN" ? ". One of the two is wrong, and kinet's own is used; doctor tests it."
                                           : ", so the unfused form is used. The results are right, but slower.",
                    " Please report this.");
  }
  verdicts_[trial.work] = !failed;
  trials_.push_back(std::move(trial));
}

std::vector<Trial> Fusion::trials() const {
  const std::lock_guard lock(mutex_);
  return trials_;
}

std::string Fusion::failure() const {
  const std::lock_guard lock(mutex_);
  return failure_;
}

Fusion& fusion_of(const Stream& stream) { return stream.backend().fusion(); }

}  // namespace kinet
