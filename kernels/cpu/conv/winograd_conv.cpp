#include <kinet/kernels/cpu/conv/pass.h>
#include <kinet/kernels/cpu/support/dispatch.h>
#include <kinet/kernels/cpu/support/prefetcher.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kinet/kernels/cpu/conv/winograd_conv.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <kinet/kernels/cpu/conv/winograd_filters-inl.h>
#include <kinet/kernels/cpu/support/epilogue-inl.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

/// A block of tiles is transformed, multiplied by the transformed weights one point at a time, and transformed back.
template <int Tile>
class Winograd {
 public:
  Winograd(CpuStream& stream, const WinogradConv& args)
      : stream_(stream),
        args_(args),
        window_(args.window),
        filters_(stream, args),
        panels_(filters_.panels()),
        pitch_(depth_of(round_up(padded_channels(), lanes), filters_.operands())),
        tiling_(Tile, args.out.batch, window_.height, window_.width),
        zeros_(args.x.channels()),
        square_size_(spread(int64_t{Tile} * Tile * panels_.padded_columns())),
        squares_(stream.pool(), square_size_ * stream.threads().threads()) {}

  void run() const {
    const int64_t blocks = ceil_div<int64_t>(tiling_.count, whole_rows);
    const int threads = stream_.threads().threads();
    blocks >= int64_t{4} * threads&& filters_.size() < 1 << 20 ? run_apart(blocks) : run_together(blocks);
  }

 private:
  static constexpr int side = WinogradFilters<Tile>::side;
  static constexpr int points = side * side;

  struct Block {
    int rows;  // That there is room for.
    int count;
    int64_t first;
    float* inputs;                         // [point][tile][channel]
    float* products;                       // [point][panel][tile][channel of the panel]
    int64_t input_stride, product_stride;  // From one point to the next.
  };

  // Each source of each phase is written in whole vectors, and the next overwrites its padding.
  int padded_channels() const {
    int end = 0;
    int offset = filters_.channels() - args_.x.channels();
    for (const Pixels<const float>& part : args_.x.parts) {
      end = std::max(end, offset + round_up(part.channels, lanes));
      offset += part.channels;
    }
    return end;
  }

  int tiles_from(int64_t first, int most) const {
    return static_cast<int>(std::clamp<int64_t>(tiling_.count - first, 0, most));
  }

  // A thread does a block from start to end while it is in its cache. A point's products take the place of the inputs
  // of the point before.
  void run_apart(int64_t blocks) const {
    const int64_t stride = spread(int64_t{whole_rows} * std::max(pitch_, panels_.padded_columns()));
    const Scratch<float> scratch(stream_.pool(), (points + 1) * stride * stream_.threads().threads());
    stream_.threads().run(blocks, [&](int64_t index, int worker) HWY_ATTR {
      float* memory = scratch.data() + worker * (points + 1) * stride;
      const int64_t first = index * whole_rows;
      const Block block{whole_rows, tiles_from(first, whole_rows), first, memory + stride, memory, stride, stride};
      transform_inputs(block, 0, block.count);
      Prefetcher ahead = upcoming(first);
      for (int point = 0; point < points; ++point) multiply(block, point, 0, panels_.count(), ahead);
      finish(block, 0, block.count, worker);
    });
  }

  // If blocks are few or the weights huge, the threads share each step of a larger block.
  void run_together(int64_t blocks) const {
    ThreadPool& threads = stream_.threads();
    const int rows =
        static_cast<int>(ceil_div(blocks, ceil_div<int64_t>(blocks, std::max(5, threads.threads() / 2)))) * whole_rows;
    const int64_t input_stride = spread(int64_t{rows} * pitch_);
    const int64_t product_stride = spread(int64_t{rows} * panels_.padded_columns());
    const Scratch<float> scratch(stream_.pool(), points * (input_stride + product_stride));
    const int shares = std::min(panels_.count(), ceil_div(4 * threads.threads(), points));
    for (int64_t first = 0; first < tiling_.count; first += rows) {
      const Block block{
          rows,         tiles_from(first, rows), first, scratch.data(), scratch.data() + points * input_stride,
          input_stride, product_stride};
      const auto grain = static_cast<int>(stream_.grain_to_share(block.count, 4));
      const auto end_of = [&](int64_t group) { return std::min(static_cast<int>(group + 1) * grain, block.count); };
      const int groups = ceil_div(block.count, grain);
      threads.run(groups, [&](int64_t group, int) { transform_inputs(block, end_of(group - 1), end_of(group)); });
      threads.run(int64_t{points} * shares, [&](int64_t task, int) {
        const auto share = static_cast<int>(task % shares);
        Prefetcher nothing;
        multiply(block, static_cast<int>(task / shares), share * panels_.count() / shares,
                 (share + 1) * panels_.count() / shares, nothing);
      });
      threads.run(groups, [&](int64_t group, int worker) { finish(block, end_of(group - 1), end_of(group), worker); });
    }
  }

  // The results of the block that starts at tile `first`, and the inputs of the next.
  Prefetcher upcoming(int64_t first) const {
    Prefetcher ahead;
    const auto add = [&](const Pixels<const float>& image, int64_t begin, int step, int extent, int pad_y, int pad_x) {
      for (int64_t tile = begin, end = begin + tiles_from(begin, whole_rows); tile < end;) {
        const Tiling::Place at = tiling_.at(tile);
        const auto count = static_cast<int>(std::min<int64_t>(tiling_.across - at.x / Tile, end - tile));
        ahead.add(image, at.n, at.y * step - pad_y, at.x * step - pad_x, extent * step,
                  ((count - 1) * Tile + extent) * step);
        tile += count;
      }
    };
    for (const Pixels<const float>& part : args_.x.parts)
      add(part, first + whole_rows, window_.in_step, side, window_.pad_y, window_.pad_x);
    for (const Pixels<const float>& image : std::array<Pixels<const float>, 3>{
             args_.out.readable(), args_.epilogue.residual, args_.epilogue.before.readable()})
      add(image, first, window_.out_step, Tile, window_.out_step / 2, window_.out_step / 2);
    ahead.spread_over(int64_t{points} * panels_.count() * whole_rows / panels_.rows(0));
    return ahead;
  }

  void transform_inputs(const Block& block, int begin, int end) const {
    for (int tile = begin; tile < end; ++tile) {
      float* row = block.inputs + int64_t{tile} * pitch_;
      if (!filters_.is_paired()) {
        transform_tile(block.first + tile, row, block.input_stride);
        continue;
      }
      transform_tile(block.first + tile, reinterpret_cast<Rounded*>(row), 2 * block.input_stride);
      for (int point = 0; point < points && filters_.channels() % 2 != 0; ++point)
        close_pairs(row + point * block.input_stride, filters_.channels());
    }
  }

  template <class Operand>
  void transform_tile(int64_t tile, Operand* to, int64_t stride) const {
    const int step = window_.in_step;
    const auto [n, y, x] = tiling_.at(tile);
    for (int phase = 0; phase < step * step; ++phase) {
      const Tiling::Place corner{n, y * step + phase / step - window_.pad_y, x * step + phase % step - window_.pad_x};
      for (const Pixels<const float>& part : args_.x.parts) {
        Square<side> square(part, corner, step, zeros_.data());
        square.next = Tile * step * part.pitch;
        square.template transform<side, Transforms<Tile>::input>(0, part.channels, to, stride);
        to += part.channels;
      }
    }
  }

  void multiply(const Block& block, int point, int begin, int end, Prefetcher& images) const {
    const float* inputs = block.inputs + point * block.input_stride;
    const int64_t depth = filters_.depth();
    TileRows a{.runs = 1, .length = filters_.depth(), .step = 1};
    for (int panel = begin; panel < end; ++panel) {
      const int width = panels_.width(panel);
      const float* weights = filters_.at(point, panel);
      float* products = block.products + point * block.product_stride + int64_t{panels_.first(panel)} * block.rows;
      // The weights are too large for the nearer caches, and push the block out. So what comes next is fetched now.
      const float* next = inputs + block.input_stride;
      Upcoming upcoming{weights + depth * width, weights + 2 * depth * width, next,
                        panel + 1 == end ? next + block.input_stride : next};
      for (int row = 0, rows = panels_.rows(panel); row < block.count; row += rows) {
        for (int m = 0; m < max_tile_rows; ++m)
          a.start[m] = inputs + int64_t{std::min(row + m, block.count - 1)} * pitch_;
        a.ahead = upcoming.take(a.length);
        images.advance();
        tile_product(filters_.operands(), a, weights, width, products + int64_t{row} * width);
      }
    }
  }

  void finish(const Block& block, int begin, int end, int worker) const {
    const int columns = panels_.padded_columns();
    float* square = squares_.data() + worker * square_size_;
    for (int tile = begin; tile < end; ++tile) {
      for (int panel = 0; panel < panels_.count(); ++panel) {
        const int64_t first = panels_.first(panel);
        const int64_t width = panels_.width(panel);
        const float* products = block.products + first * block.rows + tile * width;
        const int64_t stride = block.product_stride;
        for (int c = 0; c < width; c += lanes) {
          transform_square<side, Tile, Transforms<Tile>::output>(
              [&](int i) HWY_ATTR { return load(products + i * stride + c); }, square + first + c, columns);
        }
      }
      write(tiling_.at(block.first + tile), square);
    }
  }

  void write(Tiling::Place place, const float* square) const {
    const Finisher finisher{args_.epilogue, args_.out};
    const Pixels<float>& out = args_.out;
    const int64_t columns = panels_.padded_columns();
    const int step = window_.out_step;
    for (const Pass& pass : args_.passes) {
      const int top = place.y - window_.pad_y + pass.window.pad_y;
      const int left = place.x - window_.pad_x + pass.window.pad_x;
      const int begin = std::max(left, 0);
      const int count = std::min(left + Tile, ceil_div(out.width - pass.out_x, step)) - begin;
      for (int y = std::max(top, 0); count > 0 && y < top + Tile && y * step + pass.out_y < out.height; ++y) {
        const int64_t row = int64_t{place.n} * out.height + int64_t{y} * step + pass.out_y;
        finisher(square + ((y - top) * Tile + begin - left) * columns, columns,
                 {row * out.width + int64_t{begin} * step + pass.out_x, count, 0, out.channels, step});
      }
      square += out.channels;
    }
  }

  CpuStream& stream_;
  const WinogradConv& args_;
  SharedWindow window_;
  WinogradFilters<Tile> filters_;
  Panels panels_;
  int pitch_;
  Tiling tiling_;
  std::vector<float> zeros_;
  int64_t square_size_;
  Scratch<float> squares_;  // For each thread: [row][position][column].
};

void winograd_conv(CpuStream& stream, const WinogradConv& args) {
  if (args.tile == 5) return Winograd<5>(stream, args).run();
  args.tile == 4 ? Winograd<4>(stream, args).run() : Winograd<2>(stream, args).run();
}

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kinet::kernels {

KINET_DISPATCH(WinogradConv, winograd_conv)

}  // namespace kinet::kernels
#endif
