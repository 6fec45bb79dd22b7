#include <kinet/kernels/cpu/support/dispatch.h>
#include <kinet/kernels/matmul.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kinet/kernels/cpu/matmul.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <kinet/kernels/cpu/support/tile_product-inl.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

constexpr int stretch = 512;  // Of the inner axis at a time, so that a panel stays in cache.

/// A part of the output: some rows of some panels.
struct MatrixPart {
  int64_t index;
  int top, bottom;
  int first_panel, end_panel;
};

// Panel p starts at first(p) * rows, and holds [row][width(p)].
void pack_rows(const Matrices<const float>& b, int64_t index, const Panels& panels, int begin, int end, float* packed) {
  for (int panel = 0; panel < panels.count(); ++panel) {
    const int width = panels.width(panel);
    const int used = panels.used(panel);
    float* to = packed + int64_t{panels.first(panel)} * b.rows + int64_t{begin} * width;
    for (int k = begin; k < end; ++k, to += width) {
      const float* from = b.at(index, k, panels.first(panel));
      for (int i = 0; i < width; i += lanes)
        store(gather(from + i * b.column_step(), b.column_step(), used - i), to + i);
    }
  }
}

void multiply_part(const Matmul& args, const MatrixPart& part, const Panels& panels, const float* packed) {
  const auto [index, top, bottom, first_panel, end_panel] = part;
  const int depth = args.a.columns;
  HWY_ALIGN std::array<float, max_tile_floats> sums;
  for (int k = 0; k < depth; k += stretch) {
    TileRows a{.runs = 1, .length = std::min(stretch, depth - k), .step = args.a.column_step()};
    for (int panel = first_panel; panel < end_panel; ++panel) {
      const int64_t width = panels.width(panel);
      for (int row = top; row < bottom; row += panels.rows(panel)) {
        for (int m = 0; m < max_tile_rows; ++m) a.start[m] = args.a.at(index, std::min(row + m, bottom - 1), k);
        tile_product(a, packed + int64_t{panels.first(panel)} * depth + k * width, panels.width(panel), sums.data());
        for (int m = 0; m < std::min(panels.rows(panel), bottom - row); ++m) {
          float* to = args.out.at(index, row + m, panels.first(panel));
          for (int c = 0, left = panels.used(panel); left > 0; c += lanes, left -= lanes) {
            const Vector sum = load(sums.data() + m * width + c);
            store(args.accumulate || k > 0 ? hn::Add(sum, load(to + c, left)) : sum, to + c, left);
          }
        }
      }
    }
  }
}

void matmul(CpuStream& stream, const Matmul& args) {
  const Panels panels(args.b.columns);
  const int64_t size = int64_t{panels.padded_columns()} * args.b.rows;
  const Scratch<float> packed(stream.pool(), args.batch * size);
  const int pieces = ceil_div(args.b.rows, cache_line);
  stream.threads().run(int64_t{args.batch} * pieces, [&](int64_t task, int) {
    const int begin = static_cast<int>(task % pieces) * cache_line;
    pack_rows(args.b, task / pieces, panels, begin, std::min(begin + cache_line, args.b.rows),
              packed.data() + task / pieces * size);
  });
  // A task takes up to 96 rows. If those are too few tasks, it takes only some of the panels.
  const int band = whole_rows * static_cast<int>(stream.grain_to_share(
                                    int64_t{args.batch} * ceil_div(args.out.rows, whole_rows), 4, panels.count()));
  const int64_t bands = ceil_div(args.out.rows, band);
  const int64_t count = args.batch * bands;
  const auto shares = static_cast<int>(std::min<int64_t>(
      panels.count(), ceil_div<int64_t>(int64_t{4} * stream.threads().threads(), std::max<int64_t>(count, 1))));
  stream.threads().run(count * shares, [&](int64_t task, int) {
    const auto share = static_cast<int>(task / count);
    const int64_t index = task % count / bands;
    const int top = static_cast<int>(task % bands) * band;
    multiply_part(args,
                  {index, top, std::min(top + band, args.a.rows), share * panels.count() / shares,
                   (share + 1) * panels.count() / shares},
                  panels, packed.data() + index * size);
  });
}

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kinet::kernels {

KINET_DISPATCH(Matmul, matmul)

}  // namespace kinet::kernels
#endif
