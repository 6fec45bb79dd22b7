#pragma once

#include <kinet/autograd/ops/image/conv.h>

#include <optional>

// Pooling over the rows and columns of [N, H, W, C] images, as in PyTorch.
namespace kinet {

struct PoolOptions {
  std::optional<YX> stride = {};  ///< By default the kernel's size.
  YX padding = 0;
  bool ceil_mode = false;
  bool count_include_pad = true;
};

KINET_API Tensor max_pool2d(const Traced& x, YX kernel, const PoolOptions& options = {});
inline Tensor max_pool(const Traced& x) { return max_pool2d(x, 2); }
KINET_API Tensor avg_pool2d(const Traced& x, YX kernel, const PoolOptions& options = {});
KINET_API Tensor adaptive_max_pool2d(const Traced& x, YX size);
KINET_API Tensor adaptive_avg_pool2d(const Traced& x, YX size);

}  // namespace kinet
