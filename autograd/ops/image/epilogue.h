#pragma once

#include <kinet/autograd/op.h>
#include <kinet/autograd/ops/image/conv.h>
#include <kinet/kernels/conv.h>

// What the ops that take a bias and `Fused` share.

namespace kinet {

/// What is done to each value v of a result, in the order of the fields. Each step may be left out.
struct Tail {
  Activation activation;
  Tensor added;  ///< v += added. It may have fewer channels, and then goes to the first ones.
  Tensor gain;   ///< v = v gain + offset, for each channel.
  Tensor offset;
  Tensor skip;  ///< v = skip + share (v - skip). Without a share, v += skip. It cannot come with `added`.
  Tensor share;
  float leak = 1;  ///< A leaky ReLU.

  std::vector<Tensor> tensors() const { return {activation.slope(), added, gain, offset, skip, share}; }
  /// Whether there is more to it than the activation.
  bool goes_on() const { return added.defined() || gain.defined() || skip.defined() || share.defined() || leak != 1; }
  /// Whether a fused kernel can take its gradient.
  bool is_layer_scale() const;
  /// Checks that it fits a result of `shape`, and gives all but the activation.
  kernels::Tail arguments(const Op& op, const Shape& shape) const;
};

/// What backward needs of an activation.
struct SavedActivation {
  Layout out;
  ActivationKind kind;
  float leak;
  Saved slope, before;
  /// For each octet of the channels, whether the op that completed its gradient has taken it through already.
  std::vector<bool> passed;

  kernels::Nonlinearity arguments(const Backward& b, int64_t begin, int64_t end) const;
  /// The slope's gradient for those channels.
  Access<float> d_slope(Backward& b, int64_t begin, int64_t end) const;
};

/// Where a 16-bit convolution's data gradient for `x` goes. If it can, it also goes through the activation that made x.
kernels::Outlet outlet_for(Backward& b, const Target& x);

struct EpilogueGradients {
  Target bias, residual;
  std::shared_ptr<SavedActivation> activation;
  bool scales = false;  ///< It is no activation but a layer scale, after which `skip` was added.
  Target skip;

  struct Rest {
    Tensor d_sums;  ///< The gradient of the convolution's own result.
    Target bias;    ///< If its gradient is still to be added.
  };
  /// Adds the gradients of the residual and the slope. It adds the bias's too, unless that would take a kernel of its
  /// own and `may_leave_bias`.
  Rest operator()(Backward& b, bool may_leave_bias = false) const;

  /// Once the op is recorded: lets the readers of its result take their gradients through the activation.
  void offer_activation(const Tensor& out) const;
};

class FusedEpilogue {
 public:
  FusedEpilogue(const Tensor& bias, const Fused& fused, const Tail& tail = {});

  /// `inputs`, and this epilogue's own.
  std::vector<Tensor> after(std::vector<Tensor> inputs) const;
  /// Checks that it fits a result of `shape`, and gives the tensor for that. `x` is the input as it was given, and
  /// `operands` the type in which the kernel gets it.
  Tensor output(Op& op, const Shape& shape, const Tensor& x, DType operands);

  kernels::Epilogue arguments() const;
  const Tail& tail() const { return tail_; }
  EpilogueGradients gradients(const Tensor& out) const;
  /// Once the op is recorded: since the activation's input is kept, its result need not be.
  void recompute(const Op& op, const Tensor& out) const;

 private:
  Tensor bias_, residual_;
  Activation activation_;
  Tensor slope_, into_, before_;
  std::optional<DType> type_;
  Tail tail_;
};

/// `conv2d` over the channels of several 16-bit images, which only a stream that `fuses` can run. In the weight, each
/// image's channels start at a whole octet. It records at most two images, and of the tail only a layer scale.
Tensor convolve_sources(const std::vector<Tensor>& sources, const Tensor& weight, const Tensor& bias,
                        const ConvGeometry& geometry, const Fused& fused, const Tail& tail);

}  // namespace kinet
