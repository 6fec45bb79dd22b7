#pragma once

#include <kinet/autograd/ops/conv.h>
#include <kinet/layers/parameters.h>

// Convolution layers, initialised as PyTorch's are.
namespace kinet {

struct ConvOptions {
  int kernel = 3;
  int stride = 1;
  int padding = 0;
};

/// Owns `weight` and `bias`.
class Conv2d {
 public:
  Conv2d(const Scope& scope, int in, int out, const ConvOptions& options);
  Tensor operator()(const Tensor& x, const Fused& fused = {}, SourceLine where = SourceLine::here()) const;

 private:
  LayerName name_;
  ConvGeometry geometry_;
  Tensor weight_;
  Tensor bias_;
};

/// Owns `weight` and `bias`.
class ConvTranspose2d {
 public:
  ConvTranspose2d(const Scope& scope, int in, int out, const ConvOptions& options);
  Tensor operator()(const Tensor& x, const Fused& fused = {}, SourceLine where = SourceLine::here()) const;

 private:
  LayerName name_;
  ConvGeometry geometry_;
  Tensor weight_;
  Tensor bias_;
};

/// A PReLU with a slope per channel, `weight`, to be fused into a convolution.
Activation make_prelu(const Scope& scope, int channels);

/// A padded convolution, `0`, and a PReLU, `1`, run as one op.
class ConvPrelu {
 public:
  ConvPrelu(const Scope& scope, int in, int out, int stride = 1, int kernel = 3)
      : conv_(scope / "0", in, out, {.kernel = kernel, .stride = stride, .padding = kernel / 2}),
        prelu_(make_prelu(scope / "1", out)) {}

  Tensor operator()(const Tensor& x) const { return conv_(x, {.activation = prelu_}); }

 private:
  Conv2d conv_;
  Activation prelu_;
};

}  // namespace kinet
