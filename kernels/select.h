#pragma once

#include <kinet/kernels/maths/rows.h>

#include <cmath>

// Kernels whose outputs are some of their inputs. Gradients accumulate.
namespace kinet::kernels {

/// The greatest of each 2x2 block. NaN wins, and of equals the first.
struct MaxPool {
  Activations<const float> input;
  Activations<float> output;  ///< Or these two, for backward.
  Activations<const float> d_output;
  Activations<float> d_input;

  KINET_HOST_DEVICE static bool beats(float later, float earlier) { return later > earlier || std::isnan(later); }
  KINET_HOST_DEVICE static float better(float earlier, float later) { return beats(later, earlier) ? later : earlier; }

  int64_t rows() const { return output ? output.count() : d_output.count(); }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t pixel, Lanes lanes) const {
    const auto& x = lanes.view(input);
    const auto& out = lanes.view(output);
    const auto& d_out = lanes.view(d_output);
    const auto& d_x = lanes.view(d_input);
    const int64_t y = pixel / (x.width / 2);
    const int64_t top = (y / (x.height / 2) * x.height + y % (x.height / 2) * 2) * x.width + pixel % (x.width / 2) * 2;
    const int64_t bottom = top + x.width;
    if (out) {
      return lanes.each(x.channels, [&](int c) {
        out(pixel, c) = better(better(x(top, c), x(top + 1, c)), better(x(bottom, c), x(bottom + 1, c)));
      });
    }
    lanes.each(x.channels, [&](int c) {
      const bool lower = beats(better(x(bottom, c), x(bottom + 1, c)), better(x(top, c), x(top + 1, c)));
      const float above = lower ? 0 : d_out(pixel, c);
      const float below = lower ? d_out(pixel, c) : 0;
      const bool top_right = beats(x(top + 1, c), x(top, c));
      const bool bottom_right = beats(x(bottom + 1, c), x(bottom, c));
      d_x(top, c) += top_right ? 0 : above;
      d_x(top + 1, c) += top_right ? above : 0;
      d_x(bottom, c) += bottom_right ? 0 : below;
      d_x(bottom + 1, c) += bottom_right ? below : 0;
    });
  }
};
KINET_DECLARE_RUN(MaxPool);

/// The windows of a pooling along one axis.
struct PoolAxis {
  int kernel;  ///< 0 for adaptive pooling.
  int stride;
  int padding;
  int inputs;
  int outputs;

  KINET_HOST_DEVICE int begin(int i) const {
    return kernel > 0 ? greater(i * stride - padding, 0) : static_cast<int>(int64_t{i} * inputs / outputs);
  }
  KINET_HOST_DEVICE int end(int i) const {
    return kernel > 0 ? lesser(i * stride - padding + kernel, inputs)
                      : static_cast<int>(ceil_div<int64_t>(int64_t{i + 1} * inputs, outputs));
  }
  /// What a mean divides by.
  KINET_HOST_DEVICE int length(int i, bool with_padding) const {
    return kernel > 0 && with_padding ? lesser(kernel, inputs + 2 * padding - i * stride) : end(i) - begin(i);
  }
  /// No earlier window has input `place`.
  KINET_HOST_DEVICE int first_reader(int place) const {
    return kernel > 0 ? greater(place + padding - kernel + stride, 0) / stride
                      : static_cast<int>(int64_t{place} * outputs / inputs);
  }
};

/// The mean or the greatest of each window. NaN wins, and of equals the first.
struct Pool {
  PoolAxis down, across;
  bool averages;
  bool counts_padding;
  Activations<const float> from;  ///< The input, or backward the output's gradient.
  Pixels<float> winners;          ///< Gets the number of each greatest value in its window. May be left out.
  Pixels<float> to;               ///< Backward adds to it.
  bool backward;
  Pixels<const float> saved_winners;

  int64_t rows() const { return to.count(); }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t pixel, Lanes lanes) const {
    const auto at = to.place(pixel);
    float* own = to.at(pixel);
    const auto area = [&](int y, int x) {
      return static_cast<float>(down.length(y, counts_padding) * across.length(x, counts_padding));
    };
    const auto number = [&](int y, int x, int i, int j) {
      return static_cast<float>((i - down.begin(y)) * (across.end(x) - across.begin(x)) + j - across.begin(x));
    };
    for (int y = down.first_reader(at.y); backward && y < from.height && down.begin(y) <= at.y; ++y) {
      for (int x = across.first_reader(at.x); x < from.width && across.begin(x) <= at.x; ++x) {
        if (down.end(y) <= at.y || across.end(x) <= at.x) continue;
        const auto d_out = lanes.view(from).at(at.n, y, x);
        if (averages) lanes.each(to.channels, [&, count = area(y, x)](int c) { own[c] += d_out[c] / count; });
        if (!averages)
          lanes.each(to.channels, [&, won = saved_winners.at(at.n, y, x), tap = number(y, x, at.y, at.x)](int c) {
            own[c] += won[c] == tap ? d_out[c] : 0;
          });
      }
    }
    if (backward) return;
    lanes.each(to.channels, [&](int c) { own[c] = averages ? 0 : -INFINITY; });
    if (winners) lanes.each(to.channels, [&](int c) { winners(pixel, c) = 0; });
    for (int i = down.begin(at.y); i < down.end(at.y); ++i) {
      for (int j = across.begin(at.x); j < across.end(at.x); ++j) {
        const auto in = lanes.view(from).at(at.n, i, j);
        if (winners)
          lanes.each(to.channels, [&, won = winners.at(pixel), tap = number(at.y, at.x, i, j)](int c) {
            won[c] = MaxPool::beats(in[c], own[c]) ? tap : won[c];
          });
        if (averages) lanes.each(to.channels, [&](int c) { own[c] += in[c]; });
        if (!averages) lanes.each(to.channels, [&](int c) { own[c] = MaxPool::better(own[c], in[c]); });
      }
    }
    if (averages) lanes.each(to.channels, [&, count = area(at.y, at.x)](int c) { own[c] /= count; });
  }
};
KINET_DECLARE_RUN(Pool);

/// Each pixel of `out` is the pixel of its image of `x` that `places` numbers, or 0 if there is no such pixel.
struct PickPixels {
  Pixels<const float> places;
  Pixels<const float> x;  ///< These two, or for backward the next two.
  Pixels<float> out;
  Pixels<const float> d_out;
  Pixels<float> d_x;

  int64_t rows() const { return places.count(); }
  template <class Lanes>
  KINET_HOST_DEVICE void row(int64_t slot, Lanes lanes) const {
    // One of the two is 0. With a conditional here, the optimiser of nvcc 12.0 to 12.6 never ends.
    const int64_t pixels = x.per_image() + d_x.per_image();
    const float place = places(slot, 0);
    const bool exists = place >= 0 && place < static_cast<float>(pixels);
    const int64_t pixel = slot / places.per_image() * pixels + (exists ? static_cast<int64_t>(place) : 0);
    if (out) return lanes.each(x.channels, [&](int c) { out(slot, c) = exists ? x(pixel, c) : 0; });
    if (exists) lanes.each(d_x.channels, [&](int c) { lanes.add(&d_x(pixel, c), d_out(slot, c)); });
  }
};
KINET_DECLARE_RUN(PickPixels);

}  // namespace kinet::kernels
