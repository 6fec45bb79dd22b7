#include <kinet/data/sets/pairs/geometry.h>
#include <kinet/data/sets/taps.h>

#include <algorithm>

namespace kinet {
namespace {

// Calls `visit(index in the crop, column, row)`.
template <class Visit>
void for_crop(const PairGeometry& g, Size size, const Visit& visit) {
  const auto along = [&](int count, int start, bool flip, int resized, int length) {
    const bool aligned = g.aligned_corners && resized > 1 && length > 1;
    const double scale = aligned ? (resized - 1.0) / (length - 1) : 1.0 * resized / length;
    return taps_along(count, start, flip, scale, length, aligned ? 0 : 0.5);
  };
  const std::vector<Tap> columns = along(g.crop.width, g.left, g.flip_columns, g.resized.width, size.width);
  int64_t index = 0;
  for (const Tap& row : along(g.crop.height, g.top, g.flip_rows, g.resized.height, size.height)) {
    for (const Tap& column : columns) visit(index++, column, row);
  }
}

std::array<float, 2> gains_of(const PairGeometry& g, Size size) {
  return {static_cast<float>((g.flip_columns ? -1.0 : 1.0) * g.resized.width / size.width),
          static_cast<float>((g.flip_rows ? -1.0 : 1.0) * g.resized.height / size.height)};
}

}  // namespace

void PairGeometry::move_colours(std::span<const float> colours, Size size, float* out) const {
  for_crop(*this, size, [&](int64_t i, const Tap& column, const Tap& row) {
    for (int c = 0; c < 3; ++c)
      out[3 * i + c] = blend(column, row, [&](int x, int y) { return colours[(int64_t{y} * size.width + x) * 3 + c]; });
  });
}

void PairGeometry::move_dense(const FlowField& flow, float* vectors, float* valid) const {
  const std::array<float, 2> gains = gains_of(*this, flow.size);
  const auto known = [&](int x, int y) { return flow.valid[int64_t{y} * flow.size.width + x] != 0 ? 1.0F : 0.0F; };
  for_crop(*this, flow.size, [&](int64_t i, const Tap& column, const Tap& row) {
    valid[i] = known(column.nearest(), row.nearest());
    const float weight = valid[i] != 0 ? 1 / blend(column, row, known) : 0;
    for (int c = 0; c < 2; ++c) {
      const auto at = [&](int x, int y) { return flow.vectors[(int64_t{y} * flow.size.width + x) * 2 + c]; };
      vectors[2 * i + c] = gains.at(c) * weight * blend(column, row, at);
    }
  });
}

void PairGeometry::move_sparse(const FlowField& flow, float* vectors, float* valid) const {
  const int64_t pixels = int64_t{crop.width} * crop.height;
  std::fill_n(vectors, 2 * pixels, 0.0F);
  std::fill_n(valid, pixels, 0.0F);
  const std::array<float, 2> gains = gains_of(*this, flow.size);
  const int first = resized == flow.size ? 0 : 1;
  for (int64_t i = 0; i < std::ssize(flow.valid); ++i) {
    if (flow.valid[i] == 0) continue;
    const int64_t row = i / flow.size.width;
    const int64_t x = std::lrint(static_cast<float>(i % flow.size.width) * std::abs(gains[0]));
    const int64_t y = std::lrint(static_cast<float>(row) * std::abs(gains[1]));
    if (x < std::max(left, first) || x >= left + crop.width || y < std::max(top, first) || y >= top + crop.height)
      continue;
    const int64_t to = (flip_rows ? top + crop.height - 1 - y : y - top) * crop.width +
                       (flip_columns ? left + crop.width - 1 - x : x - left);
    valid[to] = 1;
    for (int c = 0; c < 2; ++c) vectors[2 * to + c] = gains.at(c) * flow.vectors[2 * i + c];
  }
}

}  // namespace kinet
