// A packet is the pixels that one thread makes at once, as in ISPC. A packet kernel is written once for both backends,
// as the maths of one pixel. A GPU's thread runs it on numbers, and the CPU on vectors with a pixel in each lane. So
// the files of this folder have no guard and no namespace: a backend includes them in its own, after it has defined
// these:
//
//   Real, Int, Mask                  a float, an int and a condition for each pixel. `?:` chooses for each.
//   any(mask), all(mask)             a branch needs one of these
//   splat, to_real, to_int, absolute, square_root, is_nan, lesser, greater
//   fetch<N>(image, n, x, y)         a `Quad` with the first N channels of a pixel that is in the image
//   put(image, n, x, y, values...)   writes the first channels of the pixel that is being made
//
// A kernel has an image `out`, and `make(n, x, y)` for its pixels. kernels/cpu/support/packets-inl.h and
// kernels/cuda/packets.cuh run it.

/// The two samples of an axis on either side of a position, which is clamped to the axis.
struct Between {
  Int low, high;
  Real fraction;  ///< The weight of `high`. NaN for a NaN position, which spoils the value but never the address.

  KINET_PACKET Real mix(Real at_low, Real at_high) const { return (1 - fraction) * at_low + fraction * at_high; }
};

KINET_PACKET Between between(Real position, int length) {
  const Real clamped = position > 0 ? lesser(position, static_cast<float>(length - 1)) : Real{};
  const Int low = lesser(to_int(clamped), length - 1);
  return {low, lesser(low + 1, length - 1), is_nan(position) ? position : clamped - to_real(low)};
}

/// Where pixel `i` lies among the centres of `length` cells of this `side`.
KINET_PACKET Between among_cells(Int i, int side, int length) {
  return between((to_real(i) + 0.5F) * (1 / static_cast<float>(side)) - 0.5F, length);
}

template <int N>
KINET_PACKET Quad bilinear(const Pixels<const float>& image, int n, const Between& x, const Between& y) {
  const Quad a = fetch<N>(image, n, x.low, y.low);
  const Quad b = fetch<N>(image, n, x.high, y.low);
  const Quad c = fetch<N>(image, n, x.low, y.high);
  const Quad d = fetch<N>(image, n, x.high, y.high);
  Quad mixed{};
  for (int i = 0; i < N; ++i) mixed.of[i] = y.mix(x.mix(a.of[i], b.of[i]), x.mix(c.of[i], d.of[i]));
  return mixed;
}

/// The four samples of an axis around a position, with their weights. The border repeats.
struct Taps {
  Int places[4];
  Real weights[4];

  /// With a `sharpness` of 0 this is linear, with 1 Catmull and Rom's spline, and with 1.5 PyTorch's bicubic.
  KINET_PACKET static Taps sharp(Real position, int length, Real sharpness) {
    const Between at = between(position, length);
    const Real t = at.fraction;
    const Real s = 1 - t;
    const Real dip = -sharpness * t * s / 2;
    return with_ends(at, length, dip * s, dip * t);
  }

  /// The cubic B-spline. It blurs a little, and unlike bilinear sampling by as much between pixels as on them.
  KINET_PACKET static Taps smooth(Real position, int length) {
    const Between at = between(position, length);
    const Real t = at.fraction;
    const Real s = 1 - t;
    return with_ends(at, length, s * s * s * (1.0F / 6), t * t * t * (1.0F / 6));
  }

  /// The inner weights follow from the outer two, since a ramp must stay as it is.
  KINET_PACKET static Taps with_ends(const Between& at, int length, Real before, Real after) {
    return {{greater(at.low - 1, 0), at.low, at.high, lesser(at.low + 2, length - 1)},
            {before, 1 - at.fraction - 2 * before + after, at.fraction - 2 * after + before, after}};
  }
};

/// Of an RGB image.
KINET_PACKET Quad bicubic(const Pixels<const float>& image, int n, const Taps& x, const Taps& y) {
#ifdef HWY_NAMESPACE
  // Away from the border a row's taps are twelve floats on end, which the CPU takes as vectors.
  if (image.pitch == 3 && all(x.places[3] - x.places[0] == 3))
    return weigh_square(image, n, x.places[0], x.weights, y.places, y.weights);
#endif
  Quad colour{};
  for (int j = 0; j < 4; ++j) {
    Quad along{};
    for (int i = 0; i < 4; ++i) {
      const Quad tap = fetch<3>(image, n, x.places[i], y.places[j]);
      for (int c = 0; c < 3; ++c) along.of[c] += x.weights[i] * tap.of[c];
    }
    for (int c = 0; c < 3; ++c) colour.of[c] += y.weights[j] * along.of[c];
  }
  return colour;
}
