#pragma once

#include <kinet/kernels/bilinear.h>
#include <kinet/kernels/views.h>

namespace kinet::kernels {

/// Samples `image` at each pixel plus its flow, clamped to the border.
struct Warp {
  Pixels<const float> image;
  Pixels<const float> flow;
  Pixels<float> out;
};
KINET_DECLARE_RUN(Warp);

/// Both gradients accumulate, and either may be left out.
struct WarpBackward {
  Pixels<const float> image;  ///< Needed for `d_flow` only.
  Pixels<const float> flow;
  Pixels<const float> d_out;
  Pixels<float> d_image;
  Pixels<float> d_flow;
};
KINET_DECLARE_RUN(WarpBackward);

/// The pixels of `image` that pixel (n, y, x) of the output is made from.
template <class T>
KINET_HOST_DEVICE Corners<T> warp_source(const Pixels<T>& image, const Pixels<const float>& flow, int n, int y, int x) {
  const float* shift = flow.at(n, y, x);
  return {image, n, Between(static_cast<float>(y) + shift[1], image.height),
          Between(static_cast<float>(x) + shift[0], image.width)};
}

KINET_HOST_DEVICE void add_flow_gradient(const WarpBackward& args, int n, int y, int x) {
  const auto source = warp_source(args.image, args.flow, n, y, x);
  const float* d_out = args.d_out.at(n, y, x);
  float along_x = 0;
  float along_y = 0;
  KINET_SIMD(reduction(+ : along_x, along_y))
  for (int c = 0; c < args.image.channels; ++c) {
    along_x += d_out[c] * source.slope_x(c);
    along_y += d_out[c] * source.slope_y(c);
  }
  float* d_flow = args.d_flow.at(n, y, x);
  if (source.x.inside) d_flow[0] += along_x;
  if (source.y.inside) d_flow[1] += along_y;
}

}  // namespace kinet::kernels
