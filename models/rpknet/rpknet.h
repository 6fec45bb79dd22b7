#pragma once

#include <kinet/models/flow_model.h>

#include <memory>

namespace kinet {

struct RpknetConfig {
  int iterations = 0;  ///< Over all three levels.
  int norm_groups = 0;
  CorrelationMode correlation = CorrelationMode::local;
};

/// RPKNet (Morimitsu and colleagues, AAAI 2024), as PTLFlow defines it. One recurrent encoder makes features at three
/// strides, and one recurrent decoder refines the flow through them.
class Rpknet : public FlowModel {
 public:
  static constexpr int stride = 32;

  Rpknet(const Stream& stream, std::optional<uint64_t> seed);
  ~Rpknet() override;

  bool has_warm_start() const override { return true; }

 protected:
  std::vector<Tensor> features(const Frames& frames, const Padding& padding, Phase phase) const override;
  Prediction decode(const Encoded& first, const Encoded& last, Phase phase, const Tensor& previous) const override;
  void read_config(const ModelSettings& settings) override;

 private:
  class Encoder;
  class Update;
  class LevelGate;

  RpknetConfig config_;

  std::unique_ptr<const Encoder> encoder_;
  std::unique_ptr<const LevelGate> gate_;
  std::unique_ptr<const Update> update_;
};

}  // namespace kinet
