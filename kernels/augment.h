#pragma once

#include <kinet/kernels/indexing.h>
#include <kinet/kernels/maths/maths.h>
#include <kinet/kernels/maths/views.h>

// What turns decoded bytes into a tensor of a training sample: a bilinear crop of a resized image, and changes of its
// colours. The host draws all the parameters. It then runs this itself, or hands it to a GPU with the bytes.
namespace kinet::kernels {

/// The two pixels of an image's axis that one pixel of the crop is made from.
struct Tap {
  int low, high;
  float low_weight, high_weight;
  int place;  ///< Of the nearer one, in the whole image.

  KINET_HOST_DEVICE int nearest() const { return high_weight < low_weight ? low : high; }
};

struct Rgb {
  float of[3];

  template <class Value>
  KINET_HOST_DEVICE static Rgb from(const Value& value) {
    return {{value(0), value(1), value(2)}};
  }
  KINET_HOST_DEVICE float operator[](int c) const { return of[c]; }
};

KINET_HOST_DEVICE float within_unit(float value) { return lesser(greater(value, 0.0F), 1.0F); }

/// torchvision's `ColorJitter`, for values from 0 to 1.
struct ColourJitter {
  enum Change : uint8_t { brightness, contrast, saturation, hue };

  int count = 0;  ///< So many of the changes are made.
  Change order[4] = {brightness, contrast, saturation, hue};
  float amounts[4] = {1, 1, 1, 0};  ///< Three factors, and a share of a turn.
  bool swapped = false;             ///< Red weighs as blue does in the grey value, and blue as red.
  float mean_grey = 0;              ///< What contrast is measured from.

  KINET_HOST_DEVICE float grey(const Rgb& rgb) const {
    return 0.2989F * (swapped ? rgb[2] : rgb[0]) + 0.587F * rgb[1] + 0.114F * (swapped ? rgb[0] : rgb[2]);
  }

  KINET_HOST_DEVICE Rgb operator()(Rgb rgb) const {
    for (int i = 0; i < count; ++i) {
      const float amount = amounts[order[i]];
      const float from = order[i] == brightness ? 0 : order[i] == contrast ? mean_grey : grey(rgb);
      rgb = order[i] == hue ? turned(rgb, 6 * amount)
                            : Rgb::from([&](int c) { return within_unit(from + amount * (rgb[c] - from)); });
    }
    return rgb;
  }

  /// Keeps the highest and the lowest of the three values. `sixths` is from -3 to 3.
  KINET_HOST_DEVICE static Rgb turned(const Rgb& rgb, float sixths) {
    const float high = greater(greater(rgb[0], rgb[1]), rgb[2]);
    const float chroma = high - lesser(lesser(rgb[0], rgb[1]), rgb[2]);
    if (chroma == 0) return rgb;
    const float turn = high == rgb[0]   ? rgb[1] - rgb[2]
                       : high == rgb[1] ? 2 * chroma + rgb[2] - rgb[0]
                                        : 4 * chroma + rgb[0] - rgb[1];
    const float hue_place = quotient(turn, chroma) + sixths;
    return Rgb::from([&](int c) {
      const float place = hue_place + static_cast<float>(11 - 2 * c);
      const float k = place - 6 * static_cast<float>(static_cast<int>(place * (1.0F / 6)));
      return high - chroma * within_unit(lesser(k, 4 - k));
    });
  }
};

/// The changes of a frame's colours, in the order in which they apply.
struct ColourChanges {
  static constexpr int most_patches = 3;
  struct Patch {
    int left, right, top, bottom;
  };

  bool rounds = false;  ///< To whole levels, as OpenCV's resampling does.
  ColourJitter jitter;
  float noise = 0;  ///< Its deviation.
  uint32_t noise_key = 0;
  Patch patches[most_patches] = {};  ///< They are filled with one colour, as an occluder would hide them.
  bool patches_in_source = false;    ///< Their places are in the whole image, and not in the crop.
  Rgb patch_colour = {};
  float matrix[3][4] = {{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}};  ///< Times (red, green, blue, 1).

  /// The sum of four uniform bytes, which is nearly normal and has the same bits on every device.
  KINET_HOST_DEVICE float normal(uint32_t index) const {
    const uint32_t bits = Generate::scramble(Generate::scramble(index) ^ noise_key);
    return (static_cast<float>((bits & 255) + (bits >> 8 & 255) + (bits >> 16 & 255) + (bits >> 24)) - 510) *
           (1 / 147.8F);
  }
};

/// Dense pixels at an address that counts from a `base`, so that it can move to a GPU.
struct SampleSource {
  uintptr_t address = 0;
  int width = 0, channels = 0;
  DType type = DType::float32;  ///< Or uint8 or uint16.

  template <class T>
  KINET_HOST_DEVICE static const T* at(uintptr_t base, uintptr_t address) {
    return in_global_memory(reinterpret_cast<const T*>(base + address));  // NOLINT(performance-no-int-to-ptr)
  }
  KINET_HOST_DEVICE float operator()(uintptr_t base, int x, int y, int c) const {
    const int64_t i = (int64_t{y} * width + x) * channels + c;
    return type == DType::uint8    ? static_cast<float>(at<uint8_t>(base, address)[i])
           : type == DType::uint16 ? static_cast<float>(at<uint16_t>(base, address)[i])
                                   : at<float>(base, address)[i];
  }
};

/// Makes some channels of a sample's tensor.
struct Resampling {
  enum Kind : uint8_t {
    none,
    copy,     ///< The source is the result, as one row of pixels.
    colours,  ///< Three channels. Grey stands for all of them, and alpha is left out.
    flow,     ///< Two channels. With `known`, it is interpolated between known pixels, and 0 if the nearest is not one.
    mask      ///< One channel: the nearest pixel.
  };

  Kind kind = none;
  SampleSource source, known;
  uintptr_t columns = 0, rows = 0;  ///< Their `Tap`s, as addresses like the sources'.
  int64_t pixels = 0;
  int width = 1;
  bool transposes = false;           ///< The result's rows are the columns, and a flow's components change places.
  int first_channel = 0, pitch = 1;  ///< In the tensor.
  float gains[2] = {1, 1};           ///< Of a flow.
  ColourChanges changes;

  KINET_HOST_DEVICE int channels() const {
    return kind == copy ? source.channels : kind == colours ? 3 : kind == flow ? 2 : 1;
  }

  /// The changed colour of a pixel of the result.
  KINET_HOST_DEVICE Rgb colour(uintptr_t base, const Tap& column, const Tap& row, int x, int y) const {
    const float white = source.type == DType::uint8 ? 255 : 65535;
    Rgb rgb = changes.jitter(Rgb::from([&](int c) {
      const float level = blend(base, source, column, row, source.channels < 3 ? 0 : c);
      return (changes.rounds ? floorf(level + 0.5F) : level) / white;
    }));
    if (changes.noise > 0)
      rgb = Rgb::from(
          [&](int c) { return within_unit(rgb[c] + changes.noise * changes.normal(3U * (y * width + x) + c)); });
    if (changes.patches_in_source) x = column.place, y = row.place;
    for (const ColourChanges::Patch& patch : changes.patches) {
      if (x >= patch.left && x < patch.right && y >= patch.top && y < patch.bottom) rgb = changes.patch_colour;
    }
    return Rgb::from([&](int c) {
      const float* by = changes.matrix[c];
      return by[0] * rgb[0] + by[1] * rgb[1] + by[2] * rgb[2] + by[3];
    });
  }

  /// Makes pixel (x, y). `out` is where its channels go.
  KINET_HOST_DEVICE void make(uintptr_t base, int x, int y, float* out) const {
    const Tap column = SampleSource::at<Tap>(base, columns)[transposes ? y : x];
    const Tap row = SampleSource::at<Tap>(base, rows)[transposes ? x : y];
    if (kind == colours) {
      const Rgb rgb = colour(base, column, row, x, y);
      for (int c = 0; c < 3; ++c) out[c] = rgb[c];
    } else if (kind == mask) {
      *out = source(base, column.nearest(), row.nearest(), 0) != 0 ? 1 : 0;
    } else {
      const float share = known.width == 0 ? 1
                          : known(base, column.nearest(), row.nearest(), 0) != 0
                              ? 1 / blend(base, known, column, row, 0)
                              : 0;
      for (int c = 0; c < 2; ++c) out[transposes ? 1 - c : c] = gains[c] * share * blend(base, source, column, row, c);
    }
  }

  KINET_HOST_DEVICE static float blend(uintptr_t base, const SampleSource& image, const Tap& column, const Tap& row,
                                       int c) {
    const auto across = [&](int y) {
      return column.low_weight * image(base, column.low, y, c) + column.high_weight * image(base, column.high, y, c);
    };
    return row.low_weight * across(row.low) + row.high_weight * across(row.high);
  }
};

/// Makes one tensor of a batch from packed samples. Each starts with `most_parts` `Resampling`s for each of its
/// tensors.
struct UnpackSamples {
  static constexpr int most_parts = 2;

  const std::byte* samples;
  int64_t sample_bytes;
  int count;
  int tensor;      ///< Its number.
  int64_t values;  ///< Of one sample.
  float* out;
};
KINET_DECLARE_FUSED(UnpackSamples)

}  // namespace kinet::kernels
