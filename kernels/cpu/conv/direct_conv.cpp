#include <kinet/kernels/cpu/conv/pass.h>
#include <kinet/kernels/cpu/conv/patches.h>
#include <kinet/kernels/cpu/support/dispatch.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kinet/kernels/cpu/conv/direct_conv.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <kinet/kernels/cpu/conv/filters-inl.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

constexpr int band_pixels = 2 * whole_rows;

// A small image has too few pieces to keep the threads busy, so each task takes one panel of a piece.
void run_pointwise_by_panels(CpuStream& stream, const Passes& args, const Filters& filters) {
  const Panels& panels = filters.panels();
  const OperandImage image(stream, args.x, filters.operands());
  const Pixels<const float>& x = image.pixels();
  const Finisher finisher{args.epilogue, args.out};
  const int64_t piece =
      whole_rows * stream.grain_to_share(ceil_div<int64_t>(x.count(), whole_rows), 10, panels.count());
  const int64_t pieces = ceil_div(x.count(), piece);
  stream.threads().run(pieces * panels.count(), [&](int64_t task, int) HWY_ATTR {
    const auto panel = static_cast<int>(task / pieces);
    const int64_t first = task % pieces * piece;
    const auto count = static_cast<int>(std::min(piece, x.count() - first));
    Upcoming upcoming{filters.panel(panel + 1), filters.panel(std::min(panel + 3, panels.count()))};
    filters.multiply_panel({x.at(first), x.pitch, count}, panel, finisher, first, upcoming);
    finisher.smooth({first, count, panels.first(panel), panels.used(panel)});
  });
}

// A 1x1 convolution reads its pixels where they are, or joins and rounds them a band at a time.
void run_pointwise(CpuStream& stream, const Passes& args, const Filters& filters) {
  const int64_t bands = ceil_div<int64_t>(args.out.count(), band_pixels);
  const int threads = stream.threads().threads();
  if (bands < (args.out.channels >= 128 ? 20 : 2) * int64_t{threads})
    return run_pointwise_by_panels(stream, args, filters);
  const int64_t spare = args.x.are_operands(filters.operands()) ? 0 : band_pixels * filters.depth();
  const Scratch<float> spares(stream.pool(), spare * threads);
  const Finisher finisher{args.epilogue, args.out};
  const Pixels<const float>& x = args.x.parts[0];
  const int64_t piece = band_pixels * stream.grain_to_share(bands, 16);
  stream.threads().run(ceil_div(args.out.count(), piece), [&](int64_t task, int worker) HWY_ATTR {
    const int64_t end = std::min((task + 1) * piece, args.out.count());
    for (int64_t first = task * piece; first < end; first += band_pixels) {
      // There is little to compute for each value, so memory must be asked for a band ahead.
      const int64_t next = std::min(first + band_pixels, end);
      const int64_t after = std::min(next + band_pixels, end);
      InputRows rows{x.at(first), x.pitch, static_cast<int>(next - first)};
      if (spare > 0) {
        write_operands(args.x, filters.operands(), first, rows.count, spares.data() + worker * spare);
        rows = {spares.data() + worker * spare, filters.depth(), rows.count};
      }
      filters.multiply_operands(rows, finisher, first,
                                {x.at(next), x.at(after), args.out.at(next), args.out.at(after)});
    }
  });
}

/// Makes the panels from `begin` to `end` of one tile's positions.
void multiply_patch(const Pass& pass, const Filters& filters, const Finisher& finisher, const Patches& patches,
                    const Patches::Tile& tile, const float* patch, int begin, int end) {
  const Panels& panels = filters.panels();
  const Pixels<float>& out = finisher.out;
  const auto pixel = [&](int y, int x) {
    const int64_t row = int64_t{tile.n} * out.height + pass.out_y + int64_t{tile.y + y} * pass.out_step;
    return row * out.width + pass.out_x + int64_t{tile.x + x} * pass.out_step;
  };
  TileRows a{.runs = pass.window.height, .run_stride = patches.row_stride(), .length = patches.window_row(), .step = 1};
  HWY_ALIGN std::array<float, size_t{whole_rows} * max_tile_vectors * lanes> sums;
  std::array<const float*, whole_rows + max_tile_rows> windows{};
  for (int panel = begin; panel < end; ++panel) {
    const int width = panels.width(panel);
    for (int top = 0; top < tile.height * tile.width; top += whole_rows) {
      const int count = std::min(whole_rows, tile.height * tile.width - top);
      // Calls `visit(row of the sums, y, x, length)` for each row of the tile that these positions reach.
      const auto for_rows = [&](const auto& visit) KINET_VECTOR_BODY {
        for (int row = 0, y = top / tile.width, x = top % tile.width; row < count; row += tile.width - x, x = 0, ++y)
          visit(row, y, x, std::min(tile.width - x, count - row));
      };
      for_rows([&](int row, int y, int x, int length) KINET_VECTOR_BODY {
        for (int i = 0; i < length; ++i) windows[row + i] = patch + patches.offset(y, x + i);
      });
      std::fill_n(windows.begin() + count, max_tile_rows, patch);
      for (int row = 0; row < count; row += panels.rows(panel)) {
        std::copy_n(windows.begin() + row, max_tile_rows, a.start.begin());
        tile_product(filters.operands(), a, filters.panel(panel), width, sums.data() + ptrdiff_t{row} * width);
      }
      for_rows([&](int row, int y, int x, int length) KINET_VECTOR_BODY {
        finisher.write(sums.data() + ptrdiff_t{row} * width, width,
                       {pixel(y, x), length, panels.first(panel), panels.used(panel), pass.out_step});
      });
    }
  }
  const int first = panels.first(begin);
  for (int y = 0; y < tile.height; ++y)
    finisher.smooth({pixel(y, 0), tile.width, first, std::min(panels.first(end), out.channels) - first, pass.out_step});
}

void run_pass(CpuStream& stream, const Passes& args, const Pass& pass) {
  const int height = ceil_div(args.out.height - pass.out_y, pass.out_step);
  const int width = ceil_div(args.out.width - pass.out_x, pass.out_step);
  if (height == 0 || width == 0) return;
  const Filters filters(stream, args.packing, pass, args.x.channels(), args.out.channels);
  const Window& window = pass.window;
  if (window.height * window.width * window.stride * window.stride_x * pass.out_step == 1 && window.pad_y == 0 &&
      window.pad_x == 0)
    return run_pointwise(stream, args, filters);

  const OperandImage image(stream, args.x, filters.operands());
  const int threads = stream.threads().threads();
  const int panels = filters.panels().count();
  const Patches patches(image.pixels(), window, height, width, ceil_div(4 * threads, panels), pass.transposed);
  const Scratch<float> scratch(stream.pool(), patches.size() * threads);
  // A small image has too few tiles to keep the threads busy, so they share each tile's output channels too.
  const auto shares =
      static_cast<int>(std::min<int64_t>(panels, ceil_div<int64_t>(4 * int64_t{threads}, patches.count())));
  stream.threads().run(patches.count() * shares, [&](int64_t task, int worker) HWY_ATTR {
    const auto share = static_cast<int>(task / patches.count());
    const Patches::Tile tile = patches.tile(task % patches.count());
    float* patch = scratch.data() + worker * patches.size();
    patches.gather(tile, patch);
    multiply_patch(pass, filters, {args.epilogue, args.out}, patches, tile, patch, share * panels / shares,
                   (share + 1) * panels / shares);
  });
}

void direct_conv(CpuStream& stream, const DirectConv& args) {
  for (const Pass& pass : args.passes) run_pass(stream, args, pass);
}

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kinet::kernels {

KINET_DISPATCH(DirectConv, direct_conv)

}  // namespace kinet::kernels
#endif
