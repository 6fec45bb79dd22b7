#pragma once

#include <kinet/layers/norm.h>
#include <kinet/models/model.h>

#include <array>

namespace kinet {

/// How a tracker's heads become tracks.
struct TrackingConfig {
  int classes = 0;
  std::vector<std::string> class_names;
  std::optional<Size> input_size;  ///< What frames are fitted to. Without it they keep their own size.
  float threshold = 0;             ///< The score that a detection needs.
  float new_threshold = 0;         ///< The score that starts a track.
  float pre_threshold = 0;         ///< The score with which a track is drawn into the next frame's heatmap.
  int max_age = 1;
  bool flip_test = false;
  bool fits_whole = true;  ///< The input grows higher where the frame would otherwise be cut.
};

/// The heads that a tracker may have, in their usual order, with their channels. 0 stands for the classes.
constexpr std::array<std::pair<const char*, int>, 6> tracking_heads{
    {{"hm", 0}, {"reg", 2}, {"wh", 2}, {"tracking", 2}, {"ltrb", 4}, {"ltrb_amodal", 4}}};

/// A network that tracks objects as points, as CenterTrack does. A training batch is as `target_shapes` describes.
class KINET_API TrackingModel : public Model {
 public:
  static constexpr TaskKind task = TaskKind::tracking;

  /// The sides of its frames are multiples of this.
  static constexpr int stride = 32;

  const TrackingModel& as_tracking_model() const final { return *this; }
  const TrackingConfig& tracking_config() const { return tracking_config_; }

  /// The raw result of each of its `tracking_heads`, at a quarter of the size. Frames are as `colour_means` describes
  /// them.
  virtual NamedTensors predict(const Tensor& frame, const Tensor& previous, const Tensor& previous_heatmap,
                               Phase phase) const = 0;
  /// `predict` for inference. Throws if a head that tracking needs is missing, or one has the wrong shape.
  NamedTensors heads(const Tensor& frame, const Tensor& previous, const Tensor& previous_heatmap) const;

 protected:
  using Model::Model;

  void read_config(const ModelSettings& settings) override;

 private:
  TrackingConfig tracking_config_;
};

}  // namespace kinet
