#include <kinet/core/base/error.h>
#include <kinet/core/base/option.h>
#include <kinet/train/optim/optimizer.h>
#include <kinet/train/optim/schedule.h>
#include <kinet/train/run/settings.h>

#include <set>

namespace kinet {
namespace {

template <class Number>
void require_range(const char* flag, Number value, double low, double high = 1e18) {
  if (static_cast<double>(value) >= low && static_cast<double>(value) <= high) return;
  fail<UsageError>(option(flag), " cannot be ", value, ". Give ", low, high < 1e18 ? text(" to ", high) : " or more",
                   ".");
}

template <class Number>
void require_range(const char* flag, const std::optional<Number>& value, double low, double high = 1e18) {
  if (value) require_range(flag, *value, low, high);
}

}  // namespace

bool is_placement_setting(const std::string& flag) {
  static const std::set<std::string> flags{"device",   "gpus",     "replicas", "threads",  "workers",
                                           "queue-mb", "cache-mb", "timeout",  "no-graphs"};
  return flags.contains(flag);
}

void validate(const TrainSettings& s) {
  require_range("batch-size", s.batch_size, 1, 65536);
  require_range("accumulate", s.accumulate, 1);
  require_range("steps", s.steps, 0);
  require_range("epochs", s.epochs, 1, 1e9);
  require_range("momentum", s.momentum, 0, 0.9999);
  require_range("weight-decay", s.weight_decay, 0);
  require_range("clip", s.clip, 0);
  require_range("lr", s.lr, 0, 3e38);
  require_range("final-lr", s.final_lr, 0, 3e38);
  require_range("warmup", s.warmup, 0);
  require_range("decay-every", s.decay_every, 1);
  require_range("decay-factor", s.decay_factor, 0, 1);
  require_range("skip-nonfinite", s.skip_nonfinite, 0);
  require_range("replicas", s.replicas, 1, 1024);
  require_range("threads", s.threads, 1, 4096);
  require_range("workers", s.workers, 0, 4096);
  require_range("queue-mb", s.queue_mb, 1, 1e9);
  require_range("cache-mb", s.cache_mb, 0, 1e9);
  require_range("timeout", s.timeout, 0.1);
  require_range("save-every", s.save_every, 0);
  require_range("log-every", s.log_every, 1);
  require_range("preview-every", s.preview_every, 0);
  require_range("val-every", s.val_every, 1);
  require_range("hold-out", s.hold_out, 0, 0.9);
  require_range("ema", s.ema, 0, 0.99999);
  if (s.crop) require_range("crop", std::max(s.crop->width, s.crop->height), 1, 16384);
  if (s.partial && s.weights.empty())
    fail<UsageError>(option("partial"), " needs weights to start from. Give ", option("weights"), " too.");
  if (!s.optimizer.empty()) parse_optimizer(s.optimizer);
  if (!s.schedule.empty()) parse_schedule(s.schedule);
  if (s.precision != "auto") parse_precision(s.precision);
}

}  // namespace kinet
