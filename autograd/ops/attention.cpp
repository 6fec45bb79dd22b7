#include <kinet/autograd/op.h>
#include <kinet/autograd/ops.h>

#include <cmath>

namespace kinet {
namespace {

Tensor tokens(const Tensor& map) { return pitched(map).reshape({map.size(0), map.size(1) * map.size(2), map.size(3)}); }

}  // namespace

Tensor attention(const Tensor& query, const Tensor& key, const Tensor& value, int64_t most_scores) {
  const Op op("attention", {query, key, value});
  for (const Tensor& map : {query, key, value}) op.require_image(map);
  op.require(key.size(0) == query.size(0) && key.size(3) == query.size(3) && value.size(1) == key.size(1) &&
                 value.size(2) == key.size(2) && (value.size(0) == key.size(0) || value.size(0) == 1),
             "the queries ", query.shape(), ", keys ", key.shape(), " and values ", value.shape(), " do not fit");
  const Tensor queries = tokens(query);
  Tensor keys = tokens(key).permute({0, 2, 1});
  const Tensor values = value.size(0) == 1 ? tokens(value).select(0, 0) : tokens(value);
  // A GPU needs large tiles to stay busy, and a CPU small ones to stay in cache.
  if (most_scores <= 0) most_scores = query.device().is_cuda() ? 1 << 24 : 1 << 20;
  const int64_t count = queries.size(1);
  const int64_t tile = op.recording() ? count : std::max<int64_t>(most_scores / keys.size(0) / keys.size(2), 1);
  if (tile < count) keys = dense(keys);  // Turned once, and not for each tile.
  std::vector<Tensor> parts;
  for (int64_t first = 0; first < count; first += tile) {
    const Tensor scores = matmul(queries.slice(1, first, std::min(first + tile, count)), keys);
    parts.push_back(matmul(softmax(scores, 1 / std::sqrt(static_cast<float>(query.size(3)))), values));
  }
  return (parts.size() == 1 ? parts[0] : concat(parts, 1)).reshape(query.shape().with_channels(value.size(3)));
}

}  // namespace kinet
