#include <kinet/kernels/attention.h>
#include <kinet/kernels/cpu/support/dispatch.h>
#include <kinet/kernels/maths/maths.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kinet/kernels/cpu/attention.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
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

void start_panel(const Attention& args, int n, int64_t first, const QueryPanel& panel) {
  for (int i = 0; i < panel_queries; ++i) {
    const float* query = args.query.at(n * args.query.per_image() + std::min(first + i, args.query.per_image() - 1));
    for (int c = 0; c < args.query.channels; ++c) panel.queries[c * panel_queries + i] = args.scale * query[c];
  }
  std::fill_n(panel.sums, args.value.channels * panel_queries, 0.0F);
  std::fill_n(panel.peaks, panel_queries, -FLT_MAX);
  std::fill_n(panel.totals, panel_queries, 0.0F);
}

// Weights that cannot matter are 0, since subnormal products are slow.
HWY_INLINE float weight_of(float below_peak) { return below_peak < -60 ? 0 : exponential(below_peak); }

void attend_to_chunk(const Attention& args, const float* keys, const float* values, int count,
                     const QueryPanel& panel) {
  HWY_ALIGN float weights[chunk_keys][panel_queries];
  TileRows rows{.runs = 1, .length = args.key.channels, .step = 1};
  for (int key = 0; key < count; key += panel_rows) {
    for (int m = 0; m < panel_rows; ++m) rows.start[m] = keys + std::min(key + m, count - 1) * args.key.pitch;
    tile_product<max_tile_vectors>(rows, panel.queries, weights[key]);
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
  const int channels = args.value.channels;
  rows = {.runs = 1, .length = count, .step = args.value.pitch};
  for (int c = 0; c < channels; c += panel_rows) {
    for (int m = 0; m < panel_rows; ++m) rows.start[m] = values + std::min(c + m, channels - 1);
    tile_product<max_tile_vectors>(rows, weights[0], added[0]);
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

void attention(CpuStream& stream, const Attention& args) {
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
    for_panels([&](int64_t first, const QueryPanel& panel) HWY_ATTR { start_panel(args, n, first, panel); });
    for (int64_t key = 0; key < keys; key += chunk_keys) {
      const float* values = args.value.at((args.value.batch > 1 ? n : 0) * keys + key);
      const auto count = static_cast<int>(std::min<int64_t>(chunk_keys, keys - key));
      for_panels([&](int64_t /*first*/, const QueryPanel& panel)
                     HWY_ATTR { attend_to_chunk(args, args.key.at(n * keys + key), values, count, panel); });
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
