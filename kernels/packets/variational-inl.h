// The steps of variational flow that sample or compare frames. This file follows sampling-inl.h.

struct WarpSmoothly : kernels::WarpSmoothly {
  KINET_PACKET void make(int n, Int x, Int y) const {
    const Quad shift = flow ? fetch<2>(flow, n, x, y) : Quad{};
    const Quad colour = bicubic(image, n, Taps::smooth(to_real(x) + shift.of[0], image.width),
                                Taps::smooth(to_real(y) + shift.of[1], image.height));
    put(out, n, x, y, colour.of[0], colour.of[1], colour.of[2]);
  }
};

/// A sum of constraints dx u + dy v + change = 0. Each is divided by the length of (dx, dy), so that it counts pixels.
struct Constraints {
  Real xx, xy, yy, x, y, misfit;

  static constexpr float flat = 1.0F / 255;       ///< A smaller slope tells little.
  static constexpr float least_misfit = 0.0075F;  ///< In square pixels. It keeps the weight finite.
  static constexpr float outlier_decay = 0.2F;    ///< For each square pixel of misfit.

  KINET_PACKET void add(Real dx, Real dy, Real change) {
    const Real scale = 1 / (dx * dx + dy * dy + flat * flat);
    xx += scale * dx * dx;
    xy += scale * dx * dy;
    yy += scale * dy * dy;
    x += scale * dx * change;
    y += scale * dy * change;
    misfit += scale * change * change;
  }
  /// Like L1 for a small misfit. A large one, as at an occlusion, counts for less and less.
  KINET_PACKET Real weight() const { return 1 / (square_root(misfit + least_misfit) * (1 + outlier_decay * misfit)); }
};

/// A pixel and its four neighbours.
struct Cross {
  Quad centre, left, right, up, down;

  KINET_PACKET Real across(int c) const { return right.of[c] - left.of[c]; }
  KINET_PACKET Real along(int c) const { return down.of[c] - up.of[c]; }
  KINET_PACKET Real bend_across(int c) const { return left.of[c] + right.of[c] - 2 * centre.of[c]; }
  KINET_PACKET Real bend_along(int c) const { return up.of[c] + down.of[c] - 2 * centre.of[c]; }
};

/// The square of nine around a pixel. The border repeats.
struct Neighbours {
  int n;
  Int left, x, right, up, y, down;

  template <int N>
  KINET_PACKET Cross cross(const Pixels<const float>& image) const {
    return {fetch<N>(image, n, x, y), fetch<N>(image, n, left, y), fetch<N>(image, n, right, y),
            fetch<N>(image, n, x, up), fetch<N>(image, n, x, down)};
  }

  /// Four times the mixed second derivative of an RGB image.
  KINET_PACKET Quad twist(const Pixels<const float>& image) const {
    const Quad corners[4]{fetch<3>(image, n, left, up), fetch<3>(image, n, right, down), fetch<3>(image, n, right, up),
                          fetch<3>(image, n, left, down)};
    Quad sum{};
    for (int c = 0; c < 3; ++c) sum.of[c] = corners[0].of[c] + corners[1].of[c] - corners[2].of[c] - corners[3].of[c];
    return sum;
  }
};

struct LineariseFlow : kernels::LineariseFlow {
  // The weights of the terms, against 1 for the gradient's. They were chosen on stereo pairs and on collages.
  static constexpr float colour_weight = 0.4F;
  static constexpr float smoothness = 1.8F;
  static constexpr float edge_weight = 35;  ///< The flow is half as stiff where neighbours differ by about 25 levels.
  static constexpr float least_slope = 4e-4F;  ///< Of the flow, squared. It keeps the stiffness finite.

  KINET_PACKET void make(int n, Int x, Int y) const {
    const Neighbours around{
        n, greater(x - 1, 0), x, lesser(x + 1, out.width - 1), greater(y - 1, 0), y, lesser(y + 1, out.height - 1)};
    const Quad twists[2]{around.twist(first), around.twist(warped)};
    const Cross own = around.cross<3>(first);
    const Cross other = around.cross<3>(warped);
    const Cross shift = around.cross<2>(flow);
    Constraints colour{};
    Constraints gradient{};
    Real edge{};
    for (int c = 0; c < 3; ++c) {
      // The derivatives are those of the two frames' mean.
      const Real twist = (twists[0].of[c] + twists[1].of[c]) / 8;
      const Real dx = (own.across(c) + other.across(c)) / 4;
      const Real dy = (own.along(c) + other.along(c)) / 4;
      colour.add(dx, dy, other.centre.of[c] - own.centre.of[c]);
      // Where the flow is uneven, the warp itself steepens an edge. If that were taken for a motion, it would grow.
      gradient.add((own.bend_across(c) + other.bend_across(c)) / 2, twist,
                   (other.across(c) - own.across(c) - dx * shift.across(0) - dy * shift.across(1)) / 2);
      gradient.add(twist, (own.bend_along(c) + other.bend_along(c)) / 2,
                   (other.along(c) - own.along(c) - dx * shift.along(0) - dy * shift.along(1)) / 2);
      edge += squared_length(own.across(c), own.along(c));
    }
    const Real u = shift.centre.of[0];
    const Real v = shift.centre.of[1];
    const Mask seen = is_within(to_real(x) + u, out.width) && is_within(to_real(y) + v, out.height);
    const Real a = seen ? colour_weight * colour.weight() : Real{};
    const Real b = seen ? gradient.weight() : Real{};
    const Real xx = a * colour.xx + b * gradient.xx;
    const Real xy = a * colour.xy + b * gradient.xy;
    const Real yy = a * colour.yy + b * gradient.yy;
    const Real slope = squared_length(shift.right.of[0] - u, shift.right.of[1] - v) +
                       squared_length(shift.down.of[0] - u, shift.down.of[1] - v);
    put(out, n, x, y, xx, xy, yy, xx * u + xy * v - a * colour.x - b * gradient.x,
        xy * u + yy * v - a * colour.y - b * gradient.y,
        smoothness / ((1 + edge_weight * edge) * square_root(slope + least_slope)));
  }

  KINET_PACKET static Real squared_length(Real x, Real y) { return x * x + y * y; }
  KINET_PACKET static Mask is_within(Real place, int length) {
    return place >= -0.5F && place <= static_cast<float>(length) - 0.5F;
  }
};
