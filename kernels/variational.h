#pragma once

#include <kinet/kernels/maths/cubic.h>
#include <kinet/kernels/maths/rows.h>

// The steps of variational flow, after Brox, Bruhn, Papenberg and Weickert (2004). The energy asks each pixel to keep
// its colour and its gradient, and the flow to be smooth except at the picture's edges. All three penalties are robust.
// A row of these kernels is one of an image.
namespace kinet::kernels {

/// A slightly blurred RGB image, sampled at each pixel plus `flow` if that is given.
struct WarpSmoothly {
  Pixels<const float> image;
  Pixels<const float> flow;
  Pixels<float> out;

  int64_t rows() const { return int64_t{out.batch} * out.height; }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t index, Lanes lanes) const {
    const auto start = out.place(index * out.width);
    lanes.share(out.width, [&](int x) {
      const int64_t pixel = index * out.width + x;
      const Taps down = Taps::smooth(static_cast<float>(start.y) + (flow ? flow(pixel, 1) : 0), image.height);
      const Taps across = Taps::smooth(static_cast<float>(x) + (flow ? flow(pixel, 0) : 0), image.width);
      const Rgb colour = sample_cubic(image, start.n, down, across);
      out(pixel, 0) = colour.r;
      out(pixel, 1) = colour.g;
      out(pixel, 2) = colour.b;
    });
  }
};
KINET_DECLARE_RUN(WarpSmoothly);

/// Each pixel's part of the linear system for a better flow.
struct FlowEquations {
  float xx, xy, yy;  ///< What the frames ask for: this symmetric matrix times the flow is (x, y).
  float x, y;
  float stiffness;  ///< How firmly the pixel is tied to the next one in its row and in its column.

  static constexpr int floats = 6;
};

/// Sets up those equations around `flow`, by which the last frame has been `warped`.
struct LineariseFlow {
  Pixels<const float> first;
  Pixels<const float> warped;
  Pixels<const float> flow;
  Pixels<float> equations;

  // The weights of the terms, against 1 for the gradient's. They were chosen on stereo pairs and on collages.
  static constexpr float colour_weight = 0.4F;
  static constexpr float smoothness = 1.8F;
  static constexpr float edge_weight = 35;  ///< The flow is half as stiff where neighbours differ by about 25 levels.
  static constexpr float least_slope = 4e-4F;  ///< Of the flow, squared. It keeps the stiffness finite.

  /// A sum of constraints dx u + dy v + change = 0. Each is divided by the length of (dx, dy), so that it counts
  /// pixels.
  struct Constraints {
    float xx, xy, yy, x, y, misfit;

    static constexpr float flat = 1.0F / 255;       ///< A smaller slope tells little.
    static constexpr float least_misfit = 0.0075F;  ///< In square pixels. It keeps the weight finite.
    static constexpr float outlier_decay = 0.2F;    ///< For each square pixel of misfit.

    KINET_HOST_DEVICE void add(float dx, float dy, float change) {
      const float scale = 1 / (dx * dx + dy * dy + flat * flat);
      xx += scale * dx * dx;
      xy += scale * dx * dy;
      yy += scale * dy * dy;
      x += scale * dx * change;
      y += scale * dy * change;
      misfit += scale * change * change;
    }
    /// Like L1 for a small misfit. A large one, as at an occlusion, counts for less and less.
    KINET_HOST_DEVICE float weight() const { return 1 / (sqrtf(misfit + least_misfit) * (1 + outlier_decay * misfit)); }
  };

  int64_t rows() const { return int64_t{flow.batch} * flow.height; }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t index, Lanes lanes) const {
    const int y = flow.place(index * flow.width).y;
    const int64_t up = y > 0 ? -flow.width : 0;
    const int64_t down = y + 1 < flow.height ? flow.width : 0;
    lanes.share(flow.width, [&](int x) { linearise(index * flow.width + x, x, y, up, down); });
  }

  KINET_HOST_DEVICE void linearise(int64_t pixel, int x, int y, int64_t up, int64_t down) const {
    const int left = x > 0 ? -1 : 0;
    const int right = x + 1 < flow.width ? 1 : 0;
    Constraints colour{};
    Constraints gradient{};
    float edge = 0;
    for (int c = 0; c < 3; ++c) {
      const auto own = [&](int64_t step) { return first(pixel + step, c); };
      const auto mean = [&](int64_t step) { return (own(step) + warped(pixel + step, c)) / 2; };
      const auto change = [&](int64_t step) { return warped(pixel + step, c) - own(step); };
      const float twist = (mean(up + left) + mean(down + right) - mean(up + right) - mean(down + left)) / 4;
      const float dx = (mean(right) - mean(left)) / 2;
      const float dy = (mean(down) - mean(up)) / 2;
      // Where the flow is uneven, the warp itself steepens an edge. If that were taken for a motion, it would grow.
      const auto change_of_slope = [&](int64_t from, int64_t to) {
        const auto stretch = [&](int axis) { return flow(pixel + to, axis) - flow(pixel + from, axis); };
        return (change(to) - change(from) - dx * stretch(0) - dy * stretch(1)) / 2;
      };
      colour.add(dx, dy, change(0));
      gradient.add(mean(left) + mean(right) - 2 * mean(0), twist, change_of_slope(left, right));
      gradient.add(twist, mean(up) + mean(down) - 2 * mean(0), change_of_slope(up, down));
      edge += squared_length(own(right) - own(left), own(down) - own(up));
    }
    const float u = flow(pixel, 0);
    const float v = flow(pixel, 1);
    const bool seen =
        is_within(static_cast<float>(x) + u, flow.width) && is_within(static_cast<float>(y) + v, flow.height);
    const float a = seen ? colour_weight * colour.weight() : 0;
    const float b = seen ? gradient.weight() : 0;
    const float xx = a * colour.xx + b * gradient.xx;
    const float xy = a * colour.xy + b * gradient.xy;
    const float yy = a * colour.yy + b * gradient.yy;
    const float slope = squared_length(flow(pixel + right, 0) - u, flow(pixel + right, 1) - v) +
                        squared_length(flow(pixel + down, 0) - u, flow(pixel + down, 1) - v);
    *reinterpret_cast<FlowEquations*>(equations.at(pixel)) = {
        xx,
        xy,
        yy,
        xx * u + xy * v - a * colour.x - b * gradient.x,
        xy * u + yy * v - a * colour.y - b * gradient.y,
        smoothness / ((1 + edge_weight * edge) * sqrtf(slope + least_slope))};
  }

  KINET_HOST_DEVICE static float squared_length(float x, float y) { return x * x + y * y; }
  KINET_HOST_DEVICE static bool is_within(float place, int length) {
    return place >= -0.5F && place <= static_cast<float>(length) - 0.5F;
  }
};
KINET_DECLARE_RUN(LineariseFlow);

/// Half a sweep of successive over-relaxation, in place. It changes the pixels of one colour of a chessboard, and these
/// read only the others, so the result does not depend on their order.
struct RelaxFlow {
  Pixels<const float> equations;
  int parity;
  Pixels<float> flow;

  static constexpr float overshoot = 1.8F;
  static constexpr float inertia = 0.01F;  ///< It keeps the matrix of a lone pixel in a bare place invertible.

  int64_t rows() const { return int64_t{flow.batch} * flow.height; }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t index, Lanes lanes) const {
    const int y = flow.place(index * flow.width).y;
    const int start = (y + parity) % 2;
    lanes.share((flow.width - start + 1) / 2, [&](int i) {
      const int x = start + 2 * i;
      const int64_t pixel = index * flow.width + x;
      const FlowEquations& own = equations_of(pixel);
      const float u = flow(pixel, 0);
      const float v = flow(pixel, 1);
      float ties = inertia;
      float pull_x = own.x - own.xx * u - own.xy * v;
      float pull_y = own.y - own.xy * u - own.yy * v;
      const auto tie = [&](int64_t other, float stiffness) {
        ties += stiffness;
        pull_x += stiffness * (flow(other, 0) - u);
        pull_y += stiffness * (flow(other, 1) - v);
      };
      if (x > 0) tie(pixel - 1, equations_of(pixel - 1).stiffness);
      if (y > 0) tie(pixel - flow.width, equations_of(pixel - flow.width).stiffness);
      if (x + 1 < flow.width) tie(pixel + 1, own.stiffness);
      if (y + 1 < flow.height) tie(pixel + flow.width, own.stiffness);
      const float xx = own.xx + ties;
      const float yy = own.yy + ties;
      const float step = overshoot / (xx * yy - own.xy * own.xy);
      flow(pixel, 0) = u + step * (yy * pull_x - own.xy * pull_y);
      flow(pixel, 1) = v + step * (xx * pull_y - own.xy * pull_x);
    });
  }

  KINET_HOST_DEVICE const FlowEquations& equations_of(int64_t pixel) const {
    return *reinterpret_cast<const FlowEquations*>(equations.at(pixel));
  }
};
KINET_DECLARE_RUN(RelaxFlow);

}  // namespace kinet::kernels
