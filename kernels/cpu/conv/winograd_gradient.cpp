#include <kinet/kernels/cpu/conv/pass.h>
#include <kinet/kernels/cpu/support/dispatch.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kinet/kernels/cpu/conv/winograd_gradient.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <kinet/kernels/cpu/conv/winograd-inl.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

/// For each point, the transformed gradients times the transformed inputs, summed over the tiles in their order. The
/// threads share out the points, so their number does not change the result.
template <int Tile>
class WinogradGradient {
 public:
  WinogradGradient(CpuStream& stream, const WinogradWeightGradient& args)
      : stream_(stream),
        args_(args),
        operands_(operands_for(stream, args.input.channels, args.output.channels)),
        panels_(args.input.channels),
        tiling_(Tile, args.output.batch, args.output.height, args.output.width),
        chunk_(ceil_div(tiling_.count, ceil_div<int64_t>(tiling_.count, 128))),
        pitch_(spread(args.output.channels)),
        rows_(round_up(args.output.channels, whole_rows)),
        input_stride_(spread(chunk_ * panels_.padded_columns())),
        gradient_stride_(spread(chunk_ * pitch_)),
        sum_stride_(spread(rows_ * panels_.padded_columns())),
        zeros_(std::max(args.input.channels, args.output.channels) + lanes),
        inputs_(stream.pool(), points * input_stride_),
        gradients_(stream.pool(), points * gradient_stride_),
        sums_(stream.pool(), points * sum_stride_) {}

  void run() const {
    for (int64_t first = 0; first < tiling_.count; first += chunk_) {
      const int64_t count = std::min(chunk_, tiling_.count - first);
      stream_.for_ranges(count, 8, [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row) transform(tiling_.at(first + row), row);
      });
      stream_.threads().run(points, [&](int64_t point, int) { multiply(point, static_cast<int>(count), first > 0); });
    }
    stream_.for_ranges(args_.output.channels, 8, [&](int64_t begin, int64_t end) {
      for (int64_t filter = begin; filter < end; ++filter) add_to(filter);
    });
  }

 private:
  static constexpr int side = Tile + 2;
  static constexpr int points = side * side;

  void transform(Tiling::Place place, int64_t row) const {
    const int pad = args_.window.pad_y;
    const Square<side> input(args_.input, {place.n, place.y - pad, place.x - pad}, 1, zeros_.data());
    for (int panel = 0; panel < panels_.count(); ++panel) {
      float* to = inputs_.data() + panels_.first(panel) * chunk_ + row * panels_.width(panel);
      input.template transform<side, Transforms<Tile>::input>(panels_.first(panel), panels_.used(panel), to,
                                                              input_stride_);
    }
    const Square<Tile> gradient(args_.output, place, 1, zeros_.data());
    gradient.template transform<side, Transforms<Tile>::output_back>(
        0, args_.output.channels, gradients_.data() + row * pitch_, gradient_stride_);
  }

  void multiply(int64_t point, int count, bool accumulate) const {
    const int filters = args_.output.channels;
    const bool paired = operands_ != Operands::float32;
    if (paired) pair_rows(gradients_.data() + point * gradient_stride_, count, static_cast<int>(pitch_));
    TileRows a{.runs = 1, .length = depth_of(count, operands_), .step = pitch_, .accumulate = accumulate};
    for (int panel = 0; panel < panels_.count(); ++panel) {
      const int width = panels_.width(panel);
      float* inputs = inputs_.data() + point * input_stride_ + panels_.first(panel) * chunk_;
      if (paired) pair_rows(inputs, count, width);
      float* sums = sums_.data() + point * sum_stride_ + panels_.first(panel) * rows_;
      for (int row = 0; row < filters; row += panels_.rows(panel)) {
        for (int m = 0; m < max_tile_rows; ++m)
          a.start[m] = gradients_.data() + point * gradient_stride_ + std::min(row + m, filters - 1);
        tile_product(operands_, a, inputs, width, sums + int64_t{row} * width);
      }
    }
  }

  void add_to(int64_t filter) const {
    const int channels = args_.input.channels;
    std::array<float, size_t{9} * lanes> taps;
    for (int panel = 0; panel < panels_.count(); ++panel) {
      const float* sums = sums_.data() + panels_.first(panel) * rows_ + filter * panels_.width(panel);
      for (int c = 0, left = panels_.used(panel); left > 0; c += lanes, left -= lanes) {
        transform_square<side, 3, Transforms<Tile>::filter_back>(
            [&](int i) HWY_ATTR { return load(sums + i * sum_stride_ + c); }, taps.data(), lanes);
        for (int64_t i = 0; i < 9; ++i) {
          float* to = args_.d_weight.data + (9 * filter + i) * channels + panels_.first(panel) + c;
          store(load(to, left) + load(taps.data() + i * lanes), to, left);
        }
      }
    }
  }

  CpuStream& stream_;
  const WinogradWeightGradient& args_;
  Operands operands_;
  Panels panels_;
  Tiling tiling_;
  int64_t chunk_, pitch_, rows_;
  int64_t input_stride_, gradient_stride_, sum_stride_;  // From one point to the next.
  std::vector<float> zeros_;
  Scratch<float> inputs_;     // [point][panel][tile][channel of the panel]
  Scratch<float> gradients_;  // [point][tile][filter]
  Scratch<float> sums_;       // [point][panel][filter][channel of the panel]
};

void winograd_weight_gradient(CpuStream& stream, const WinogradWeightGradient& args) {
  args.tile == 4 ? WinogradGradient<4>(stream, args).run() : WinogradGradient<2>(stream, args).run();
}

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kinet::kernels {

KINET_DISPATCH(WinogradWeightGradient, winograd_weight_gradient)

}  // namespace kinet::kernels
#endif
