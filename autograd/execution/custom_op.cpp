#include <kinet/autograd/copy.h>
#include <kinet/autograd/execution/custom_op.h>
#include <kinet/autograd/op.h>

namespace kinet {
namespace {

class Context final : public CustomContext {
 public:
  Context(Backward& pass, const std::vector<Saved>& inputs, const Saved& output, const std::vector<Saved>& kept)
      : pass_(pass), inputs_(inputs), output_(output), kept_(kept) {}

  Tensor input(int index) const override { return pass_.value(given(index)); }
  Tensor output() const override { return pass_.value(output_); }
  Tensor d_output() const override { return pass_.d_out(); }
  bool wants(int index) const override { return given(index).wanted(); }

  Tensor saved(int index) const override {
    pass_.require(index >= 0 && index < std::ssize(kept_), "it saved ", kept_.size(),
                  " tensors, so none with the index ", index);
    return pass_.value(kept_[index]);
  }

 private:
  const Saved& given(int index) const {
    pass_.require(index >= 0 && index < std::ssize(inputs_), "it has ", inputs_.size(),
                  " inputs, so none with the index ", index);
    return inputs_[index];
  }

  Backward& pass_;
  const std::vector<Saved>& inputs_;
  const Saved& output_;
  const std::vector<Saved>& kept_;
};

Tensor unrecorded_result(const std::function<Tensor()>& forward) {
  const NoGrad unrecorded;
  Tensor out = forward();
  // The tape gives the result's whole storage a gradient, so that must be the op's alone.
  return !out.defined() || (out.storage().use_count() == 1 && out.layout().is_dense() && !out.is_detached() &&
                            !out.autograd().gradient)
             ? out
             : clone(out);
}

}  // namespace

Tensor custom_op(std::string_view name, const std::vector<Tensor>& inputs, const CustomForward& forward,
                 CustomBackward backward, SourceLine where) {
  const auto plain = [&](const std::vector<Tensor>& in, std::vector<Tensor>& /*saved*/) { return forward(in); };
  if (!forward) fail(name, ": it needs both a forward and a backward function");
  return custom_op_saving(name, inputs, plain, std::move(backward), where);
}

Tensor custom_op_saving(
    std::string_view name, const std::vector<Tensor>& inputs,
    const std::function<Tensor(const std::vector<Tensor>& inputs, std::vector<Tensor>& saved)>& forward,
    CustomBackward backward, SourceLine where) {
  const Op op(LayerName(name).c_str(), inputs, where);
  op.require(forward && backward, "it needs both a forward and a backward function");
  std::vector<Saved> saved;
  for (size_t i = 0; op.recording() && i < inputs.size(); ++i) saved.push_back(Op::save("input", inputs[i]));
  std::vector<Tensor> computed;
  Tensor out = unrecorded_result([&] { return forward(inputs, computed); });
  for (size_t i = 0; i < saved.size(); ++i) {
    op.require(!saved[i].wanted() || !saved[i].is_overwritten(), "its forward function overwrote input ", i,
               ", whose gradient would then be wrong. Write to a clone().");
  }
  op.require(out.defined() && out.device() == op.stream().device(), "its forward function must give a tensor on ",
             op.stream().device());
  if (!op.recording()) return out;
  std::vector<Saved> kept;
  kept.reserve(computed.size());
  for (const Tensor& tensor : computed) kept.push_back(Op::save("saved tensor", tensor));
  op.record(out, [saved, kept, output = Op::save("output", out), backward = std::move(backward)](Backward& b) {
    const std::vector<Tensor> gradients = backward(Context(b, saved, output, kept));
    b.require(gradients.size() == saved.size(), "it has ", saved.size(), " inputs, but gave ", gradients.size(),
              " gradients");
    for (size_t i = 0; i < saved.size(); ++i) {
      if (!saved[i].wanted() || !gradients[i].defined()) continue;
      b.require(gradients[i].shape() == saved[i].shape(), "input ", i, " is ", saved[i].shape(),
                ", but its gradient is ", gradients[i].shape());
      accumulate(b.accumulate_into(saved[i]), gradients[i]);
    }
  });
  return out;
}

}  // namespace kinet
