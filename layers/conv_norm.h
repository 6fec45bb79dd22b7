#pragma once

#include <kinet/core/base/api.h>
#include <kinet/layers/conv.h>
#include <kinet/layers/norm.h>

// Convolutions that a batch norm follows. In inference it is folded into their weights, and each is one op.
namespace kinet {

enum class Rectify : uint8_t { no, yes };

/// relu(norm(conv(x)) + residual), with the padding that keeps the size and no bias.
class KINET_API ConvNorm {
 public:
  ConvNorm(const Scope& conv, const Scope& norm, int in, int out, int kernel, int stride = 1,
           Rectify rectify = Rectify::yes)
      : ConvNorm(conv, norm, in, out,
                 {.kernel = kernel,
                  .stride = stride,
                  .padding = kernel / 2,
                  .bias = false,
                  .leak = rectify == Rectify::yes ? std::optional(0.0F) : std::nullopt}) {}
  /// With any convolution. Its `leak` is that of the activation after the norm.
  ConvNorm(const Scope& conv, const Scope& norm, int in, int out, const ConvOptions& options);
  /// The two are called `0` and `1`.
  ConvNorm(const Scope& scope, int in, int out, int kernel, int stride = 1, Rectify rectify = Rectify::yes)
      : ConvNorm(scope / "0", scope / "1", in, out, kernel, stride, rectify) {}

  /// The running statistics move as far as in `calls` calls on this input.
  Tensor operator()(const Cat& x, Phase phase, const Tensor& residual = {}, int calls = 1,
                    SourceLine where = SourceLine::here()) const;

 private:
  LayerName name_;
  Conv2d conv_;
  BatchNorm norm_;
  Activation activation_;
};

/// relu(norm(DCNv2(x))), 3x3. Its `conv_offset_mask` gives 18 offsets and then 9 logits of the mask, and starts at 0.
class KINET_API DeformNorm {
 public:
  DeformNorm(const Scope& conv, const Scope& norm, int in, int out);
  Tensor operator()(const Traced& x, Phase phase) const;

 private:
  LayerName name_;
  Conv2d filters_;
  Conv2d offsets_;
  BatchNorm norm_;
};

}  // namespace kinet
