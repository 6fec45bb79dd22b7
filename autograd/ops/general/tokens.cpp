#include <kinet/autograd/copy.h>
#include <kinet/autograd/ops/elementwise.h>
#include <kinet/autograd/ops/general/tokens.h>
#include <kinet/autograd/ops/indexing.h>
#include <kinet/autograd/ops/matmul.h>
#include <kinet/autograd/ops/norm.h>
#include <kinet/autograd/ops/random.h>
#include <kinet/autograd/ops/shaping.h>
#include <kinet/autograd/precision.h>
#include <kinet/core/base/error.h>

#include <algorithm>

namespace kinet {
namespace {

Tensor added_mask(const AttentionOptions& options, const Shape& scores, const Stream& stream) {
  Tensor mask = options.mask;
  if (mask.defined() && !mask.layout().broadcast(scores))
    fail("attention: a mask of ", mask.shape(), " does not fit scores of ", scores);
  if (mask.defined() && !is_floating(mask.dtype())) mask = where(mask, 0, -INFINITY);
  if (!options.is_causal) return mask;
  const auto places = [&](int axis) { return arange(static_cast<double>(scores[axis]), stream); };
  return where(places(-2).unsqueeze(1) >= places(-1), mask.defined() ? mask : zeros({}, stream), -INFINITY);
}

}  // namespace

// It is a 1x1 convolution, which keeps its packed weight and has the epilogue.
Tensor linear(const Traced& x, const Tensor& weight, const Tensor& bias, const Fused& fused) {
  const CalledFrom line(x.where);
  if (weight.rank() != 2 || x.rank() == 0 || x.size(-1) != weight.size(1))
    fail("linear: the weight ", weight.shape(), " does not take the last axis of ", x.shape());
  const Tensor filters = weight.reshape({weight.size(0), 1, 1, weight.size(1)});
  if (x.rank() == 4) return conv2d(x, filters, bias, {}, fused);
  const Shape shape = x.shape().with(-1, weight.size(0));
  const Shape row{1, 1, -1, shape[-1]};
  Fused in_a_row = fused;
  for (const Tensor& given : {fused.residual, fused.into}) {
    if (given.defined() && given.shape() != shape) fail("linear: its result is ", shape, ", not ", given.shape());
  }
  if (fused.residual.defined()) in_a_row.residual = reshape(fused.residual, row);
  if (fused.into.defined()) in_a_row.into = fused.into.reshape(row);
  return conv2d(reshape(x, row.with(-1, x.size(-1))), filters, bias, {}, in_a_row).reshape(shape);
}

Tensor scaled_dot_product_attention(const Traced& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options) {
  const CalledFrom line(query.where);
  if (std::min({query.rank(), key.rank(), value.rank()}) < 2 || query.size(-1) != key.size(-1) ||
      key.size(-2) != value.size(-2))
    fail("attention: the queries ", query.shape(), ", keys ", key.shape(), " and values ", value.shape(),
         " do not fit");
  const float scale = options.scale.value_or(1 / std::sqrt(static_cast<float>(query.size(-1))));
  // A rounded score would move its weight by several percent.
  const Tensor scores = matmul(to_float32(query), to_float32(key).transpose(-2, -1));
  const Tensor mask = added_mask(options, scores.shape(), scores.stream());
  Tensor weights;
  if (mask.defined()) {
    const Tensor sees = max(mask.rank() > 0 ? mask.detach() : mask.detach().unsqueeze(0), -1, true).values > -INFINITY;
    weights = softmax(scale * scores + where(sees, mask, 0)) * sees;
  } else {
    weights = scale > 0 ? softmax(scores, scale) : softmax(scale * scores);
  }
  const Tensor out = matmul(dropout(weights, options.dropout), to_float32(value));
  return is_half(value.dtype()) ? cast(out, value.dtype()) : out;
}

Tensor multi_head_attention(const Traced& query, const Tensor& key, const Tensor& value, int heads,
                            const AttentionOptions& options) {
  const CalledFrom line(query.where);
  const auto split = [&](const Tensor& x) {
    if (x.rank() != 3 || heads < 1 || x.size(2) % heads != 0)
      fail("multi_head_attention: cannot share the features of a [batch, tokens, features] tensor of ", x.shape(),
           " among ", heads, " heads");
    return reshape(x, {x.size(0), x.size(1), heads, -1}).transpose(1, 2);
  };
  return flatten(scaled_dot_product_attention(split(query), split(key), split(value), options).transpose(1, 2), 2);
}

}  // namespace kinet
