#pragma once

#include <kinet/kernels/maths/elementary.h>
#include <kinet/kernels/maths/rows.h>

#include <cfloat>

// Kernels that work along one axis of any tensor.
namespace kinet::kernels {

/// For [1, A, length, B] tensors: out[a, i, b] = x[a, index[a, i, b], b], or NaN if there is no such element. Backward,
/// `from` is the gradient of out, and is added to `d_x`.
struct Gather {
  const int64_t* index;
  bool whole_slices;  ///< There is one index for each i alone.
  Activations<const float> from;
  Activations<float> out;
  Pixels<float> d_x;
  int64_t* bad_index = nullptr;  ///< `Stream::bad_index`, in the forward pass.

  int64_t rows() const { return out ? out.count() : from.count(); }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t number, Lanes lanes) const {
    const int length = out ? from.width : d_x.width;
    const int picks = out ? out.width : from.width;
    const int64_t own = number % picks;
    const int64_t first = number / picks * length;
    const auto& source = lanes.view(from);
    const auto& result = lanes.view(out);
    const auto exists = [&](int64_t place) { return place >= 0 && place < length; };
    if (whole_slices && exists(index[own])) {
      const int64_t other = first + index[own];
      if (out) return lanes.each(from.channels, [&](int c) { result(number, c) = source(other, c); });
      return lanes.each(from.channels, [&](int c) { lanes.add(&d_x(other, c), source(number, c)); });
    }
    lanes.share(from.channels, [&](int c) {
      const int64_t place = index[whole_slices ? own : number * from.channels + c];
      if (out) result(number, c) = exists(place) ? static_cast<float>(source(first + place, c)) : NAN;
      if (bad_index != nullptr && !exists(place)) *bad_index = place;
      if (!out && exists(place)) lanes.add(&d_x(first + place, c), source(number, c));
    });
  }
};
KINET_DECLARE_RUN(Gather);

/// For each pixel, the `count` channels with the highest values of `sign` times x, from the highest down. Of equal ones
/// the first comes first.
struct RankChannels {
  Activations<const float> x;
  float sign;
  float rank_of_nan;  ///< Infinity, or minus that.
  int count;
  int64_t* places;

  int64_t rows() const { return x.count(); }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t pixel, Lanes lanes) const {
    const auto in = lanes.view(x).at(pixel);
    const auto rank = [&](int c) {
      const float value = in[c];
      return std::isnan(value) ? rank_of_nan : lesser(greater(sign * value, -FLT_MAX), FLT_MAX);
    };
    float last = INFINITY;
    int place = -1;
    for (int k = 0; k < count; ++k) {
      const auto is_left = [&](int c) { return rank(c) < last || (rank(c) == last && c > place); };
      const float best = lanes.max(x.channels, [&](int c) { return is_left(c) ? rank(c) : -INFINITY; });
      place = -static_cast<int>(lanes.max(
          x.channels, [&](int c) { return is_left(c) && rank(c) == best ? -static_cast<float>(c) : -INFINITY; }));
      last = best;
      if (lanes.leads()) places[pixel * count + k] = place;
    }
  }
};
KINET_DECLARE_RUN(RankChannels);

/// Over each pixel's channels. With `d_out`, x is the result of the forward pass, and `out` the gradient of its input.
struct LogSoftmax {
  Activations<const float> x;
  Activations<const float> d_out;
  Activations<float> out;

  int64_t rows() const { return x.count(); }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t pixel, Lanes lanes) const {
    const auto in = lanes.view(x).at(pixel);
    const auto to = lanes.view(out).at(pixel);
    if (d_out) {
      const auto d_y = lanes.view(d_out).at(pixel);
      const float total = lanes.sum(x.channels, [&](int c) { return d_y[c]; });
      return lanes.each(x.channels, [&](int c) { to[c] += d_y[c] - total * elementary::exp(in[c]); });
    }
    const float top = lanes.max(x.channels, [&](int c) { return in[c]; });
    const float level = elementary::log(lanes.sum(x.channels, [&](int c) { return elementary::exp(in[c] - top); }));
    lanes.each(x.channels, [&](int c) { to[c] = in[c] - top - level; });
  }
};
KINET_DECLARE_RUN(LogSoftmax);

/// Fills dense memory. Element i depends on the key and on `skipped` + i alone, so every device gives the same numbers.
struct Generate {
  enum Kind : uint8_t {
    arange,   ///< first + i step
    uniform,  ///< From 0 to 1.
    normal,
    chance  ///< `step` with the probability `first`, and otherwise 0.
  };
  static constexpr int row_length = 1024;

  Kind kind;
  uint32_t key[2];
  double first, step;
  int64_t count;
  float* out;
  int64_t skipped = 0;

  KINET_HOST_DEVICE static uint32_t scramble(uint32_t z) {
    z = (z ^ z >> 16) * 0x7FEB352DU;
    z = (z ^ z >> 15) * 0x846CA68BU;
    return z ^ z >> 16;
  }

  int64_t rows() const { return ceil_div<int64_t>(skipped % row_length + count, row_length); }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t number, Lanes lanes) const {
    const int64_t begin = number * row_length - skipped % row_length;  // Below 0 if a part of the row is skipped.
    const auto start = static_cast<int>(greater<int64_t>(-begin, 0));
    const auto end = static_cast<int>(lesser<int64_t>(count - begin, row_length));
    const uint32_t own = scramble(key[0] + static_cast<uint32_t>(skipped / row_length + number));
    const auto unit = [&](int i) {
      return static_cast<float>(static_cast<int>(scramble(scramble(own + i) ^ (key[1] + own * 3)) >> 8)) * 0x1p-24F;
    };
    const auto fill = [&](const auto& value) {
      lanes.each(end - start, [&](int i) { out[begin + start + i] = value(start + i); });
    };
    if (kind == arange)
      fill([&](int i) { return static_cast<float>(first + (static_cast<double>(begin) + i) * step); });
    if (kind == uniform) fill(unit);
    if (kind == chance) fill([&](int i) { return unit(i) < static_cast<float>(first) ? static_cast<float>(step) : 0; });
    if (kind == normal)
      fill([&](int i) {
        return sqrtf(-2 * elementary::log(1 - unit(i))) * elementary::cos(6.2831853F * unit(i + row_length));
      });
  }
};
KINET_DECLARE_RUN(Generate);

}  // namespace kinet::kernels
