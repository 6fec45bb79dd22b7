#pragma once

#include <kinet/kernels/maths/maths.h>
#include <kinet/kernels/maths/rows.h>
#include <kinet/kernels/maths/views.h>

#include <cmath>

namespace kinet::kernels {

/// Each pixel gets its own x and y.
struct PixelGrid {
  Pixels<float> out;

  int64_t rows() const { return out.height; }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t y, Lanes lanes) const {
    lanes.share(2 * out.width, [&](int i) { out.at(0, y, i / 2)[i % 2] = static_cast<float>(i % 2 == 0 ? i / 2 : y); });
  }
};
KINET_DECLARE_RUN(PixelGrid);

struct ConvexShape {
  static constexpr int factor = 8;
  static constexpr int pixels = factor * factor;
  static constexpr int neighbours = 9;
};

/// One cell of a coarse flow, whose 8x8 pixels are each a convex mix of the 3x3 cells around it.
template <class Mask>
struct ConvexCell : ConvexShape {
  Pixels<const float>::Place at;
  Mask mask;                        ///< [neighbour][pixel]
  float flows[neighbours][2] = {};  ///< In pixels of the result, and 0 outside the map.

  KINET_HOST_DEVICE ConvexCell(const Pixels<const float>& flow, Mask logits, int64_t cell)
      : at(flow.place(cell)), mask(logits) {
    for (int k = 0; k < neighbours; ++k) {
      const float* vector = neighbour(flow, k);
      for (int c = 0; c < 2 && vector != nullptr; ++c) flows[k][c] = factor * vector[c];
    }
  }

  template <class T>
  KINET_HOST_DEVICE T* neighbour(const Pixels<T>& coarse, int k) const {
    const int y = at.y + k / 3 - 1;
    const int x = at.x + k % 3 - 1;
    return y >= 0 && y < coarse.height && x >= 0 && x < coarse.width ? coarse.at(at.n, y, x) : nullptr;
  }

  template <class T>
  KINET_HOST_DEVICE T* pixel(const Pixels<T>& fine, int i) const {
    return fine.at(at.n, at.y * factor + i / factor, at.x * factor + i % factor);
  }

  struct Mix {
    float weights[neighbours];
    float flow[2];
  };

  KINET_HOST_DEVICE Mix mix(int i) const {
    Mix result{};
    for (int k = 0; k < neighbours; ++k) result.weights[k] = mask[k * pixels + i];
    float top = result.weights[0];
    for (int k = 1; k < neighbours; ++k) top = greater(top, result.weights[k]);
    float total = 0;
    for (int k = 0; k < neighbours; ++k) total += result.weights[k] = exponential(result.weights[k] - top);
    const float share = reciprocal(total);
    for (int k = 0; k < neighbours; ++k) {
      result.weights[k] *= share;
      for (int c = 0; c < 2; ++c) result.flow[c] += result.weights[k] * flows[k][c];
    }
    return result;
  }
};

struct ConvexUpsample {
  Pixels<const float> flow;
  Activations<const float> mask;
  Pixels<float> out;

  int64_t rows() const { return flow.count(); }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t index, Lanes lanes) const {
    const ConvexCell cell(flow, lanes.view(mask).at(index), index);
    lanes.share(ConvexShape::pixels, [&](int i) {
      const auto mix = cell.mix(i);
      for (int c = 0; c < 2; ++c) cell.pixel(out, i)[c] = mix.flow[c];
    });
  }
};
KINET_DECLARE_RUN(ConvexUpsample);

/// Both gradients accumulate, and either may be left out.
struct ConvexUpsampleBackward {
  Pixels<const float> flow;
  Activations<const float> mask;
  Pixels<const float> d_out;
  Pixels<float> d_flow;
  Activations<float> d_mask;

  int64_t rows() const { return flow.count(); }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t index, Lanes lanes) const {
    const ConvexCell cell(flow, lanes.view(mask).at(index), index);
    float sums[ConvexShape::neighbours][2] = {};
    lanes.share(ConvexShape::pixels, [&](int i) {
      const auto mix = cell.mix(i);
      const float* gradient = cell.pixel(d_out, i);
      for (int k = 0; k < ConvexShape::neighbours; ++k) {
        float pull = 0;
        for (int c = 0; c < 2; ++c) {
          sums[k][c] += mix.weights[k] * gradient[c];
          pull += gradient[c] * (cell.flows[k][c] - mix.flow[c]);
        }
        if (d_mask) lanes.view(d_mask)(index, k * ConvexShape::pixels + i) += mix.weights[k] * pull;
      }
    });
    if (!d_flow) return;
    for (int k = 0; k < ConvexShape::neighbours; ++k) {
      float* to = cell.neighbour(d_flow, k);
      for (int c = 0; c < 2; ++c) {
        const float sum = lanes.total(sums[k][c]);
        if (to != nullptr && lanes.leads()) lanes.add(to + c, ConvexShape::factor * sum);
      }
    }
  }
};
KINET_DECLARE_RUN(ConvexUpsampleBackward);

/// Each cell of `out` takes the flow of the cell that lands nearest to it, of those that land inside the map. Of
/// equally near ones it takes the first, and without any it is 0.
struct CarryForward {
  const float* flow;  ///< Both are dense, [batch, height, width, 2].
  float* out;
  int64_t batch;
  int height;
  int width;

  struct Nearest {
    double distance = INFINITY;  ///< Squared. Ties decide whole vectors, so this has the reference's float64.
    int source = -1;

    KINET_HOST_DEVICE bool beats(const Nearest& other) const {
      return distance < other.distance || (distance == other.distance && source < other.source);
    }
  };

  KINET_HOST_DEVICE int cells() const { return height * width; }

  /// Among the cells `first`, `first + step` and so on of the target's map.
  KINET_HOST_DEVICE Nearest search(int64_t target, int first, int step) const {
    const auto cell = static_cast<int>(target % cells());
    const float* map = flow + 2 * (target - cell);
    const int target_row = cell / width;
    Nearest nearest;
    for (int source = first; source < cells(); source += step) {
      const int row = source / width;
      const double x = static_cast<double>(source % width) + map[2 * source];
      const double y = static_cast<double>(row) + map[2 * source + 1];
      const double distance = square(x - cell % width) + square(y - target_row);
      if (x > 0 && x < width && y > 0 && y < height && distance < nearest.distance) nearest = {distance, source};
    }
    return nearest;
  }

  KINET_HOST_DEVICE void store(int64_t target, const Nearest& nearest) const {
    const int64_t source = target - target % cells() + nearest.source;
    for (int c = 0; c < 2; ++c) out[2 * target + c] = nearest.source < 0 ? 0 : flow[2 * source + c];
  }

  // nvcc would fuse a plain product with the sum, and so round unlike the CPU.
  KINET_HOST_DEVICE static double square(double value) {
#ifdef __CUDA_ARCH__
    return __dmul_rn(value, value);
#else
    return value * value;
#endif
  }
};
KINET_DECLARE_RUN(CarryForward);

}  // namespace kinet::kernels
