#pragma once

#include <kinet/core/base/activation_kind.h>
#include <kinet/core/base/api.h>
#include <kinet/core/tensor.h>

#include <optional>

namespace kinet {

/// An activation that a convolution applies as it writes its result. The default is none.
class KINET_API Activation {
 public:
  Activation() = default;
  /// x where x > 0, else slope[channel] * x.
  static Activation prelu(Tensor slope);
  static Activation leaky_relu(float leak) { return {ActivationKind::leaky_relu, leak}; }
  static Activation relu() { return leaky_relu(0); }
  /// The exact one, not the approximation by tanh.
  static Activation gelu() { return {ActivationKind::gelu, 0}; }
  static Activation sigmoid() { return {ActivationKind::sigmoid, 0}; }
  static Activation tanh() { return {ActivationKind::tanh, 0}; }

  ActivationKind kind() const { return kind_; }
  float leak() const { return leak_; }
  const Tensor& slope() const { return slope_; }

 private:
  Activation(ActivationKind kind, float leak) : kind_(kind), leak_(leak) {}

  ActivationKind kind_ = ActivationKind::none;
  float leak_ = 0;
  Tensor slope_;
};

/// What is fused after a convolution: activation(convolution + bias + residual), written to `into` if that is given.
struct Fused {
  Tensor residual = {};
  Activation activation = {};
  Tensor into = {};
  /// Of a new result. By default it is the residual's, or else the input's. The sums are rounded to it once, at the
  /// end.
  std::optional<DType> type = {};
};

/// A number for each axis, as in PyTorch's (height, width). One number stands for both.
struct YX {
  // NOLINTNEXTLINE(google-explicit-constructor)
  constexpr YX(int both) : y(both), x(both) {}
  constexpr YX(int rows, int columns) : y(rows), x(columns) {}
  bool operator==(const YX& other) const = default;

  int y, x;
};

struct ConvGeometry {
  YX stride = 1;
  int pad_y = 0;
  int pad_x = 0;
  YX dilation = 1;
  int groups = 1;
};

/// A convolution's input: one image, or the result of `cat`.
struct Cat {
  // NOLINTNEXTLINE(google-explicit-constructor): callers give a plain tensor.
  Cat(const Tensor& image) : parts{image} {}
  /// Parts that `cat` has already given.
  static Cat of(std::vector<Tensor> parts) {
    Cat images = Tensor();
    images.parts = std::move(parts);
    return images;
  }
  int64_t channels() const {
    int64_t count = 0;
    for (const Tensor& part : parts) count += part.size(-1);
    return count;
  }

  std::vector<Tensor> parts;
};

/// `concat_activations` for a convolution's input. In inference on the CPU or in 16 bits, the convolution reads the
/// images where they are.
KINET_API Cat cat(const std::vector<Cat>& images, SourceLine where = SourceLine::here());

/// Cross-correlation with zero padding. `weight` is [out, height, width, in / groups]; `bias` is [out] or undefined.
KINET_API Tensor conv2d(const Cat& x, const Tensor& weight, const Tensor& bias = {}, const ConvGeometry& geometry = {},
                        const Fused& fused = {}, SourceLine where = SourceLine::here());

/// The transpose of `conv2d`. `weight` is [in, height, width, out / groups], and n pixels become
/// (n - 1) * stride - 2 * padding + (kernel - 1) * dilation + 1.
KINET_API Tensor conv_transpose2d(const Cat& x, const Tensor& weight, const Tensor& bias = {},
                                  const ConvGeometry& geometry = {}, const Fused& fused = {},
                                  SourceLine where = SourceLine::here());

/// x times the transpose of the [out, in] weight, plus the bias if that is defined. x may have any rank.
KINET_API Tensor linear(const Cat& x, const Tensor& weight, const Tensor& bias = {}, const Fused& fused = {},
                        SourceLine where = SourceLine::here());

/// PReLU on its own, with one slope per channel. At 0 the derivative is the slope.
KINET_API Tensor prelu(const Traced& x, const Tensor& slope);

}  // namespace kinet
