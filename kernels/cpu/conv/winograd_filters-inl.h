// The weights of Winograd's convolution. The guard toggles, as in simd-inl.h.
#if defined(KINET_WINOGRAD_FILTERS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KINET_WINOGRAD_FILTERS_INL_H
#undef KINET_WINOGRAD_FILTERS_INL_H
#else
#define KINET_WINOGRAD_FILTERS_INL_H
#endif

#include <kinet/kernels/cpu/conv/winograd-inl.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

template <int Tile>
class WinogradFilters {
 public:
  static constexpr int taps = Transforms<Tile>::taps;
  static constexpr int side = Tile + taps - 1;
  static constexpr int points = side * side;

  WinogradFilters(CpuStream& stream, const WinogradConv& args)
      : args_(args),
        operands_(operands_for(stream, args.x.channels(), args.out.channels)),
        channels_(args.window.in_step * args.window.in_step * args.x.channels()),
        depth_(depth_of(channels_, operands_)),
        panels_(args.window.out_step * args.window.out_step * args.out.channels),
        per_point_(spread(int64_t{depth_} * panels_.padded_columns())),
        // Which tap of a transposed convolution goes to which phase is told by the first pass's weight.
        packed_(packed_weight(stream, args.packing, args.passes[0],
                              {Tile + 8 * args.window.out_step + 32 * args.window.in_step, lanes + 64 * depth_,
                               channels_, args.out.channels},
                              size(), [&](float* to) { transform(stream, to); })) {}

  Operands operands() const { return operands_; }
  bool is_paired() const { return operands_ != Operands::float32; }
  /// Of all phases of the input.
  int channels() const { return channels_; }
  /// Those, or their pairs.
  int depth() const { return depth_; }
  const Panels& panels() const { return panels_; }
  int64_t size() const { return points * per_point_; }
  /// [depth][the panel's width]
  const float* at(int point, int panel) const {
    return packed_->values.data() + point * per_point_ + int64_t{panels_.first(panel)} * depth_;
  }

 private:
  // The taps of the shared window, from one input channel to a vector of columns.
  Line<taps * taps> taps_of(int in, int column) const {
    Line<taps * taps> all{};
    for (Vector& tap : all.of) tap = hn::Zero(Floats());  // On Arm, the braces do not clear a vector.
    const int channels = args_.out.channels;
    const int step = args_.window.in_step;
    const int per_phase = channels_ / (step * step);
    const int phase = in / per_phase;
    const int count = std::min(lanes, panels_.columns() - column);
    const bool one_pass = column % channels + count <= channels;
    std::array<std::array<float, lanes>, size_t{taps} * taps> mixed{};
    for (int lane = 0; lane < (one_pass ? 1 : count) && in < channels_; ++lane) {
      const Pass& pass = args_.passes[(column + lane) / channels];
      const float* first =
          pass.weight + (column + lane) % channels * pass.strides[0] + in % per_phase * pass.strides[3];
      for (int i = 0; i < taps * taps; ++i) {
        const int y = i / taps * step + phase / step;
        const int x = i % taps * step + phase % step;
        if (y >= pass.window.height || x >= pass.window.width) continue;
        const float* from = first + y * pass.strides[1] + x * pass.strides[2];
        if (one_pass) {
          all[i] = gather(from, pass.strides[0], count);
        } else {
          mixed[i][lane] = *from;
        }
      }
    }
    for (int i = 0; i < taps * taps && !one_pass; ++i) all[i] = load(mixed[i].data());
    return all;
  }

  HWY_NOINLINE void transform_vector(int in, int column, float* to, int64_t stride) const {
    const Line<taps* taps> values = taps_of(in, column);
    transform_square<taps, side, Transforms<Tile>::filter>([&](int i) HWY_ATTR { return values[i]; }, to, stride);
  }

  void transform(CpuStream& stream, float* weights) const {
    constexpr int piece = 16;
    const int pieces = ceil_div(depth_, piece);
    stream.threads().run(int64_t{panels_.count()} * pieces, [&](int64_t task, int) HWY_ATTR {
      const auto panel = static_cast<int>(task / pieces);
      const int begin = static_cast<int>(task % pieces) * piece;
      const int first = panels_.first(panel);
      const int64_t width = panels_.width(panel);
      float high[points][lanes];
      for (int in = begin; in < std::min(begin + piece, depth_); ++in) {
        for (int c = 0; c < width; c += lanes) {
          float* to = weights + int64_t{first} * depth_ + in * width + c;
          transform_vector(is_paired() ? 2 * in : in, first + c, to, per_point_);
          if (!is_paired()) continue;
          transform_vector(2 * in + 1, first + c, high[0], lanes);
          for (int i = 0; i < points; ++i, to += per_point_) store(pair_of(load(to), load(high[i])), to);
        }
      }
    });
  }

  const WinogradConv& args_;
  Operands operands_;
  int channels_;
  int depth_;
  Panels panels_;
  int64_t per_point_;
  std::shared_ptr<PackedWeight> packed_;
};

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
