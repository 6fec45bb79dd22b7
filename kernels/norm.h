#pragma once

#include <kinet/kernels/maths/maths.h>
#include <kinet/kernels/maths/rows.h>

// Kernels that normalise: over a pixel's channels, or over groups of channels of a whole image. Gradients accumulate.
namespace kinet::kernels {

/// out = softmax(scale * x) over each pixel's channels.
struct Softmax {
  Activations<const float> x;
  float scale;
  Activations<float> out;

  int64_t rows() const { return x.count(); }
  template <class Lanes>
  void row(int64_t pixel, Lanes lanes) const {
    const float* in = x.at(pixel);
    float* to = out.at(pixel);
    const float top = lanes.max(x.channels, [&](int c) { return in[c]; });
    const float share = 1 / lanes.sum(x.channels, [&](int c) { return to[c] = exponential(scale * (in[c] - top)); });
    lanes.each(x.channels, [&](int c) { to[c] = to[c] * share; });
  }
};
KINET_DECLARE_RUN(Softmax);

struct SoftmaxBackward {
  Activations<const float> out;
  Activations<const float> d_out;
  float scale;
  Activations<float> d_x;

  int64_t rows() const { return out.count(); }
  template <class Lanes>
  void row(int64_t pixel, Lanes lanes) const {
    const float* y = out.at(pixel);
    const float* d_y = d_out.at(pixel);
    const float dot = lanes.sum(out.channels, [&](int c) { return y[c] * d_y[c]; });
    lanes.each(out.channels, [&](int c) { d_x(pixel, c) += scale * y[c] * (d_y[c] - dot); });
  }
};
KINET_DECLARE_RUN(SoftmaxBackward);

/// Without `d_out`, each pixel's channels get mean 0 and variance 1 in `out`. With it, `out` is x's gradient.
struct LayerNorm {
  Activations<const float> x;
  float epsilon;
  const float* scale = nullptr;  ///< Forward only, these two [C] may follow: both or neither.
  const float* shift = nullptr;
  Activations<const float> d_out;
  Activations<float> out;

  int64_t rows() const { return x.count(); }
  template <class Lanes>
  void row(int64_t pixel, Lanes lanes) const {
    const float* in = x.at(pixel);
    float* to = out.at(pixel);
    const auto mean_of = [&](const auto& term) { return lanes.sum(x.channels, term) / static_cast<float>(x.channels); };
    const float mean = mean_of([&](int c) { return in[c]; });
    const float gain = 1 / sqrtf(mean_of([&](int c) { return (in[c] - mean) * (in[c] - mean); }) + epsilon);
    if (scale != nullptr)
      return lanes.each(x.channels, [&](int c) { to[c] = (in[c] - mean) * gain * scale[c] + shift[c]; });
    if (!d_out) return lanes.each(x.channels, [&](int c) { to[c] = (in[c] - mean) * gain; });
    const float* d_y = d_out.at(pixel);
    const float mean_d_y = mean_of([&](int c) { return d_y[c]; });
    const float slope = gain * gain * mean_of([&](int c) { return d_y[c] * (in[c] - mean); });
    lanes.each(x.channels, [&](int c) { to[c] += gain * (d_y[c] - mean_d_y - slope * (in[c] - mean)); });
  }
};
KINET_DECLARE_RUN(LayerNorm);

/// For each piece of each image, and each channel: the sums of a and of a (x - centre), where a is `d_out` if that is
/// given, else x - centre. A centre near the mean keeps float32 accurate.
struct ChannelSums {
  int piece;                        ///< In pixels.
  Activations<const float> x;       ///< [N, 1, pixels, C], as in the next three.
  Activations<const float> centre;  ///< [N, 1, 1, C]
  Activations<const float> d_out;
  Pixels<float> sums;  ///< [N, pieces, 2, C]

  int64_t rows() const { return int64_t{sums.batch} * sums.height; }
};
KINET_DECLARE_RUN(ChannelSums);

/// What the two kernels below know of a group norm.
struct ChannelGroups {
  int groups;
  int64_t pixels;
  float epsilon;
  const float* scale;  ///< [C], or null.

  KINET_HOST_DEVICE float scale_of(int c) const { return scale != nullptr ? scale[c] : 1; }

  template <class Lanes>
  static double add_pieces(Lanes lanes, const Pixels<const float>& sums, int64_t n, int power, int c) {
    return lanes.sum(sums.height, [&](int piece) { return double{sums.at(n, piece, power)[c]}; });
  }
};

/// The rows of an [N, 1, 4, C] table. A norm gives (x - mean) gain + offset.
enum Moment : uint8_t { mean_row, variance_row, gain_row, offset_row, moment_rows };

struct GroupMoments {
  ChannelGroups norm;
  Pixels<const float> sums;
  Activations<const float> centre;
  const float* shift;  ///< [C], or null.
  Pixels<float> moments;

  int64_t rows() const { return int64_t{sums.batch} * norm.groups; }
  template <class Lanes>
  void row(int64_t index, Lanes lanes) const {
    const int64_t n = index / norm.groups;
    const int size = sums.channels / norm.groups;
    const int first = static_cast<int>(index % norm.groups) * size;
    const auto pixels = static_cast<double>(norm.pixels);
    const auto centres = lanes.view(centre).at(n) + first;
    // The mean of x - origin, and of its square, are sums of one term for each piece of each channel.
    const double origin = centres[0];
    const auto mean_of = [&](const auto& term) {
      return lanes.sum(size * sums.height, [&](int i) {
        const double middle = centres[i % size] - origin;
        const float* piece = sums.at(n, i / size, 0) + first + i % size;
        return term(middle, pixels / sums.height * middle + piece[0], piece);
      }) / (pixels * size);
    };
    const double mean = mean_of([](double /*middle*/, double total, const float* /*piece*/) { return total; });
    const double square = mean_of([&](double middle, double total, const float* piece) {
      return piece[sums.pitch] + middle * (total + piece[0]);
    });
    const auto variance = static_cast<float>(greater(square - mean * mean, 0.0));
    lanes.share(size, [&](int i) { write(n, first + i, static_cast<float>(mean + origin), variance); });
  }

  KINET_HOST_DEVICE void write(int64_t n, int c, float mean, float variance) const {
    moments.at(n, 0, mean_row)[c] = mean;
    moments.at(n, 0, variance_row)[c] = variance;
    moments.at(n, 0, gain_row)[c] = quotient(norm.scale_of(c), root(variance + norm.epsilon));
    moments.at(n, 0, offset_row)[c] = shift != nullptr ? shift[c] : 0;
  }
};
KINET_DECLARE_RUN(GroupMoments);

/// The gradients of the scale and shift, and the table that gives the part of x's that comes through the moments.
struct GroupMomentsBackward {
  ChannelGroups norm;
  Pixels<const float> sums;
  Pixels<const float> moments;
  Pixels<float> through;  ///< In place of the variance, it has the factor of the output's gradient.
  float* d_scale;
  float* d_shift;

  int64_t rows() const { return norm.groups; }
  template <class Lanes>
  void row(int64_t group, Lanes lanes) const {
    const int size = sums.channels / norm.groups;
    const int first = static_cast<int>(group) * size;
    for (int n = 0; n < sums.batch; ++n) {
      const double gain = 1 / sqrtf(moments.at(n, 0, variance_row)[first] + norm.epsilon);
      const double weight = -gain / static_cast<double>(norm.pixels * size);
      double level = 0;
      double tilt = 0;
      for (int c = first; c < first + size; ++c) {
        const double plain = ChannelGroups::add_pieces(lanes, sums, n, 0, c);
        const double weighted = gain * ChannelGroups::add_pieces(lanes, sums, n, 1, c);
        level += norm.scale_of(c) * plain;
        tilt += norm.scale_of(c) * weighted;
        if (d_scale != nullptr && lanes.leads()) d_scale[c] += static_cast<float>(weighted);
        if (d_shift != nullptr && lanes.leads()) d_shift[c] += static_cast<float>(plain);
      }
      lanes.share(size, [&](int i) {
        write(n, first + i, static_cast<float>(weight * gain * tilt), static_cast<float>(weight * level));
      });
    }
  }

  KINET_HOST_DEVICE void write(int64_t n, int c, float gain, float offset) const {
    through.at(n, 0, mean_row)[c] = moments.at(n, 0, mean_row)[c];
    through.at(n, 0, variance_row)[c] = moments.at(n, 0, gain_row)[c];
    through.at(n, 0, gain_row)[c] = gain;
    through.at(n, 0, offset_row)[c] = offset;
  }
};
KINET_DECLARE_RUN(GroupMomentsBackward);

/// Without `d_out`, out = (x - mean) gain + offset. With it, `out` is x's gradient, and `table` is `through`.
struct ApplyMoments {
  Activations<const float> x;
  Pixels<const float> table;
  Activations<const float> d_out;
  Activations<float> out;
};
KINET_DECLARE_RUN(ApplyMoments);

}  // namespace kinet::kernels
