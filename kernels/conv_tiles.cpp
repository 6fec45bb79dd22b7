#include <kinet/kernels/conv_tiles.h>

#include <map>
#include <utility>

namespace kinet::kernels {
namespace {

constexpr int cudnn_plans = 4;

// The input pixels that one phase reads along an axis, or all phases together.
int reach(int size, int stride, int padding, bool joined) {
  const TiledAxis axis{size, stride, padding, true};
  return joined ? (stride - 1 + padding) / stride - axis.origin(0) + 1 : ceil_div(size, stride);
}

std::optional<TiledAxis> tile_axis(const ConvTile& tile, TiledAxis axis, bool joined) {
  const int stride = axis.advance();
  if (tile.stride > 1 && tile.stride != stride) return std::nullopt;
  axis.tap_step = stride / tile.stride;
  const int span = axis.transposed ? reach(axis.size, axis.stride, axis.padding, joined) : axis.size;
  if (axis.tap_step == 1 || tile.taps == 1) {
    axis.window_step = tile.taps;
    axis.windows = ceil_div(span, tile.taps);
  } else {  // Each window takes one phase of the input.
    if (span > axis.tap_step * tile.taps) return std::nullopt;
    axis.window_step = 1;
    axis.windows = std::min(span, axis.tap_step);
  }
  // The 3x3 kernels work out where they read only once.
  return tile.taps < 3 || (axis.windows == 1 && axis.tap_step == 1) ? std::optional(axis) : std::nullopt;
}

// A rough count of a multiprocessor's cycles. It only orders the forms, so it matters only without tuning.
double cycles(const GpuInfo& gpu, int64_t blocks, int64_t steps, int products, int copied_vec8s, int finish) {
  // A block that is alone on its multiprocessor has no other to hide its waits.
  const double turns = static_cast<double>(ceil_div<int64_t>(blocks, gpu.multiprocessors)) + 1;
  const int64_t step = 2 * products + copied_vec8s / 2 + 200;
  return turns * static_cast<double>(steps * step + finish + 500);
}

std::vector<ConvForm> ranked(const std::multimap<double, ConvForm>& tiles, const ConvLayer& layer) {
  std::vector<ConvForm> forms;
  forms.reserve(tiles.size() + cudnn_plans + 1);
  for (const auto& [cost, form] : tiles) forms.push_back(form);
  for (int plan = 0; plan < cudnn_plans && layer.source_channels.size() == 1; ++plan)
    forms.push_back({ConvForm::cudnn, plan});
  forms.push_back({ConvForm::direct});
  return forms;
}

}  // namespace

std::optional<PackedFilters> PackedFilters::of(const ConvTile& tile, const Window& window, bool transposed,
                                               int out_channels, const std::vector<int>& source_channels) {
  const bool joined = transposed && std::max(reach(window.height, window.stride, window.pad_y, true),
                                             reach(window.width, window.stride, window.pad_x, true)) <= tile.taps;
  const auto down = tile_axis(tile, {window.height, window.stride, window.pad_y, transposed}, joined);
  const auto across = tile_axis(tile, {window.width, window.stride, window.pad_x, transposed}, joined);
  if (!down || !across) return std::nullopt;
  PackedFilters packed{.taps = tile.taps,
                       .groups = tile.groups,
                       .step_slices = tile.halo().slices,
                       .down = *down,
                       .across = *across,
                       .phases_apart = transposed && !joined ? window.stride : 1,
                       .phases_joined = joined ? window.stride : 1,
                       .out_channels = out_channels};
  std::copy(source_channels.begin(), source_channels.end(), packed.source_channels);
  for (const int channels : source_channels) packed.window_slices += ceil_div(channels, vec8_size);
  return packed;
}

std::optional<PackedFilters> slices_of(const GradientTile& tile, const Window& window, int input_channels) {
  return PackedFilters::of({tile.taps, tile.stride, 1, 1, tile.input().slices, 1}, window, false, 1, {input_channels});
}

PositionTiles::PositionTiles(const Window& window, int images, int rows, int columns, int tile_height)
    : flat(window.height == 1 && window.width == 1 && window.stride == 1 && window.pad_y == 0 && window.pad_x == 0),
      batch(flat ? 1 : images),
      height(flat ? 1 : rows),
      width(flat ? static_cast<int>(int64_t{images} * rows * columns) : columns),
      down(ceil_div(height, tile_height)),
      across(ceil_div(width, flat ? tile_height * tile_width : tile_width)) {}

std::vector<ConvForm> conv_forms(const ConvLayer& layer, const GpuInfo& gpu) {
  std::multimap<double, ConvForm> tiles;
  const int phases = layer.transposed ? layer.window.stride : 1;
  const auto size = [&](int axis) { return static_cast<int>(layer.result[axis]); };
  for (int number = 0; number < std::ssize(conv_tiles) && is_half(layer.type); ++number) {
    const ConvTile& tile = conv_tiles.at(number);
    const auto packed = PackedFilters::of(tile, layer.window, layer.transposed, size(3), layer.source_channels);
    const PositionTiles positions(layer.window, size(0), ceil_div(size(1), phases), ceil_div(size(2), phases),
                                  tile.height());
    if (!packed || tile.shared_bytes() > gpu.shared_bytes || (positions.flat && tile.taps > 1) ||
        (tile.half_sums && !layer.may_sum_in_half))
      continue;
    const int64_t blocks = positions.count() * packed->phases_apart * packed->phases_apart * packed->column_tiles();
    // A tile with half sums follows its twin, so that only a timing gives up digits.
    tiles.emplace(cycles(gpu, blocks, packed->steps(), tile.filter_vec8s() * tile.height() / 16, tile.stage_vec8s(),
                         tile.sums_plane()),
                  ConvForm{ConvForm::tiles, number});
  }
  return ranked(tiles, layer);
}

std::vector<ConvForm> weight_gradient_forms(const ConvLayer& layer, const GpuInfo& gpu) {
  std::multimap<double, ConvForm> tiles;
  const auto size = [&](int axis) { return static_cast<int>(layer.result[axis]); };
  for (int number = 0; number < std::ssize(gradient_tiles) && is_half(layer.type); ++number) {
    const GradientTile& tile = gradient_tiles.at(number);
    const auto slices = slices_of(tile, layer.window, layer.source_channels.at(0));
    const PositionTiles positions(layer.window, size(0), size(1), size(2), tile.height);
    if (!slices || tile.shared_bytes() > gpu.shared_bytes || (positions.flat && tile.taps > 1)) continue;
    const int64_t blocks = int64_t{slices->steps()} * ceil_div(size(3), tile.filters());
    const int sums = tile.filters() * tile.input().slices * vec8_size * tile.taps * tile.taps;
    // More parts fill the card better, and cost more atomics.
    for (int64_t resident = 1, last = 0; resident <= 2; ++resident) {
      const int64_t share = ceil_div(positions.count(), std::max<int64_t>(resident * gpu.multiprocessors / blocks, 1));
      const int64_t parts = ceil_div(positions.count(), share);
      if (parts == std::exchange(last, parts)) continue;
      tiles.emplace(cycles(gpu, blocks * parts, share, sums * tile.height / 128, tile.stage_vec8s(), sums / 4),
                    ConvForm{ConvForm::tiles, number, static_cast<int>(parts)});
    }
  }
  return ranked(tiles, layer);
}

std::string name_of(const ConvForm& form, bool weight_gradient) {
  if (form.kind == ConvForm::direct) return "direct";
  if (form.kind == ConvForm::cudnn) return text("cuDNN's plan ", form.number + 1);
  const auto window = [](const auto& tile) {
    return text(tile.taps, "x", tile.taps, tile.stride > 1 ? "/2" : "", " tile ");
  };
  if (weight_gradient) {
    const GradientTile& tile = gradient_tiles.at(form.number);
    return text(window(tile), tile.filters(), "x", tile.input().slices * vec8_size, " in ", form.parts, " parts");
  }
  const ConvTile& tile = conv_tiles.at(form.number);
  return text(window(tile), tile.height() * tile_width, "x", tile.channels(), tile.half_sums ? " with half sums" : "");
}

}  // namespace kinet::kernels
