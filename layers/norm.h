#pragma once

#include <kinet/core/base/api.h>
#include <kinet/layers/parameters.h>

#include <functional>

namespace kinet {

/// Which statistics a batch norm uses: the batch's own, which also move the running ones, or the running ones.
enum class Phase : uint8_t { training, inference };

/// Owns `running_mean` and `running_var`, and if `affine`, `weight` and `bias`.
class KINET_API BatchNorm {
 public:
  BatchNorm(const Scope& scope, int channels, float epsilon = 1e-5F, bool affine = true);
  /// The running statistics move as far as in `calls` calls on this input.
  Tensor operator()(const Traced& x, Phase phase, int calls = 1) const;

  struct Filters {
    Tensor weight;
    Tensor bias;
  };

  /// The filters of a convolution that has this norm's inference built in. Unless gradients are being recorded, they
  /// are kept until a tensor that they were made from changes.
  Filters fold(const Filters& convolution) const;

 private:
  /// Something made from tensors, which holds until one of them changes.
  struct Cached {
    Filters made;
    Filters from;
    uint64_t versions = 0;
  };

  /// Inference is x times the weight plus the bias.
  Filters scale_shift() const;
  /// What `make` gives, now or earlier, from `given` and this norm's own tensors.
  Filters cached_or(Cached& cached, const Filters& given, const std::function<Filters()>& make) const;

  LayerName name_;
  float epsilon_;
  Tensor scale_;
  Tensor shift_;
  Tensor mean_;
  Tensor variance_;
  std::shared_ptr<const bool> keeps_statistics_;
  mutable Cached folded_, scale_shift_;
};

/// Over the pixels of each image. If `affine`, it owns `weight` and `bias`.
class KINET_API InstanceNorm {
 public:
  InstanceNorm(const Scope& scope, int channels, float epsilon = 1e-5F, bool affine = false);
  Tensor operator()(const Traced& x) const;

 private:
  LayerName name_;
  float epsilon_;
  Tensor scale_;
  Tensor shift_;
};

/// Over the channels of each pixel. Owns `weight` and `bias`.
class KINET_API LayerNorm {
 public:
  LayerNorm(const Scope& scope, int channels, float epsilon = 1e-5F);
  Tensor operator()(const Traced& x) const;

 private:
  LayerName name_;
  float epsilon_;
  Tensor scale_;
  Tensor shift_;
};

}  // namespace kinet
