#pragma once

#include <kinet/kernels/maths/rows.h>

// The steps of variational flow, after Brox, Bruhn, Papenberg and Weickert (2004). The energy asks each pixel to keep
// its colour and its gradient, and the flow to be smooth except at the picture's edges. All three penalties are robust.
// kernels/packets/variational-inl.h has the maths of the first two steps.
namespace kinet::kernels {

/// A slightly blurred RGB image, sampled at each pixel plus `flow` if that is given.
struct WarpSmoothly {
  Pixels<const float> image;
  Pixels<const float> flow;
  Pixels<float> out;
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
  Pixels<float> out;
};
KINET_DECLARE_RUN(LineariseFlow);

/// Half a sweep of successive over-relaxation, in place. It changes the pixels of one colour of a chessboard, and these
/// read only the others, so the result does not depend on their order. A row is one of an image.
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
