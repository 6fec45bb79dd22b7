#pragma once

#include <kinet/autograd/ops/image/conv.h>
#include <kinet/core/base/api.h>
#include <kinet/layers/parameters.h>

// Convolution layers. Each owns `weight` and `bias`, initialised as PyTorch's are unless it says otherwise.
namespace kinet {

struct ConvOptions {
  YX kernel = 3;
  YX stride = 1;
  YX padding = 0;
  bool bias = true;
  bool xavier = false;  ///< Xavier's uniform initialisation for the weight.
  /// If set, a leaky ReLU of this slope is fused in, unless a call brings another activation.
  std::optional<float> leak = {};
  std::optional<Init> first_weight = {};  ///< These two replace the usual first values.
  std::optional<Init> first_bias = {};
  YX dilation = 1;
  int groups = 1;
};

/// The options for a kernel with the padding that keeps the size.
inline ConvOptions padded(int kernel, std::optional<float> leak = {}) {
  return {.kernel = kernel, .padding = kernel / 2, .leak = leak};
}

class KINET_API Conv2d {
 public:
  Conv2d(const Scope& scope, int in, int out, const ConvOptions& options);
  Tensor operator()(const Cat& x, const Fused& fused = {}, SourceLine where = SourceLine::here()) const;

  /// RPKNet's partial-kernel convolution: the layer with only its first `out` filters, and of each only as many input
  /// channels as x has, from channel `first` on. The part is a view, so its gradient lands in the whole.
  Tensor partial(const Cat& x, int64_t out, const Fused& fused = {}, int64_t first = 0,
                 SourceLine where = SourceLine::here()) const;

  const ConvGeometry& geometry() const { return geometry_; }
  const Tensor& weight() const { return weight_; }
  const Tensor& bias() const { return bias_; }

 private:
  Fused with_activation(Fused fused) const;

  LayerName name_;
  ConvGeometry geometry_;
  Tensor weight_;
  Tensor bias_;
  Activation activation_;
};

class KINET_API ConvTranspose2d {
 public:
  ConvTranspose2d(const Scope& scope, int in, int out, const ConvOptions& options);
  Tensor operator()(const Tensor& x, const Fused& fused = {}, SourceLine where = SourceLine::here()) const;

 private:
  LayerName name_;
  ConvGeometry geometry_;
  Tensor weight_;
  Tensor bias_;
};

/// Keeps the size. An image with fewer channels than the layer uses its first filters.
class KINET_API DepthwiseConv2d {
 public:
  DepthwiseConv2d(const Scope& scope, int channels, Size kernel);
  Tensor operator()(const Traced& x, const Tensor& residual = {}) const;
  Tensor then_gelu(const Traced& x) const;

  const Tensor& weight() const { return weight_; }
  const Tensor& bias() const { return bias_; }

 private:
  LayerName name_;
  Tensor weight_;
  Tensor bias_;
};

/// Over the last axis of a tensor of any rank. The weight is [out, in], with Xavier's initialisation.
class KINET_API Linear {
 public:
  Linear(const Scope& scope, int in, int out, bool bias = true);
  Tensor operator()(const Cat& x, const Fused& fused = {}, SourceLine where = SourceLine::here()) const;

 private:
  LayerName name_;
  Tensor weight_;
  Tensor bias_;
};

/// A PReLU with a slope per channel, `weight`, to be fused into a convolution.
KINET_API Activation make_prelu(const Scope& scope, int channels);

/// A padded convolution, `0`, and a PReLU, `1`, run as one op.
class KINET_API ConvPrelu {
 public:
  ConvPrelu(const Scope& scope, int in, int out, int stride = 1, int kernel = 3)
      : conv_(scope / "0", in, out, {.kernel = kernel, .stride = stride, .padding = kernel / 2}),
        prelu_(make_prelu(scope / "1", out)) {}

  Tensor operator()(const Cat& x, const Tensor& into = {}, SourceLine where = SourceLine::here()) const {
    return conv_(x, {.activation = prelu_, .into = into}, where);
  }

 private:
  Conv2d conv_;
  Activation prelu_;
};

/// IFRNet's side convolution: `y[..., -side:] = conv(y[..., -side:])`. It may overwrite y.
class SideConv {
 public:
  SideConv(const Scope& scope, int side) : side_(side), conv_(scope, side, side) {}
  Cat operator()(const Tensor& y) const;

 private:
  int side_;
  ConvPrelu conv_;
};

}  // namespace kinet
