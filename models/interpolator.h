#pragma once

#include <kinet/data/image.h>

#include <memory>
#include <string>

namespace kinet {

class Model;
struct Weights;

struct InterpolatorOptions {
  Device device;
  int threads = 0;  ///< For the CPU. 0 takes every CPU that the process may use.
  Precision precision = Precision::fp32;
  /// Motion is estimated on frames resized by this. Below 1 is faster, and follows larger motions.
  double scale = 1;
  /// If set, weights of any other model are refused. Otherwise the model is recognised from the weights.
  std::string model;
};

/// Makes the frames between two others. One thread at a time may use an instance.
class Interpolator {
 public:
  explicit Interpolator(const std::filesystem::path& weights, const InterpolatorOptions& options = {});
  explicit Interpolator(const Weights& weights, const InterpolatorOptions& options = {});

  const std::string& model_name() const { return name_; }

  /// The RGB frame at `time`, from 0 at `first` to 1 at `last`, with as many bits as the deeper of the two.
  /// The frames may have any one size.
  Image interpolate(const Image& first, const Image& last, float time = 0.5F) const;

 private:
  std::string name_;
  double scale_;
  std::shared_ptr<const Model> model_;
};

}  // namespace kinet
