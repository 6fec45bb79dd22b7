#include <kinet/autograd/ops.h>
#include <kinet/core/base/error.h>
#include <kinet/data/loader/feeder.h>
#include <kinet/train/losses.h>
#include <kinet/train/stepper.h>

namespace kinet {
namespace {

// 4 MB: enough to use a link's bandwidth, and little enough that most of the sum overlaps with backward.
constexpr int64_t bucket_values = 1 << 20;

std::vector<size_t> bucket_bounds(const FlatParameters& flat) {
  std::vector<size_t> bounds{flat.list().size()};
  for (size_t i = bounds[0] - 1; i > 0; --i) {
    if (flat.offset(bounds.back()) - flat.offset(i) >= bucket_values) bounds.push_back(i);
  }
  bounds.push_back(0);
  return bounds;
}

void start_copy(const Tensor& to, const Tensor& from) {
  from.stream().copy(to.write_bytes_once(), from.read_bytes(), from.numel() * size_of(from.dtype()));
}

}  // namespace

Stepper::Stepper(const Model& model, const Optimizer& optimizer, Team& team, int member, bool replayable)
    : model_(model), optimizer_(optimizer), team_(team), member_(member), bounds_(bucket_bounds(optimizer.flat())) {
  const Stream& stream = model.parameters().stream();
  if (replayable) replay_.emplace(stream);
  const Stream staging = Stream::staging(stream.device());
  host_losses_ = Tensor::empty(optimizer.flat().losses().shape(), staging);
  host_update_ = Tensor::empty(optimizer.result().shape(), staging, optimizer.result().dtype());
  reducer_ = make_reducer(team, member, stream);
  reducer_->broadcast(optimizer.flat().weights());
  reducer_->join();
  optimizer.flat().note_change();
  wait_for(stream.record(), team.wait_callback(), "the first replica's weights");
}

void Stepper::note_losses(const Losses& losses, float weight) {
  if (std::ssize(losses.terms) >= FlatParameters::loss_slots) {
    fail("a model may log ", FlatParameters::loss_slots - 1, " loss terms, not ", losses.terms.size());
  }
  const NoGrad unrecorded;
  const Tensor slots = optimizer_.flat().losses();
  accumulate(slots.select(0, 0), weight * losses.total);
  terms_.clear();
  for (const auto& [name, term] : losses.terms) {
    terms_.push_back(name);
    accumulate(slots.select(0, std::ssize(terms_)), weight * term);
  }
}

void Stepper::send_buckets(size_t count) {
  const FlatParameters& flat = optimizer_.flat();
  for (; sent_ < count; ++sent_) {
    const size_t first = bounds_[sent_ + 1];
    // The header lies just before the first parameter, so it travels with the last bucket.
    const int64_t begin = first == 0 ? 0 : flat.header_size() + flat.offset(first);
    reducer_->sum(flat.gradient_block().slice(0, begin, flat.header_size() + flat.offset(bounds_[sent_])));
  }
}

// A replayed step is one graph for each bucket, and the bucket is summed while the next graph runs.
void Stepper::send_finished_buckets() {
  while (unfinished_ > 0 && grad_is_final(optimizer_.flat().list()[unfinished_ - 1].value)) --unfinished_;
  const size_t before = finished_;
  while (finished_ + 2 < bounds_.size() && bounds_[finished_ + 1] >= unfinished_) ++finished_;
  if (finished_ == before || team_.size() == 1) return;
  if (!replay_ || !replay_->capturing()) return send_buckets(finished_);
  cut_graph(model_.parameters().stream(), [this, count = finished_] { send_buckets(count); });
}

void Stepper::compute_gradients(const NamedTensors& share, int batch_size, int passes, Random random, int first_sample,
                                int64_t step) {
  sent_ = 0;
  random_ = random;
  first_sample_ = first_sample;
  NamedTensors whole{{"step", full({}, static_cast<float>(step), model_.parameters().stream())}};
  if (const Tensor counts = model_.counts(share); counts.defined()) {
    reducer_->sum(counts);
    reducer_->join();
    whole["counts"] = counts;
  }
  if (replay_) {
    const std::array<NamedTensors, 2> parts{share, whole};
    Replay::Tensors inputs;
    for (const NamedTensors& part : parts) {
      for (const auto& entry : part) inputs.push_back(entry.second);
    }
    replay_->run(passes, inputs, [&](const Replay::Tensors& in) {
      std::array<NamedTensors, 2> named = parts;
      for (auto next = in.begin(); NamedTensors & part : named) {
        for (auto& entry : part) entry.second = *next++;
      }
      run_passes(named[0], named[1], batch_size, passes);
      return Replay::Tensors();
    });
    for (const Parameter& buffer : model_.parameters().buffers()) buffer.value.write_bytes_once();
    team_.note_progress();
  } else {
    run_passes(share, whole, batch_size, passes);
  }
  send_buckets(bounds_.size() - 1);
  reducer_->join();
}

void Stepper::run_passes(const NamedTensors& share, const NamedTensors& whole, int batch_size, int passes) {
  finished_ = 0;
  unfinished_ = bounds_[0];
  optimizer_.zero_grad();
  const int64_t count = share.begin()->second.size(0);
  const int64_t pieces = std::min<int64_t>(passes, count);
  for (int64_t pass = 0; pass < pieces; ++pass) {
    const int64_t begin = pass * count / pieces;
    const int64_t end = (pass + 1) * count / pieces;
    NamedTensors piece = whole;
    for (const auto& [name, tensor] : share) piece[name] = tensor.slice(0, begin, end);
    // Otherwise a loss is a mean over its piece, and the weights make the sum a mean over the batch.
    const float weight =
        whole.contains("counts") ? 1 : static_cast<float>(end - begin) / static_cast<float>(batch_size);
    const ScopedGenerator for_ops(random_, first_sample_ + begin, end - begin);
    const Losses losses = training_loss(model_, piece);
    note_losses(losses, weight);
    backward(losses.total, optimizer_.loss_gradient(losses.total, weight), [&] {
      team_.check();
      team_.note_progress();
      if (pass + 1 == pieces) send_finished_buckets();
    });
  }
  optimizer_.flat().note_reached();
}

void Stepper::update(double learning_rate) {
  optimizer_.step(learning_rate);
  start_copy(host_losses_, optimizer_.flat().losses());
  start_copy(host_update_, optimizer_.result());
  copied_ = model_.parameters().stream().record();
}

StepResult Stepper::result() const {
  wait_for(copied_, team_.wait_callback(), text("a step on ", model_.parameters().stream().device()));
  const std::vector<float> losses = host_losses_.to_vector();
  StepResult result{.loss = losses[0], .update = Optimizer::read_result(host_update_)};
  for (size_t i = 0; i < terms_.size(); ++i) result.terms[terms_[i]] = losses[i + 1];
  return result;
}

void Stepper::finish() {
  wait_for(model_.parameters().stream().record(), team_.wait_callback(), "the last exchange");
  reducer_->finish();
  team_.meet_all(member_);
}

}  // namespace kinet
