#include <kinet/core/cpu_stream.h>
#include <kinet/kernels/cpu/support/dispatch.h>
#include <kinet/kernels/flow.h>

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kinet/kernels/cpu/flow.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <kinet/kernels/cpu/support/rows-inl.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

void pixel_grid(CpuStream& stream, const PixelGrid& args) { run_rows(stream, args, 64); }

/// `ConvexCell::mix` for all of a cell's pixels at once, so that they fill the vectors.
struct CellMixes : ConvexShape {
  float weights[neighbours][pixels];
  float flow[2][pixels];

  HWY_INLINE explicit CellMixes(const ConvexCell<const float*>& cell) : flow{} {
    float top[pixels];
    float total[pixels] = {};
    std::copy_n(cell.mask, pixels, top);
    for (int k = 1; k < neighbours; ++k) {
      KINET_SIMD()
      for (int i = 0; i < pixels; ++i) top[i] = greater(top[i], cell.mask[k * pixels + i]);
    }
    for (int k = 0; k < neighbours; ++k) {
      KINET_SIMD()
      for (int i = 0; i < pixels; ++i) total[i] += weights[k][i] = exponential(cell.mask[k * pixels + i] - top[i]);
    }
    for (float& sum : total) sum = 1 / sum;
    for (int k = 0; k < neighbours; ++k) {
      KINET_SIMD()
      for (int i = 0; i < pixels; ++i) {
        weights[k][i] *= total[i];
        flow[0][i] += weights[k][i] * cell.flows[k][0];
        flow[1][i] += weights[k][i] * cell.flows[k][1];
      }
    }
  }
};

void convex_upsample(CpuStream& stream, const ConvexUpsample& args) {
  stream.for_ranges(
      args.rows(), 32, [&](int64_t begin, int64_t end) HWY_ATTR __attribute__((flatten)) {
        for (int64_t index = begin; index < end; ++index) {
          const ConvexCell cell(args.flow, args.mask.at(index), index);
          const CellMixes mixes(cell);
          for (int first = 0; first < ConvexShape::pixels; first += ConvexShape::factor) {
            float* to = cell.pixel(args.out, first);
            for (int i = first; i < first + ConvexShape::factor; ++i, to += args.out.pitch)
              to[0] = mixes.flow[0][i], to[1] = mixes.flow[1][i];
          }
        }
      });
}

// Adds to the mask's gradient, and gives the cell's part of its neighbours' gradients.
HWY_NOINLINE __attribute__((flatten)) void pass_cell_back(const ConvexUpsampleBackward& args, int64_t index,
                                                          float* parts) {
  constexpr int pixels = ConvexShape::pixels;
  const ConvexCell cell(args.flow, args.mask.at(index), index);
  const CellMixes mixes(cell);
  float d_x[pixels];
  float d_y[pixels];
  for (int i = 0; i < pixels; ++i) d_x[i] = cell.pixel(args.d_out, i)[0], d_y[i] = cell.pixel(args.d_out, i)[1];
  for (ptrdiff_t k = 0; k < ConvexShape::neighbours; ++k) {
    const float* weights = mixes.weights[k];
    parts[2 * k] = VectorLanes().sum(pixels, [&](int i) { return weights[i] * d_x[i]; });
    parts[2 * k + 1] = VectorLanes().sum(pixels, [&](int i) { return weights[i] * d_y[i]; });
    if (!args.d_mask) continue;
    float* d_mask = args.d_mask.at(index) + k * pixels;
    KINET_SIMD()
    for (int i = 0; i < pixels; ++i)
      d_mask[i] += weights[i] *
                   (d_x[i] * (cell.flows[k][0] - mixes.flow[0][i]) + d_y[i] * (cell.flows[k][1] - mixes.flow[1][i]));
  }
}

void convex_upsample_backward(CpuStream& stream, const ConvexUpsampleBackward& args) {
  constexpr int64_t per_cell = int64_t{2} * ConvexShape::neighbours;
  const Scratch<float> parts(stream.pool(), args.rows() * per_cell);
  stream.for_ranges(args.rows(), 32, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) pass_cell_back(args, index, &parts[index * per_cell]);
  });
  if (!args.d_flow) return;
  const Pixels<float>& d_flow = args.d_flow;
  for_rows(stream, d_flow, per_cell, [&](int n, int y) {
    for (int x = 0; x < d_flow.width; ++x) {
      // This cell is neighbour k of the one on the opposite side.
      for (int64_t k = 0; k < ConvexShape::neighbours; ++k) {
        const int64_t row = y + 1 - k / 3;
        const int64_t column = x + 1 - k % 3;
        if (row < 0 || row >= d_flow.height || column < 0 || column >= d_flow.width) continue;
        const float* part = &parts[(n * d_flow.per_image() + row * d_flow.width + column) * per_cell + 2 * k];
        for (int c = 0; c < 2; ++c) d_flow.at(n, y, x)[c] += ConvexShape::factor * part[c];
      }
    }
  });
}

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kinet::kernels {

KINET_DISPATCH(PixelGrid, pixel_grid)
KINET_DISPATCH(ConvexUpsample, convex_upsample)
KINET_DISPATCH(ConvexUpsampleBackward, convex_upsample_backward)

void run(CpuStream& stream, const CarryForward& args) {
  stream.for_ranges(args.batch * args.cells(), grain_for(args.cells()), [&](int64_t begin, int64_t end) {
    for (int64_t target = begin; target < end; ++target) args.store(target, args.search(target, 0, 1));
  });
}

}  // namespace kinet::kernels
#endif
