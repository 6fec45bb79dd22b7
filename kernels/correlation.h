#pragma once

#include <kinet/kernels/maths/displacement.h>
#include <kinet/kernels/maths/rows.h>
#include <kinet/kernels/maths/views.h>

// Local correlation. All samples of a pixel's window share their fraction of a pixel, so the products are taken at
// whole pixels and blended afterwards. Gradients accumulate.
namespace kinet::kernels {

/// The square of whole pixels that each pixel is compared with, numbered row by row.
struct SearchWindow {
  Pixels<const float> flow;  ///< Moves the square, which is then one larger. May be left out.
  int radius;
  int height, width;  ///< Of the map that is searched.

  KINET_HOST_DEVICE int side() const { return 2 * radius + (flow ? 2 : 1); }

  struct Corner {
    int top, left;
  };
  /// Of the square of pixel `source`, which lies at (y, x).
  KINET_HOST_DEVICE Corner corner(int64_t source, int y, int x) const {
    return {y - radius + (flow ? Displacement(flow(source, 1)).whole : 0),
            x - radius + (flow ? Displacement(flow(source, 0)).whole : 0)};
  }

  /// For k = (2 r + 1) i + j: the square's `products`, sampled i pixels right of and j below the window's corner.
  KINET_HOST_DEVICE float blend(int64_t source, const float* products, int k) const {
    const Displacement x(flow(source, 0));
    const Displacement y(flow(source, 1));
    const float* near = products + k % (side() - 1) * side() + k / (side() - 1);
    return y.weight(0) * (x.weight(0) * near[0] + x.weight(1) * near[1]) +
           y.weight(1) * (x.weight(0) * near[side()] + x.weight(1) * near[side() + 1]);
  }

  /// Calls `visit(number, pixel)` for the square of `source`. `image` has the source. The pixel is -1
  /// outside the searched map.
  template <class Image, class Visit>
  KINET_HOST_DEVICE void for_taps(const Image& image, int64_t source, const Visit& visit) const {
    const auto at = image.place(source);
    const auto [top, left] = corner(source, at.y, at.x);
    for (int y = top, tap = 0; y < top + side(); ++y) {
      for (int x = left; x < left + side(); ++x, ++tap) {
        const bool inside = y >= 0 && y < height && x >= 0 && x < width;
        visit(tap, inside ? (int64_t{at.n} * height + y) * width + x : -1);
      }
    }
  }
};

struct WindowProducts {
  SearchWindow window;
  Activations<const float> a;
  Activations<const float> b;
  Pixels<float> out;

  int64_t rows() const { return a.count(); }
};
KINET_DECLARE_RUN(WindowProducts);

struct WindowProductsBackward {
  SearchWindow window;
  Activations<const float> a;
  Activations<const float> b;
  Pixels<const float> d_out;
  Pixels<float> d_a;
  Pixels<float> d_b;
};
KINET_DECLARE_RUN(WindowProductsBackward);

/// A window's products, picked from [N, H, W, h w] that holds all pairs. Backward, `from` and `to` are the gradients of
/// the products and of the pairs.
struct PickProducts {
  SearchWindow window;
  bool backward;
  Pixels<const float> from;
  Pixels<float> to;

  int64_t rows() const { return from.count(); }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t pixel, Lanes lanes) const {
    if (!lanes.leads()) return;
    window.for_taps(from, pixel,
                    [&, first = pixel / from.per_image() * window.height * window.width](int tap, int64_t other) {
                      if (!backward) to(pixel, tap) = other < 0 ? 0 : from(pixel, other - first);
                      if (backward && other >= 0) to(pixel, other - first) += from(pixel, tap);
                    });
  }
};
KINET_DECLARE_RUN(PickProducts);

/// out[(2 r + 1) i + j] = scale times the products, sampled i pixels right of and j below the window's corner.
struct BlendWindow {
  SearchWindow window;
  float scale;
  Pixels<const float> products;
  Activations<float> out;

  int64_t rows() const { return out.count(); }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t pixel, Lanes lanes) const {
    const Displacement x(window.flow(pixel, 0));
    const Displacement y(window.flow(pixel, 1));
    const int side = window.side();
    lanes.share_square(side - 1, [&](int i, int j) {
      const float* corner = products.at(pixel) + (j * side + i);
      lanes.view(out)(pixel, i * (side - 1) + j) =
          scale * (y.weight(0) * (x.weight(0) * corner[0] + x.weight(1) * corner[1]) +
                   y.weight(1) * (x.weight(0) * corner[side] + x.weight(1) * corner[side + 1]));
    });
  }
};
KINET_DECLARE_RUN(BlendWindow);

struct BlendWindowBackward {
  SearchWindow window;
  float scale;
  Pixels<const float> products;  ///< Needed for `d_flow` only.
  Activations<const float> d_out;
  Pixels<float> d_products;
  Pixels<float> d_flow;

  int64_t rows() const { return d_out.count(); }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t pixel, Lanes lanes) const {
    const Displacement x(window.flow(pixel, 0));
    const Displacement y(window.flow(pixel, 1));
    const int side = window.side();
    float along_x = 0;
    float along_y = 0;
    lanes.share_square(side, [&](int row, int column) {
      const int tap = row * side + column;
      // The gradient of the output that has this product as its corner (down, right).
      const auto of = [&](int down, int right) {
        const int j = row - down;
        const int i = column - right;
        return i >= 0 && i < side - 1 && j >= 0 && j < side - 1 ? scale * lanes.view(d_out)(pixel, i * (side - 1) + j)
                                                                : 0.0F;
      };
      const float as_top = x.weight(0) * of(0, 0) + x.weight(1) * of(0, 1);
      const float as_bottom = x.weight(0) * of(1, 0) + x.weight(1) * of(1, 1);
      if (d_products) d_products(pixel, tap) += y.weight(0) * as_top + y.weight(1) * as_bottom;
      if (!d_flow) return;
      along_x += products(pixel, tap) * (y.weight(0) * (of(0, 1) - of(0, 0)) + y.weight(1) * (of(1, 1) - of(1, 0)));
      along_y += products(pixel, tap) * (as_bottom - as_top);
    });
    if (!d_flow) return;
    along_x = lanes.total(along_x);
    along_y = lanes.total(along_y);
    if (!lanes.leads()) return;
    d_flow(pixel, 0) += along_x;
    d_flow(pixel, 1) += along_y;
  }
};
KINET_DECLARE_RUN(BlendWindowBackward);

/// `WindowProducts` on tensor cores, and then `BlendWindow` if the window has a flow. Both maps have 16 bits and are
/// `is_vec8_aligned`.
struct CorrelationLookup {
  static constexpr int most_radius = 4;

  SearchWindow window;
  Activations<const float> a;
  Activations<const float> b;
  float scale;
  Activations<float> out;
};
KINET_DECLARE_FUSED(CorrelationLookup)

}  // namespace kinet::kernels
