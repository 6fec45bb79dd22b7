#include <kinet/autograd/fusion.h>
#include <kinet/autograd/op.h>
#include <kinet/autograd/operand.h>
#include <kinet/autograd/ops.h>
#include <kinet/autograd/profiler.h>
#include <kinet/autograd/tuner.h>
#include <kinet/kernels/attention.h>

#include <algorithm>
#include <cmath>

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

Tensor attention_weights(const Tensor& scores, float scale, const AttentionOptions& options) {
  const Tensor mask = added_mask(options, scores.shape(), scores.stream());
  if (!mask.defined()) return scale > 0 ? softmax(scores, scale) : softmax(scale * scores);
  const Tensor sees = max(mask.rank() > 0 ? mask.detach() : mask.detach().unsqueeze(0), -1, true).values > -INFINITY;
  return softmax(scale * scores + where(sees, mask, 0)) * sees;
}

bool is_plain(const std::vector<Tensor>& inputs, const AttentionOptions& options) {
  return !any_needs_grad(inputs) && !options.mask.defined() && !options.is_causal && options.dropout == 0;
}

Tensor attend_by_scores(const Tensor& query, const Tensor& key, const Tensor& value, float scale,
                        const AttentionOptions& options) {
  // A rounded score would move its weight by several percent, so scores in memory are float32.
  const Tensor queries = to_float32(query);
  const Tensor values = to_float32(value);
  Tensor keys = to_float32(key).transpose(-2, -1);
  const int64_t count = query.size(-2);
  const int64_t most_scores = options.most_scores > 0 ? options.most_scores : 1 << 24;
  const int64_t tile = is_plain({query, key, value}, options) && key.numel() > 0
                           ? std::max<int64_t>(most_scores * key.size(-1) / key.numel(), 1)
                           : count;
  const auto attend = [&](const Tensor& some) {
    return matmul(dropout(attention_weights(matmul(some, keys), scale, options), options.dropout), values);
  };
  if (tile < count) keys = dense(keys);  // Transposed once, and not for each tile.
  std::vector<Tensor> parts;
  for (int64_t first = 0; tile < count && first < count; first += tile)
    parts.push_back(attend(queries.slice(-2, first, std::min(first + tile, count))));
  const Tensor out = parts.empty() ? attend(queries) : concat(parts, -2);
  return is_half(value.dtype()) ? copy_into("cast", out, empty_padded(out.shape(), out.stream(), value.dtype())) : out;
}

int64_t batch_of(const Tensor& x) { return x.numel() / x.size(-2) / x.size(-1); }

bool fits_one_kernel(const Tensor& query, const Tensor& key, const Tensor& value) {
  const auto leading = [](const Tensor& x) { return x.shape().with(-2, 1).with(-1, 1); };
  if (std::min({query.numel(), key.numel(), value.numel()}) == 0 || leading(key) != leading(query) ||
      (leading(value) != leading(query) && (batch_of(value) > 1 || value.rank() > query.rank())) ||
      key.dtype() != query.dtype())
    return false;
  if (!query.device().is_cuda()) return query.dtype() == DType::float32 && value.dtype() == DType::float32;
  return fuses(query) && is_half(query.dtype()) && batch_of(query) <= 65535 &&
         std::max(query.size(-1), value.size(-1)) <= kernels::Attention::most_channels &&
         (value.dtype() == query.dtype() || (value.dtype() == DType::float32 && value.size(-1) <= 2));
}

Tensor attend_at_once(const Tensor& query, const Tensor& key, const Tensor& value, float scale) {
  const auto as_image = [](const Tensor& x) { return operand(reshape(x, {-1, 1, x.size(-2), x.size(-1)}), x.dtype()); };
  const std::vector in{as_image(query), as_image(key), as_image(value)};
  const Op op("attention", in);
  const Tensor out = op.result(in[0].shape().with_channels(value.size(-1)), value.dtype());
  Profiler::count_products((query.numel() + out.numel()) * key.size(-2));
  op.run(kernels::Attention{read(in[0]), read(in[1]), read(in[2]), scale, write(out)});
  return out.reshape(query.shape().with(-1, value.size(-1)));
}

}  // namespace

Tensor scaled_dot_product_attention(const Traced& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options) {
  const CalledFrom line(query.where);
  if (std::min({query.rank(), key.rank(), value.rank()}) < 2 || query.size(-1) != key.size(-1) ||
      key.size(-2) != value.size(-2))
    fail("attention: the queries ", query.shape(), ", keys ", key.shape(), " and values ", value.shape(),
         " do not fit");
  const float scale = options.scale.value_or(1 / std::sqrt(static_cast<float>(query.size(-1))));
  const auto fused = [&](const Tensor& q, const Tensor& k, const Tensor& v) { return attend_at_once(q, k, v, scale); };
  const auto composed = [&](const Tensor& q, const Tensor& k, const Tensor& v) {
    return attend_by_scores(q, k, v, scale, options);
  };
  if (!is_plain({query, key, value}, options) || !(scale > 0) || !fits_one_kernel(query, key, value))
    return composed(query, key, value);
  return fused_or_composed("attention", fused, composed, query, key, value);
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

Tensor attention(const Traced& query, const Tensor& key, const Tensor& value, int64_t most_scores) {
  const CalledFrom line(query.where);
  const auto tokens = [](const Tensor& map) {
    Op("attention", {map}).require_image(map);
    return reshape(map, {map.size(0), -1, map.size(3)});
  };
  const Tensor out =
      scaled_dot_product_attention(tokens(query), tokens(key), tokens(value), {.most_scores = most_scores});
  return out.reshape({-1, query.size(1), query.size(2), value.size(3)});
}

}  // namespace kinet
