#include <kinet/kernels/cpu/conv/pass.h>
#include <kinet/kernels/cpu/conv/patches.h>
#include <kinet/kernels/cpu/support/dispatch.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kinet/kernels/cpu/conv/direct_gradient.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <kinet/kernels/cpu/support/tile_product-inl.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

// Copies one panel of channels of a tile's pixels, as [pixel][width].
void pack_tile(const Pixels<const float>& output, const Patches::Tile& tile, const Panels& panels, int panel,
               float* to) {
  const int first = panels.first(panel);
  const int used = panels.used(panel);
  for (int y = 0; y < tile.height; ++y) {
    for (int x = 0; x < tile.width; ++x) {
      const float* from = output.at(tile.n, tile.y + y, tile.x + x) + first;
      for (int c = 0; c < used; c += lanes, to += lanes) store(load(from + c, used - c), to);
    }
  }
}

// The product's rows are the window's elements and its depth is a tile's pixels. Each thread sums a fixed share of
// the tiles, and the shares are added in order, so the result is repeatable for a given number of threads.
void direct_weight_gradient(CpuStream& stream, const DirectWeightGradient& args) {
  const Patches patches(args.input, args.window, args.output.height, args.output.width, 2 * stream.threads().threads());
  const Panels panels(args.output.channels);
  const Operands operands = operands_for(stream, args.input.channels, args.output.channels);
  const int elements = args.window.height * patches.window_row();
  const int64_t shares = std::min<int64_t>(stream.threads().threads(), patches.count());
  const int64_t sums_size = int64_t{elements} * panels.padded_columns();
  const int64_t share_size =
      round_up<int64_t>(sums_size + patches.size() + patches.max_positions() * max_tile_vectors * lanes, 16);
  const Scratch<float> scratch(stream.pool(), shares * share_size);

  stream.threads().run(shares, [&](int64_t share, int) HWY_ATTR {
    float* sums = scratch.data() + share * share_size;  // Panel by panel, each [element][width].
    float* patch = sums + sums_size;
    float* packed = patch + patches.size();
    std::fill_n(sums, sums_size, 0.0F);
    HWY_ALIGN std::array<float, max_tile_floats> product;
    for (int64_t index = share * patches.count() / shares; index < (share + 1) * patches.count() / shares; ++index) {
      const Patches::Tile tile = patches.tile(index);
      patches.gather(tile, patch);
      TileRows a{.runs = depth_of(tile.height, operands),
                 .run_stride = patches.offset(1, 0),
                 .length = tile.width,
                 .step = patches.offset(0, 1)};
      // The upper half of the tile is paired with the lower.
      if (operands != Operands::float32)
        pair_in_place(patch, patches.size_for(a.runs), patches.offset(a.runs, 0), patches.size_for(tile.height));
      for (int panel = 0; panel < panels.count(); ++panel) {
        pack_tile(args.output, tile, panels, panel, packed);
        const int width = panels.width(panel);
        if (operands != Operands::float32) pair_rows(packed, tile.height, tile.width * width);
        const int rows = panels.rows(panel);
        for (int element = 0; element < elements; element += rows) {
          for (int m = 0; m < rows; ++m) {
            const int e = std::min(element + m, elements - 1);
            a.start[m] = patch + e / patches.window_row() * patches.row_stride() + e % patches.window_row();
          }
          tile_product(operands, a, packed, width, product.data());
          float* to = sums + int64_t{panels.first(panel)} * elements + int64_t{element} * width;
          const int count = std::min(rows, elements - element) * width;
          for (int i = 0; i < count; i += lanes) store(hn::Add(load(to + i), load(product.data() + i)), to + i);
        }
      }
    }
  });

  stream.for_ranges(elements, round_up<int64_t>(grain_for(args.output.channels), 16),
                    [&](int64_t begin, int64_t end) HWY_ATTR {
                      for (int panel = 0; panel < panels.count(); ++panel) {
                        const int64_t first = panels.first(panel);
                        const int width = panels.width(panel);
                        for (int64_t share = 0; share < shares; ++share) {
                          const float* sums = scratch.data() + share * share_size + first * elements;
                          for (int o = 0; o < panels.used(panel); ++o) {
                            for (int64_t e = begin; e < end; ++e)
                              args.d_weight.data[(first + o) * elements + e] += sums[e * width + o];
                          }
                        }
                      }
                    });
}

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kinet::kernels {

KINET_DISPATCH(DirectWeightGradient, direct_weight_gradient)

}  // namespace kinet::kernels
#endif
