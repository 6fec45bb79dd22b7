// What the steps that compose a new frame share. It follows sampling-inl.h.

/// 0 up to `low`, and 1 from `high` on.
template <class Low, class High>
KINET_PACKET Real ramp(Real value, Low low, High high) {
  return lesser(greater((value - low) / (high - low), 0.0F), 1.0F);
}

/// Its colours are premultiplied by its alpha.
struct Colour {
  Real r, g, b, a;

  /// What is wholly clear still gets this alpha, which is too little for 16 bits, so that its colours are not lost.
  static constexpr float clear = 1e-6F;

  KINET_PACKET static Colour opaque(const Quad& rgb) { return {rgb.of[0], rgb.of[1], rgb.of[2], splat(1)}; }
  KINET_PACKET Colour unless(Mask where, const Colour& other) const {
    return {where ? other.r : r, where ? other.g : g, where ? other.b : b, where ? other.a : a};
  }
  KINET_PACKET Colour towards(const Colour& other, Real share) const {
    return {r + share * (other.r - r), g + share * (other.g - g), b + share * (other.b - b), a + share * (other.a - a)};
  }
  /// In 8-bit levels, as is `distance`.
  KINET_PACKET Real luma() const { return 76.2F * r + 149.7F * g + 29.1F * b; }
  /// Colour counts less than luma, since video blurs it across edges.
  KINET_PACKET Real distance(const Colour& other) const {
    const Real colour = greater(absolute(r - other.r), absolute(b - other.b));
    return greater(greater(absolute(luma() - other.luma()), 64 * colour), 255 * absolute(a - other.a));
  }
};

struct Shift {
  Real x, y;

  KINET_PACKET Shift operator+(const Shift& other) const { return {x + other.x, y + other.y}; }
  template <class Gain>
  KINET_PACKET Shift operator*(Gain gain) const {
    return {gain * x, gain * y};
  }
  KINET_PACKET Real squared_length() const { return x * x + y * y; }
};

/// From a place of the new frame to the first frame, and to the last.
struct PixelFlow {
  Shift to_first, to_last;
};

/// The border repeats.
KINET_PACKET Colour colour_at(const Pixels<const float>& image, Int x, Int y) {
  x = lesser(greater(x, 0), image.width - 1);
  y = lesser(greater(y, 0), image.height - 1);
  if (image.channels == 3) return Colour::opaque(fetch<3>(image, 0, x, y));
  const Quad pixel = fetch<4>(image, 0, x, y);
  const Real alpha = greater(pixel.of[3], float{Colour::clear});
  return {alpha * pixel.of[0], alpha * pixel.of[1], alpha * pixel.of[2], alpha};
}

/// `sharpness` is that of `Taps::sharp`.
KINET_PACKET Colour colour_near(const Pixels<const float>& image, Int x, Int y, const Shift& by, Real sharpness) {
  const Real across = to_real(x) + by.x;
  const Real down = to_real(y) + by.y;
  if (image.channels == 3 && all(sharpness == 0))
    return Colour::opaque(bilinear<3>(image, 0, between(across, image.width), between(down, image.height)));
  const Taps rows = Taps::sharp(down, image.height, sharpness);
  const Taps columns = Taps::sharp(across, image.width, sharpness);
  if (image.channels == 3) return Colour::opaque(bicubic(image, 0, columns, rows));
  Colour sum{};
  for (int j = 0; j < 4; ++j) {
    for (int i = 0; i < 4; ++i) {
      const Colour tap = colour_at(image, columns.places[i], rows.places[j]);
      const Real weight = rows.weights[j] * columns.weights[i];
      sum = {sum.r + weight * tap.r, sum.g + weight * tap.g, sum.b + weight * tap.b, sum.a + weight * tap.a};
    }
  }
  return sum;
}

KINET_PACKET Colour colour_near(const Pixels<const float>& image, Int x, Int y, const Shift& by) {
  return colour_near(image, x, y, by, Real{});
}

/// A map of cells of this `side`, at a pixel of the frames.
template <int N>
KINET_PACKET Quad enlarged(const Pixels<const float>& map, int side, Int x, Int y) {
  if (side == 1) return fetch<N>(map, 0, x, y);
  return bilinear<N>(map, 0, among_cells(x, side, map.width), among_cells(y, side, map.height));
}

KINET_PACKET PixelFlow flow_at(const FramePair& pair, Int x, Int y) {
  const Quad both = enlarged<4>(pair.flow, pair.shrink, x, y);
  const auto factor = static_cast<float>(pair.shrink);
  return {Shift{both.of[0], both.of[1]} * factor, Shift{both.of[2], both.of[3]} * factor};
}

/// From the first frame to the last, at a pixel of the flow, and in pixels of the frames.
KINET_PACKET Shift motion_of_cell(const FramePair& pair, Int column, Int row) {
  const Quad both = fetch<4>(pair.flow, 0, column, row);
  return Shift{both.of[2] - both.of[0], both.of[3] - both.of[1]} * static_cast<float>(pair.shrink);
}

/// Where the centre of a pixel lies after a shift, in a map of cells of this `side`.
KINET_PACKET Shift in_cells(Int x, Int y, const Shift& by, int side) {
  return Shift{to_real(x) + by.x + 0.5F, to_real(y) + by.y + 0.5F} * (1 / static_cast<float>(side));
}
