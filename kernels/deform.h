#pragma once

#include <kinet/kernels/conv_tiles.h>
#include <kinet/kernels/maths/displacement.h>
#include <kinet/kernels/maths/rows.h>
#include <kinet/kernels/maths/views.h>

// Modulated deformable convolution (DCNv2). A column holds what one output pixel samples, as [tap][channel], so that
// its product with an ordinary weight is the result. Gradients accumulate.
namespace kinet::kernels {

/// The two pixels of an axis on either side of a position. Values fade to 0 over one pixel beyond each end.
struct Fading {
  bool inside;  ///< Strictly between -1 and the length. If not, the rest means nothing.
  int low, high;
  float low_weight, high_weight;
  float low_slope, high_slope;  ///< Of the weights. At a whole number they point to the next pixel.

  KINET_HOST_DEVICE Fading(int start, float offset, int length) {
    const Displacement moved(offset);
    const int below = start + moved.whole;
    inside = below < length && (below >= 0 || (below == -1 && moved.fraction > 0));
    low = greater(below, 0);
    high = lesser(below + 1, length - 1);
    low_slope = below >= 0 ? -1 : 0;
    high_slope = below + 1 < length ? 1 : 0;
    low_weight = -low_slope * moved.weight(0);
    high_weight = high_slope * moved.weight(1);
  }
};

/// The columns of a run of output pixels, which is whole images or lies within one.
template <class T>
struct Columns {
  T* data;
  int64_t first;
  int64_t count;
};

/// Where each tap of each output pixel samples.
struct Deformation {
  Activations<const float> x;
  Pixels<const float> offset;  ///< Per group and tap: down, then right.
  Pixels<const float> mask;    ///< Per group and tap.
  Window window;
  int dilation;
  int groups;

  struct Sample {
    Fading y, x;
    int n;
    int entry;    ///< Its channel of the mask.
    int channel;  ///< The first of its group.
    int column;   ///< Where that channel lies in a column.
    float gain;

    KINET_HOST_DEVICE bool inside() const { return y.inside && x.inside; }
    template <class Image>
    KINET_HOST_DEVICE auto corner(const Image& image, int i) const {
      return image.at(n, i < 2 ? y.low : y.high, i % 2 == 0 ? x.low : x.high) + channel;
    }
    KINET_HOST_DEVICE float weight(int i) const {
      return gain * (i < 2 ? y.low_weight : y.high_weight) * (i % 2 == 0 ? x.low_weight : x.high_weight);
    }
  };

  KINET_HOST_DEVICE int depth() const { return window.height * window.width * x.channels; }
  KINET_HOST_DEVICE int group_size() const { return x.channels / groups; }

  /// Tap (i, j) of a group, for the output pixel number `pixel`, which lies `at` (n, y, x).
  template <class Place>
  KINET_HOST_DEVICE Sample sample(int64_t pixel, Place at, int group, int size, int i, int j) const {
    const int tap = i * window.width + j;
    const int entry = group * window.height * window.width + tap;
    return {{at.y * window.stride - window.pad_y + i * dilation, offset(pixel, 2 * entry), x.height},
            {at.x * window.stride - window.pad_x + j * dilation, offset(pixel, 2 * entry + 1), x.width},
            at.n,
            entry,
            group * size,
            tap * x.channels + group * size,
            mask(pixel, entry)};
  }

  template <class Visit>
  KINET_HOST_DEVICE void for_samples(int64_t pixel, const Visit& visit) const {
    const auto at = mask.place(pixel);
    const int size = group_size();
    for (int group = 0; group < groups; ++group) {
      for (int i = 0; i < window.height; ++i) {
        for (int j = 0; j < window.width; ++j) visit(sample(pixel, at, group, size, i, j));
      }
    }
  }

  /// The columns as one row of pixels. They have x's type.
  template <class T>
  KINET_HOST_DEVICE Activations<T> as_pixels(const Columns<T>& columns) const {
    return {{columns.data, 1, 1, static_cast<int>(columns.count), depth(), depth()}, x.type};
  }

  /// What making `count` columns reads, in proportion.
  int64_t bytes(int64_t count) const { return bytes_of(x, offset, mask) / mask.count() * count; }
};

/// The whole forward pass. It holds at most `most_columns` columns at a time.
struct DeformConv {
  Deformation deformation;
  const float* weight;
  Epilogue epilogue;
  Activations<float> out;
  int64_t most_columns;
  Packing packing;
  Activations<const float> filters;  ///< A GPU reads this in place of `weight`. It is dense, and has the type of x.
};
KINET_DECLARE_RUN(DeformConv);

struct SampleColumns {
  Deformation deformation;
  Columns<float> columns;

  int64_t rows() const { return columns.count; }
  template <class Lanes>
  void row(int64_t index, Lanes lanes) const {
    const Pixels<const float>& x = deformation.x;
    const int size = deformation.group_size();
    deformation.for_samples(columns.first + index, [&](const Deformation::Sample& s) {
      float* to = columns.data + index * deformation.depth() + s.column;
      if (!s.inside()) return lanes.each(size, [&](int c) { to[c] = 0; });
      const float* from[] = {s.corner(x, 0), s.corner(x, 1), s.corner(x, 2), s.corner(x, 3)};
      const float weights[] = {s.weight(0), s.weight(1), s.weight(2), s.weight(3)};
      lanes.each(size, [&](int c) {
        to[c] = weights[0] * from[0][c] + weights[1] * from[1][c] + weights[2] * from[2][c] + weights[3] * from[3][c];
      });
    });
  }
};
KINET_DECLARE_RUN(SampleColumns);

/// The gradients of the image, the offsets and the mask, from the columns'. Each may be left out.
struct DeformationBackward {
  Deformation deformation;
  Columns<const float> d_columns;
  Pixels<float> d_x;
  Pixels<float> d_offset;
  Pixels<float> d_mask;

  /// From the products of a sample's gradient with its four corners.
  KINET_HOST_DEVICE void add_to_deformation(int64_t pixel, const Deformation::Sample& s, const float* p) const {
    const float top = s.x.low_weight * p[0] + s.x.high_weight * p[1];
    const float bottom = s.x.low_weight * p[2] + s.x.high_weight * p[3];
    if (d_mask) d_mask(pixel, s.entry) += s.y.low_weight * top + s.y.high_weight * bottom;
    if (!d_offset) return;
    const float left = s.y.low_weight * p[0] + s.y.high_weight * p[2];
    const float right = s.y.low_weight * p[1] + s.y.high_weight * p[3];
    d_offset(pixel, 2 * s.entry) += s.gain * (s.y.low_slope * top + s.y.high_slope * bottom);
    d_offset(pixel, 2 * s.entry + 1) += s.gain * (s.x.low_slope * left + s.x.high_slope * right);
  }

  /// The CPU's row code leaves out `d_x`, which it shares among its threads in another way.
  int64_t rows() const { return d_columns.count; }
  template <class Lanes>
  void row(int64_t index, Lanes lanes) const {
    const int size = deformation.group_size();
    deformation.for_samples(d_columns.first + index, [&](const Deformation::Sample& s) {
      if (!s.inside()) return;
      const float* from = d_columns.data + index * deformation.depth() + s.column;
      const auto product = [&](int i) {
        return lanes.sum(size, [from, values = s.corner(deformation.x, i)](int c) { return from[c] * values[c]; });
      };
      const float products[] = {product(0), product(1), product(2), product(3)};
      add_to_deformation(d_columns.first + index, s, products);
    });
  }
};
KINET_DECLARE_RUN(DeformationBackward);

/// Calls `visit(first, count)` for runs of at most `most` of an image's pixels, as `Columns` needs them.
template <class Image, class Visit>
void for_column_runs(const Image& image, int64_t most, const Visit& visit) {
  const int64_t span = greater<int64_t>(most / image.per_image(), 1) * image.per_image();
  for (int64_t start = 0; start < image.count(); start += span) {
    const int64_t end = lesser(start + span, image.count());
    for (int64_t first = start; first < end; first += most) visit(first, lesser(most, end - first));
  }
}

constexpr std::array<ConvTile, 3> deform_tiles{{{1, 1, 1, 4, 8, 1, 2}, {1, 1, 1, 8, 8, 1, 2}, {1, 1, 1, 16, 4, 1, 2}}};

/// `DeformConv` without columns: the samples go straight into the tensor cores' tile. The image has 16 bits and is
/// `is_vec8_aligned`, and each group has whole vec8s.
struct DeformInTiles {
  Deformation deformation;
  bool mask_is_logits;
  Activations<const float> filters;  ///< In the order of `packing`.
  Epilogue epilogue;
  Activations<float> out;

  /// The narrowest that has all the outputs, so that nothing is sampled twice.
  static int tile_for(int64_t outputs) { return outputs <= 64 ? 0 : outputs <= 128 ? 1 : 2; }
  static PackedFilters packing(const Window& window, int inputs, int outputs) {
    return PackedFilters::of(deform_tiles.at(tile_for(outputs)), window, false, outputs, {inputs}).value();
  }
  /// Behind the stages lie 32 bytes for each pixel and each of the mask's `entries`.
  static size_t shared_bytes(int64_t outputs, int64_t entries) {
    const ConvTile& tile = deform_tiles.at(tile_for(outputs));
    return std::max<size_t>(tile.shared_bytes(), 16 * (int64_t{tile.stages} * tile.stage_vec8s() +
                                                       entries * 2 * tile.height() * tile_width));
  }
};
KINET_DECLARE_FUSED(DeformInTiles)

}  // namespace kinet::kernels
