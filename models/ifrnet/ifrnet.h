#pragma once

#include <kinet/autograd/copy.h>
#include <kinet/layers/conv.h>
#include <kinet/models/interpolation_model.h>

#include <array>

namespace kinet {

struct IfrnetConfig {
  std::array<int, 4> channels;  ///< Of the encoder's features at 1/2, 1/4, 1/8 and 1/16 size.
  int side_channels;
  int first_kernel;
};

constexpr IfrnetConfig ifrnet_small{{24, 36, 54, 72}, 24, 3};
constexpr IfrnetConfig ifrnet_base{{32, 48, 72, 96}, 32, 3};
constexpr IfrnetConfig ifrnet_large{{64, 96, 144, 192}, 64, 7};

/// IFRNet (Kong et al., CVPR 2022). Four decoders refine the flows and the new frame's features, from coarse to fine.
class Ifrnet : public InterpolationModel {
 public:
  /// The size of the coarsest level's pixels. Frames are padded to a multiple of it; training crops must be one.
  static constexpr int stride = 16;

  Ifrnet(const IfrnetConfig& config, const Stream& stream, std::optional<uint64_t> seed);
  ~Ifrnet() override;

  Prediction decode(Encoded pair, const Tensor& time) const override;
  Losses loss(const NamedTensors& batch) const override;

  /// What a decoder gives.
  struct Estimate {
    Tensor flow;
    Tensor features;  ///< Of the new frame.
  };
  /// What training needs of a forward pass.
  struct Outputs {
    Prediction prediction;
    std::array<Estimate, 3> levels;  ///< At 1/2, 1/4 and 1/8 size.
    Tensor means;                    ///< Of each pair.
  };
  /// Runs so many decoders on a training batch, from the coarsest on. Throws unless the batch can be trained on.
  Outputs forward(const NamedTensors& batch, int decoders = 4) const;

 private:
  class Decoder;

  std::vector<Tensor> features(const Tensor& first, const Tensor& last, double scale) const override;
  std::vector<Tensor> encode(const Tensor& frames, int levels) const;
  Outputs run_decoders(Encoded pair, const Tensor& time, int decoders, bool keeps_levels) const;

  std::vector<ConvPrelu> encoder_;  // Two for each level.
  std::vector<Decoder> decoders_;   // The coarsest first.
};

}  // namespace kinet
