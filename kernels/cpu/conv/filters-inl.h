// A pass's weights, packed for the tile product. The guard toggles, as in simd-inl.h.
#if defined(KINET_FILTERS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KINET_FILTERS_INL_H
#undef KINET_FILTERS_INL_H
#else
#define KINET_FILTERS_INL_H
#endif

#include <kinet/kernels/cpu/conv/pass.h>
#include <kinet/kernels/cpu/support/epilogue-inl.h>
#include <kinet/kernels/cpu/support/operands-inl.h>
#include <kinet/kernels/cpu/support/tile_product-inl.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

/// The left-hand matrix of a 1x1 convolution.
struct InputRows {
  const float* data;
  int64_t pitch;
  int count;
};

class Filters {
 public:
  Filters(CpuStream& stream, const Packing& packing, const Pass& pass, int in, int out)
      : panels_(out),
        operands_(operands_for(stream, in, out)),
        in_(in),
        taps_(pass.window.height * pass.window.width),
        packed_(packed_weight(stream, packing, pass, {-static_cast<int>(is_paired()), lanes, in, out},
                              int64_t{taps_} * depth() * panels_.padded_columns(),
                              [&](float* to) { pack(stream, pass, to); })) {}

  const Panels& panels() const { return panels_; }
  Operands operands() const { return operands_; }
  bool is_paired() const { return operands_ != Operands::float32; }
  /// The values, or pairs, for each tap.
  int depth() const { return depth_of(in_, operands_); }
  /// [tap row][tap column][depth][the panel's width]
  const float* panel(int index) const {
    return packed_->values.data() + int64_t{panels_.first(index)} * taps_ * depth();
  }

  /// Makes one panel's channels of the pixels from `first` on, but for a smooth activation. The rows are as the product
  /// takes them.
  HWY_INLINE void multiply_panel(const InputRows& rows, int index, const Finisher& finisher, int64_t first,
                                 Upcoming& upcoming) const {
    TileRows a{.runs = 1, .length = depth(), .step = 1};
    HWY_ALIGN std::array<float, size_t{whole_rows} * max_tile_vectors * lanes> sums;
    const float* weights = panel(index);
    const int width = panels_.width(index);
    const int step = panels_.rows(index);
    for (int top = 0; top < rows.count; top += whole_rows) {
      const int count = std::min(whole_rows, rows.count - top);
      for (int row = 0; row < count; row += step) {
        for (int m = 0; m < max_tile_rows; ++m)
          a.start[m] = rows.data + (top + std::min(row + m, count - 1)) * rows.pitch;
        a.ahead = upcoming.take(a.length);
        tile_product(operands_, a, weights, width, sums.data() + ptrdiff_t{row} * width);
      }
      finisher.write(sums.data(), width, {first + top, count, panels_.first(index), panels_.used(index)});
    }
  }

  /// Makes whole pixels from rows of float32. For pairs, it needs `depth()` floats in `spare` for each row. That may be
  /// the memory of the rows.
  void multiply(InputRows rows, float* spare, const Finisher& finisher, int64_t first, Upcoming upcoming = {}) const {
    if (is_paired()) {
      for (int64_t i = 0; i < rows.count; ++i) make_pairs(rows.data + i * rows.pitch, in_, spare + i * depth());
      rows = {spare, depth(), rows.count};
    }
    multiply_operands(rows, finisher, first, upcoming);
  }

  /// The same from rows that are as the product takes them.
  void multiply_operands(const InputRows& rows, const Finisher& finisher, int64_t first, Upcoming upcoming = {}) const {
    for (int index = 0; index < panels_.count(); ++index) multiply_panel(rows, index, finisher, first, upcoming);
    finisher.smooth({first, rows.count, 0, panels_.columns()});
  }

 private:
  void pack(CpuStream& stream, const Pass& pass, float* packed) const {
    const int64_t grain = grain_for(int64_t{in_} * max_tile_vectors * lanes);
    stream.for_ranges(int64_t{panels_.count()} * taps_, grain, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task)
        pack_tap(pass, static_cast<int>(task / taps_), task % taps_, packed);
    });
  }

  void pack_tap(const Pass& pass, int index, int64_t tap, float* packed) const {
    const int width = panels_.width(index);
    const int used = panels_.used(index);
    const float* from = pass.weight + panels_.first(index) * pass.strides[0] +
                        tap / pass.window.width * pass.strides[1] + tap % pass.window.width * pass.strides[2];
    const auto column = [&](int in, int out) KINET_VECTOR_BODY {
      return in < in_ ? gather(from + in * pass.strides[3] + out * pass.strides[0], pass.strides[0], used - out)
                      : hn::Zero(Floats());
    };
    float* to = packed + (int64_t{panels_.first(index)} * taps_ + tap * width) * depth();
    for (int i = 0; i < depth(); ++i, to += width) {
      for (int o = 0; o < width; o += lanes)
        store(is_paired() ? pair_of(column(2 * i, o), column(2 * i + 1, o)) : column(i, o), to + o);
    }
  }

  Panels panels_;
  Operands operands_;
  int in_;
  int taps_;
  std::shared_ptr<PackedWeight> packed_;
};

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
