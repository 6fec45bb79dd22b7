#pragma once

#include <kinet/core/base/api.h>
#include <kinet/core/tensor.h>

#include <optional>

namespace kinet {

struct AttentionOptions {
  /// It is broadcast to [..., queries, keys]. One of a floating type is added to the scores. In one of
  /// `DType::boolean`, true lets a query see a key.
  Tensor mask = {};
  bool is_causal = false;
  double dropout = 0;
  std::optional<float> scale = {};  ///< By default 1 over the root of the features.
  /// Without a mask or a gradient, the queries go in tiles, so that at most so many scores exist at a time.
  int64_t most_scores = 0;  ///< 0 picks a number.
};

/// softmax(scale query key' + mask) value, for [..., tokens, features]. A query that sees no key gives zeros.
KINET_API Tensor scaled_dot_product_attention(const Traced& query, const Tensor& key, const Tensor& value,
                                              const AttentionOptions& options = {});

/// Attention for [batch, tokens, features], whose features are split among the heads and joined again.
KINET_API Tensor multi_head_attention(const Traced& query, const Tensor& key, const Tensor& value, int heads,
                                      const AttentionOptions& options = {});

/// Attention among the pixels of [N, H, W, C] maps, with one head. One map of values may serve the whole batch.
KINET_API Tensor attention(const Traced& query, const Tensor& key, const Tensor& value, int64_t most_scores = 0);

}  // namespace kinet
