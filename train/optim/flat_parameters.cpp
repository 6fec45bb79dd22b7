#include <kinet/autograd/ops.h>
#include <kinet/autograd/tape_state.h>
#include <kinet/kernels/optimizer.h>
#include <kinet/train/optim/flat_parameters.h>

namespace kinet {

struct ParameterBlocks {
  size_t parameters;
  Tensor weights, gradients;
};

FlatParameters::FlatParameters(const Parameters& parameters)
    : list_(parameters.list()),
      offsets_{0},
      header_(round_up<int64_t>(loss_slots + std::ssize(list_), kernels::parameter_alignment)) {
  if (list_.empty()) fail("the model has no parameters to train");
  for (const Parameter& parameter : list_) {
    offsets_.push_back(offsets_.back() + round_up<int64_t>(parameter.value.numel(), kernels::parameter_alignment));
  }
  blocks_ = parameters.blocks().lock();
  const bool shares = blocks_ != nullptr;
  if (shares && blocks_->parameters != list_.size()) {
    fail(
        "the model has gained parameters since an optimiser that is still in use was made. Make all layers first, or "
        "destroy that optimiser.");
  }
  if (!shares) {
    parameters.blocks() = blocks_ =
        std::make_shared<ParameterBlocks>(ParameterBlocks{list_.size(), zeros({offsets_.back()}, parameters.stream()),
                                                          zeros({header_ + offsets_.back()}, parameters.stream())});
  }
  weights_ = blocks_->weights;
  gradient_block_ = blocks_->gradients;
  for (size_t i = 0; i < list_.size() && !shares; ++i) {
    list_[i].value.storage()->move_into(weights_.storage(), offsets_[i]);
    grad(list_[i].value).storage()->move_into(gradient_block_.storage(), header_ + offsets_[i]);
  }
}

Tensor FlatParameters::part(const Tensor& block, size_t index) const {
  const Tensor& value = list_.at(index).value;
  return block.slice(0, offsets_[index], offsets_[index] + value.numel()).reshape(value.shape());
}

void FlatParameters::zero_gradients() const {
  fill(gradient_block_, 0);
  const Op op("optimizer zero_grad", gradient_block_.stream());
  for (const Parameter& parameter : list_) {
    const Gradient& gradient = *parameter.value.autograd().gradient;
    gradient.buffer.write_bytes_once();
    gradient.leaf->blank_version = gradient.buffer.version();
  }
}

std::vector<bool> FlatParameters::reached_on_tape() const {
  std::vector<bool> flags;
  for (const Parameter& parameter : list_) {
    const Gradient& gradient = *parameter.value.autograd().gradient;
    flags.push_back(gradient.was_reached() && !gradient.leaf->frozen);
  }
  return flags;
}

void FlatParameters::note_reached() const {
  const std::vector<bool> flags = reached_on_tape();
  for (int64_t begin = 0, end = 0; begin < std::ssize(flags); begin = ++end) {
    while (end < std::ssize(flags) && flags[end]) ++end;
    if (end > begin) fill(reached().slice(0, begin, end), 1);
  }
}

void FlatParameters::note_change() const {
  for (const Parameter& parameter : list_) parameter.value.write_bytes_once();
}

}  // namespace kinet
