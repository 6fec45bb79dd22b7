#pragma once

#include <kinet/models/dla/trunk.h>
#include <kinet/models/tracking_model.h>

namespace kinet {

struct DlaConfig {
  int classes;
  int head_width;
  std::vector<std::string> heads;  ///< Some of `tracking_heads`.
  bool reads_previous_frame;
  bool reads_previous_heatmap;
};

/// CenterTrack's network (Zhou, Koltun and Krähenbühl, 2020).
class Dla final : public TrackingModel {
 public:
  Dla(const DlaConfig& config, const Stream& stream, std::optional<uint64_t> seed);

  NamedTensors predict(const Tensor& frame, const Tensor& previous, const Tensor& previous_heatmap,
                       Phase phase) const override;
  /// The trunk's levels 2 to 5.
  std::array<Tensor, 4> features(const Tensor& frame, const Tensor& previous, const Tensor& previous_heatmap,
                                 Phase phase) const;

  Tensor counts(const NamedTensors& batch) const override;
  Losses loss(const NamedTensors& batch) const override;
  Losses loss_of(const NamedTensors& heads, const NamedTensors& batch) const;

 private:
  /// A step of IDAUp: a coarse map is projected, enlarged and joined with a fine one.
  class Merge {
   public:
    Merge(const Scope& scope, int step, int in, int out, int factor = 2);
    Tensor operator()(const Tensor& coarse, const Tensor& fine, Phase phase) const;

   private:
    int factor_;
    DeformNorm project_;
    Tensor enlargement_;
    DeformNorm node_;
  };

  struct Head {
    std::string name;
    Conv2d hidden, out;
  };

  dla::Trunk trunk_;
  Merge a_, b1_, b2_, c1_, c2_, c3_, d_, f_;
  std::vector<Head> heads_;
};

}  // namespace kinet
