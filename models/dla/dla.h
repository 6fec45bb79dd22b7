#pragma once

#include <kinet/models/dla/trunk.h>
#include <kinet/models/model.h>

namespace kinet {

/// CenterTrack's network (Zhou, Koltun and Krähenbühl, 2020). The settings "classes", "heads", "stems" and "head-width"
/// give its form, and a batch is as `target_shapes` describes.
class Dla final : public Model {
 public:
  static constexpr int stride = 32;

  Dla(const Stream& stream, std::optional<uint64_t> seed, const ModelSettings& settings);

  /// Each head's raw result, at a quarter of the size. Frames are as `normalise_colours` leaves them. An input whose
  /// stem the model lacks is not read.
  NamedTensors predict(const Tensor& frame, const Tensor& previous, const Tensor& previous_heatmap,
                       Phase phase = Phase::inference) const;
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

  ConvNorm stem_;
  std::optional<ConvNorm> previous_stem_, heatmap_stem_;
  dla::Trunk trunk_;
  Merge a_, b1_, b2_, c1_, c2_, c3_, d_, f_;
  std::vector<Head> heads_;
};

/// The heads that kinet runs, in their usual order, with their channels. 0 stands for the classes.
constexpr std::array<std::pair<const char*, int>, 6> dla_heads{
    {{"hm", 0}, {"reg", 2}, {"wh", 2}, {"tracking", 2}, {"ltrb", 4}, {"ltrb_amodal", 4}}};

}  // namespace kinet
