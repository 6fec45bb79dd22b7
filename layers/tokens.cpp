#include <kinet/autograd/ops/indexing.h>
#include <kinet/core/base/error.h>
#include <kinet/layers/tokens.h>

#include <cmath>

namespace kinet {

Embedding::Embedding(const Scope& scope, int rows, int width)
    : name_(scope.name()), weight_(scope.parameter("weight", {rows, width}, {.spread = std::sqrt(3.0)})) {}

Tensor Embedding::operator()(const Traced& indices) const {
  const InLayer layer(name_);
  return embedding(indices, weight_);
}

MultiheadAttention::MultiheadAttention(const Scope& scope, int width, int heads)
    : name_(scope.name()),
      heads_(heads),
      weight_(scope.parameter("in_proj_weight", {int64_t{3} * width, width}, {.spread = std::sqrt(1.5 / width)})),
      bias_(scope.parameter("in_proj_bias", {int64_t{3} * width}, {})),
      out_(scope / "out_proj", width, width) {}

Tensor MultiheadAttention::operator()(const Traced& query, const Tensor& key, const Tensor& value,
                                      const AttentionOptions& options) const {
  const InLayer layer(name_);
  const CalledFrom line(query.where);
  const int64_t width = weight_.size(1);
  const auto project = [&](const Tensor& x, int64_t i) {
    return linear(x, weight_.slice(0, i * width, (i + 1) * width), bias_.slice(0, i * width, (i + 1) * width));
  };
  return out_(multi_head_attention(project(query, 0), project(key, 1), project(value, 2), heads_, options));
}

}  // namespace kinet
