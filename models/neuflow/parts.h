#pragma once

#include <kinet/layers/conv_norm.h>

// What NeuFlow's two versions share. A map of both frames holds all the first ones, then all the last ones.
namespace kinet::neuflow {

constexpr float leak = 0.1F;

inline Tensor of_first(const Tensor& both) { return both.slice(0, 0, both.size(0) / 2); }
inline Tensor of_last(const Tensor& both) { return both.slice(0, both.size(0) / 2, both.size(0)); }

struct Window {
  int kernel = 3;
  int stride = 1;
  int padding = 1;
};

enum class Bias : uint8_t { without, with };

/// With Xavier's initialisation, and a leaky ReLU if it has a slope.
inline ConvOptions conv_options(Window window, Bias bias, std::optional<float> slope = {}) {
  return {window.kernel, window.stride, window.padding, bias == Bias::with, true, slope};
}
inline Conv2d make_conv(const Scope& scope, int in, int out, Window window, Bias bias,
                        std::optional<float> slope = {}) {
  return {scope, in, out, conv_options(window, bias, slope)};
}

/// The image, and its average over squares of 2, 4 and so on.
std::vector<Tensor> pyramid(const Tensor& image, int levels);

/// `features` with two more channels: y, then x, each times its scale plus its shift.
Tensor with_positions(const Tensor& features, std::array<float, 2> scales, std::array<float, 2> shifts);

/// Two layers, each of which updates both frames from the other's values before it.
class CrossAttention {
 public:
  CrossAttention(const Scope& scope, int width)
      : layers_{Layer(scope / "layers.0", width), Layer(scope / "layers.1", width)} {}
  Tensor operator()(const Tensor& both) const { return layers_[1](layers_[0](both)); }

 private:
  class Layer {
   public:
    Layer(const Scope& scope, int width);
    Tensor operator()(const Tensor& x) const;

   private:
    Linear query_, key_, value_, merge_;
    LayerNorm norm1_;
    Linear mlp1_, mlp2_;
    LayerNorm norm2_;
  };

  std::array<Layer, 2> layers_;
};

/// The flow to the expected place of each cell's match, in cells.
Tensor match(const Tensor& both);

/// Enlarges a flow eightfold.
class Upsampler {
 public:
  Upsampler(const Scope& scope, int features);
  Tensor operator()(const Tensor& flow, const Tensor& features) const;

 private:
  Conv2d conv1_, conv2_, conv3_;
};

}  // namespace kinet::neuflow
