// Depthwise convolution, a few pixels of a row at a time. The guard toggles, as in simd-inl.h.
#if defined(KINET_DEPTHWISE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KINET_DEPTHWISE_INL_H
#undef KINET_DEPTHWISE_INL_H
#else
#define KINET_DEPTHWISE_INL_H
#endif

#include <kinet/kernels/cpu/support/epilogue-inl.h>

#include <vector>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

/// One image, or its transpose.
struct Plane {
  const float* data;
  int height, width;
  int64_t row_step, step;

  static Plane of(const Pixels<const float>& image, int n) {
    return {image.at(n, 0, 0), image.height, image.width, image.width * image.pitch, image.pitch};
  }
  Plane transposed() const { return {data, width, height, step, row_step}; }

  /// Lists the pixels of a rectangle, row by row. Those outside the image are `zeros`.
  HWY_INLINE void list(int top, int left, int rows, int columns, const float* zeros, const float** pixels) const {
    for (int y = top; y < top + rows; ++y) {
      const auto reach = static_cast<unsigned>(y >= 0 && y < height ? width : 0);
      for (int x = left; x < left + columns; ++x)
        *pixels++ = static_cast<unsigned>(x) < reach ? data + y * row_step + x * step : zeros;
    }
  }
};

/// An odd window that keeps the size. One that is a column counts as a row, and is for a transposed plane.
class ChannelFilter {
 public:
  ChannelFilter(const Pixels<const float>& weight, bool flipped, const float* bias, bool gelu)
      : rows_(weight.width == 1 ? 1 : weight.height),
        columns_(weight.width == 1 ? weight.height : weight.width),
        channels_(weight.channels),
        taps_(weight.at(flipped ? weight.count() - 1 : 0)),
        tap_step_(flipped ? -weight.pitch : weight.pitch),
        zeros_(channels_),
        bias_(bias),
        gelu_(gelu) {}

  /// Pixels from (y, x) on along a row, and where their results go. The residual may be null, or be `out`.
  struct Stretch {
    int y, x, count;
    const float* residual;
    int64_t residual_step;
    float* out;
    int64_t out_step;
  };

  void operator()(const Plane& in, const Stretch& stretch) const {
    const bool whole = channels_ % lanes == 0;
    // These two are RPKNet's windows.
    if (whole && rows_ == 3 && columns_ == 3) return slide<3, 3, 4>(in, stretch);
    whole&& rows_ == 1 && columns_ == 23 && !gelu_ ? slide<1, 23, 12>(in, stretch) : slide<0, 0, 4>(in, stretch);
  }

 private:
  // With the window known, each pixel is loaded once for all the sums that it is in. 0 stands for any size.
  template <int Rows, int Columns, int Run>
  HWY_INLINE void add_taps(const float* const* pixels, int c, int left, Vector (&sums)[Run]) const {
    const float* tap = taps_ + c;
    if constexpr (Rows == 0) {
      for (int i = 0; i < rows_; ++i, pixels += Run - 1) {
        for (int j = 0; j < columns_; ++j, ++pixels, tap += tap_step_) {
          const Vector weight = load(tap, left);
#pragma GCC unroll 4
          for (int m = 0; m < Run; ++m) sums[m] = hn::MulAdd(weight, load(pixels[m] + c, left), sums[m]);
        }
      }
    } else {
#pragma GCC unroll 3
      for (int i = 0; i < Rows; ++i) {
        Vector kept[Columns];
#pragma GCC unroll 64
        for (int j = 0; j < Columns + Run - 1; ++j) {
          if (j < Columns) kept[j] = load(tap), tap += tap_step_;
          const Vector value = load(*pixels++ + c);
#pragma GCC unroll 16
          for (int m = 0; m < Run; ++m) {
            if (j - m >= 0 && j - m < Columns) sums[m] = hn::MulAdd(kept[j - m], value, sums[m]);
          }
        }
      }
    }
  }

  template <int Rows, int Columns, int Run>
  HWY_NOINLINE void slide(const Plane& in, const Stretch to) const {
    std::array<const float*, Rows*(Columns + Run - 1)> known;
    std::vector<const float*> any(Rows == 0 ? rows_ * (columns_ + Run - 1) : 0);
    const float** pixels = Rows == 0 ? any.data() : known.data();
    const float* bias = bias_ != nullptr ? bias_ : zeros_.data();
    for (int first = 0; first < to.count; first += Run) {
      in.list(to.y - rows_ / 2, to.x + first - columns_ / 2, rows_, columns_ + Run - 1, zeros_.data(), pixels);
      const int count = std::min(Run, to.count - first);
      for (int c = 0; c < channels_; c += lanes) {
        const int left = Rows == 0 ? channels_ - c : lanes;
        // The lowest row is new, and the processor cannot foresee a walk along several pixels at once.
        for (int m = 0; Rows > 1 && m < Run; ++m)
          __builtin_prefetch(pixels[Rows * (Columns + Run - 1) - 1 - m] + Run * in.step + c);
        Vector sums[Run];
#pragma GCC unroll 16
        for (Vector& sum : sums) sum = load(bias + c, left);
        add_taps<Rows, Columns>(pixels, c, left, sums);
#pragma GCC unroll 16
        for (int m = 0; m < Run; ++m) {
          if (to.residual != nullptr && m < count)
            sums[m] = sums[m] + load(to.residual + (first + m) * to.residual_step + c, left);
        }
        if constexpr (Run == 4) {
          if (gelu_) apply_gelu(sums);
        }
#pragma GCC unroll 16
        for (int m = 0; m < Run; ++m) {
          if (m < count) store(sums[m], to.out + (first + m) * to.out_step + c, left);
        }
      }
    }
  }

  int rows_, columns_, channels_;
  const float* taps_;
  int64_t tap_step_;
  std::vector<float> zeros_;
  const float* bias_;
  bool gelu_;
};

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
