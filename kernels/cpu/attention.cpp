#include <kinet/kernels/attention.h>
#include <kinet/kernels/cpu/support/dispatch.h>
#include <kinet/kernels/maths/maths.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kinet/kernels/cpu/attention.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <kinet/kernels/cpu/support/operands-inl.h>
#include <kinet/kernels/cpu/support/tile_product-inl.h>
#include <cfloat>

// Queries lie along the vectors, so keys and values are read where they are, and the softmax adds no lanes together.
// Keys come a chunk at a time, and the sums so far shrink whenever a chunk raises a query's peak score.
HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

constexpr int panel_queries = max_tile_vectors * lanes;
constexpr int panel_rows = tile_rows(max_tile_vectors);
constexpr int chunk_keys = 16 * panel_rows;
constexpr int most_panels = (95 + panel_queries) / panel_queries;  // A task's share each chunk while it is in cache.

/// Each array has rows of `panel_queries`.
struct QueryPanel {
  float* queries;  ///< A row for each channel, already scaled.
  float* sums;     ///< A row for each channel of the values.
  float* peaks;
  float* totals;
};

/// Some keys and their values, as the products take them.
struct KeyChunk {
  Operands operands;
  int count;
  Pixels<const float> keys, values;
};

void start_panel(const Attention& args, Operands operands, int n, int64_t first, const QueryPanel& panel) {
  for (int i = 0; i < panel_queries; ++i) {
    const float* query = args.query.at(n * args.query.per_image() + std::min(first + i, args.query.per_image() - 1));
    for (int c = 0; c < args.query.channels; ++c) panel.queries[c * panel_queries + i] = args.scale * query[c];
  }
  for (int c = 0; c < args.query.channels && operands != Operands::float32; c += 2) {
    float* two = panel.queries + c * panel_queries;
    pair_rows(two, std::min(2, args.query.channels - c), panel_queries);
    copy_floats(two, panel_queries, panel.queries + c / 2 * panel_queries);
  }
  std::fill_n(panel.sums, args.value.channels * panel_queries, 0.0F);
  std::fill_n(panel.peaks, panel_queries, -FLT_MAX);
  std::fill_n(panel.totals, panel_queries, 0.0F);
}

// Weights that cannot matter are 0, since subnormal products are slow.
HWY_INLINE float weight_of(float below_peak) { return below_peak < -60 ? 0 : exponential(below_peak); }

void attend_to_chunk(const KeyChunk& chunk, const QueryPanel& panel) {
  const int count = chunk.count;
  HWY_ALIGN float weights[chunk_keys][panel_queries];
  TileRows rows{.runs = 1, .length = chunk.keys.channels, .step = 1};
  for (int key = 0; key < count; key += panel_rows) {
    for (int m = 0; m < panel_rows; ++m) rows.start[m] = chunk.keys.at(std::min(key + m, count - 1));
    tile_product(chunk.operands, rows, panel.queries, panel_queries, weights[key]);
  }
  HWY_ALIGN float peaks[panel_queries];
  HWY_ALIGN float kept[panel_queries];
  HWY_ALIGN float totals[panel_queries] = {};
  for (int i = 0; i < panel_queries; i += lanes) {
    Vector peak = load(panel.peaks + i);
    for (int key = 0; key < count; ++key) peak = hn::Max(peak, load(weights[key] + i));
    store(peak, peaks + i);
  }
  for (int key = 0; key < count; ++key) {
    KINET_SIMD()
    for (int i = 0; i < panel_queries; ++i) totals[i] += weights[key][i] = weight_of(weights[key][i] - peaks[i]);
  }
  KINET_SIMD()
  for (int i = 0; i < panel_queries; ++i) {
    kept[i] = weight_of(panel.peaks[i] - peaks[i]);
    panel.peaks[i] = peaks[i];
    panel.totals[i] = kept[i] * panel.totals[i] + totals[i];
  }
  HWY_ALIGN float added[panel_rows][panel_queries];
  const int channels = chunk.values.channels;
  if (chunk.operands != Operands::float32) pair_rows(reinterpret_cast<float*>(weights), count, panel_queries);
  rows = {.runs = 1, .length = depth_of(count, chunk.operands), .step = chunk.values.pitch};
  for (int c = 0; c < channels; c += panel_rows) {
    for (int m = 0; m < panel_rows; ++m) rows.start[m] = chunk.values.data + std::min(c + m, channels - 1);
    tile_product(chunk.operands, rows, weights[0], panel_queries, added[0]);
    for (int m = 0; m < std::min(panel_rows, channels - c); ++m) {
      float* sums = panel.sums + (c + m) * panel_queries;
      for (int i = 0; i < panel_queries; i += lanes)
        store(hn::MulAdd(load(kept + i), load(sums + i), load(added[m] + i)), sums + i);
    }
  }
}

void finish_panel(const Attention& args, int n, int64_t first, const QueryPanel& panel) {
  for (int i = 0; i < std::min<int64_t>(panel_queries, args.out.per_image() - first); ++i) {
    float* out = args.out.at(n * args.out.per_image() + first + i);
    for (int c = 0; c < args.out.channels; ++c) out[c] = panel.sums[c * panel_queries + i] / panel.totals[i];
  }
}

/// A dense copy of the values in `to`, where each chunk begins with the pairs of its rows.
Pixels<const float> pair_values(CpuStream& stream, const Pixels<const float>& values, float* to) {
  const int64_t chunks = ceil_div<int64_t>(values.per_image(), chunk_keys);
  stream.threads().run(values.batch * chunks, [&](int64_t task, int) HWY_ATTR {
    const int64_t first = task / chunks * values.per_image() + task % chunks * chunk_keys;
    const auto count = static_cast<int>(std::min<int64_t>(chunk_keys, values.per_image() - task % chunks * chunk_keys));
    write_operands({{values}}, Operands::float32, first, count, to + first * values.channels);
    pair_rows(to + first * values.channels, count, values.channels);
  });
  return {to, values.batch, values.height, values.width, values.channels, values.channels};
}

void attention(CpuStream& stream, const Attention& args) {
  const Operands operands = operands_for(stream, args.key.channels, args.value.channels);
  const bool paired = operands != Operands::float32;
  const OperandImage all_keys(stream, {{args.key}}, operands);
  const Scratch<float> pairs(stream.pool(), paired ? args.value.count() * args.value.channels : 0);
  Pixels<const float> all_values = args.value;
  if (paired) all_values = pair_values(stream, args.value, pairs.data());
  const int64_t panel_floats = int64_t{args.query.channels + args.value.channels + 2} * panel_queries;
  const int64_t panels = ceil_div<int64_t>(args.query.per_image(), panel_queries);
  const int64_t task_panels = stream.grain_to_share(panels, most_panels, args.query.batch);
  const Scratch<float> memory(stream.pool(), stream.threads().threads() * task_panels * panel_floats);
  const int64_t tasks = ceil_div<int64_t>(panels, task_panels);
  const int64_t keys = args.key.per_image();
  stream.threads().run(args.query.batch * tasks, [&](int64_t task, int worker) HWY_ATTR {
    const auto n = static_cast<int>(task / tasks);
    const int64_t first_panel = task % tasks * task_panels;
    const auto for_panels = [&](const auto& visit) HWY_ATTR {
      for (int64_t i = 0; i < std::min<int64_t>(task_panels, panels - first_panel); ++i) {
        float* queries = memory.data() + (worker * task_panels + i) * panel_floats;
        float* sums = queries + args.query.channels * panel_queries;
        float* peaks = sums + args.value.channels * panel_queries;
        visit((first_panel + i) * panel_queries, QueryPanel{queries, sums, peaks, peaks + panel_queries});
      }
    };
    for_panels([&](int64_t first, const QueryPanel& panel) HWY_ATTR { start_panel(args, operands, n, first, panel); });
    for (int64_t key = 0; key < keys; key += chunk_keys) {
      KeyChunk chunk{operands, static_cast<int>(std::min<int64_t>(chunk_keys, keys - key)), all_keys.pixels(),
                     all_values};
      chunk.keys.data = chunk.keys.at(n * keys + key);
      chunk.values.data = chunk.values.at((args.value.batch > 1 ? n : 0) * keys + key);
      for_panels([&](int64_t /*first*/, const QueryPanel& panel) HWY_ATTR { attend_to_chunk(chunk, panel); });
    }
    for_panels([&](int64_t first, const QueryPanel& panel) HWY_ATTR { finish_panel(args, n, first, panel); });
  });
}

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kinet::kernels {

KINET_DISPATCH(Attention, attention)

}  // namespace kinet::kernels
#endif
