// A block takes 4 x 8 pixels, and has four threads for each channel. For a depthwise convolution a thread makes a run of
// four pixels, so that it loads each input once for all of their taps. For a product, a warp has half of the pixels and
// 16 of the channels, and its operands come from the tile in shared memory. x stays in the registers of the products.

#include <kinet/kernels/fused/stage.h>

#include <kinet/kernels/cuda/epilogue.cuh>
#include <kinet/kernels/cuda/sum.cuh>
#include <kinet/kernels/cuda/tensor_cores/vec8_products.cuh>

namespace kinet::kernels {
namespace {

constexpr int stage_rows = StagePass::tile_height;
constexpr int stage_columns = StagePass::tile_width;
constexpr int stage_pixels = stage_rows * stage_columns;
constexpr int run_length = 4;

/// Adjacent channels of 16 bits: two, or a vec8.
template <class Words>
__device__ Words read_words(const uint16_t* from, bool exists = true) {
  if constexpr (std::is_same_v<Words, uint4>) return read_vec8(from, exists);
  return exists ? *in_global_memory(reinterpret_cast<const Words*>(from)) : Words{};
}

/// The depthwise convolution of a run of pixels from (y, x) on, which goes down if the window is one pixel wide. The map
/// is dense. `take(k, sums, own)` gets the sums of pixel k, and that pixel itself. The products are in 16 bits, and
/// move into float32 after at most nine taps.
template <DType Type, int Height, int Width, int Channels, class Words, class Take>
__device__ void convolve_run(const Activations<const float>& map, const ChannelTaps& taps, int y, int x, int c, const Take& take) {
  constexpr int count = sizeof(Words) / 2;
  constexpr bool down = Width == 1;
  constexpr int along = down ? Height : Width;
  const uint16_t* centre = halves_of(map.data) + ((int64_t{blockIdx.y} * map.height + y) * map.width + x) * Channels + c;
  const uint16_t* weights = halves_of(taps.weight.data) + c;
  float sums[run_length][count];
  Words halves[run_length] = {};
  Words own[run_length];
  KINET_UNROLL
  for (int line = 0; line < (down ? 1 : Height); ++line) {
    Words values[run_length + along - 1];
    KINET_UNROLL
    for (int k = 0; k < run_length + along - 1; ++k) {
      const int i = (down ? k : line) - Height / 2;
      const int j = down ? 0 : k - Width / 2;
      values[k] = read_words<Words>(centre + (i * map.width + j) * Channels,
                                    static_cast<unsigned>(y + i) < static_cast<unsigned>(map.height) && static_cast<unsigned>(x + j) < static_cast<unsigned>(map.width));
    }
    KINET_UNROLL
    for (int t = 0; t < along; ++t) {
      const int tap = line * along + t;
      const Words weight = *in_global_memory(reinterpret_cast<const Words*>(weights + tap * static_cast<int>(taps.weight.pitch)));
      KINET_UNROLL
      for (int k = 0; k < run_length; ++k) {
        if (tap == Height * Width / 2) own[k] = values[k + t];
        halves[k] = multiply_add<Type>(values[k + t], weight, halves[k]);
        if (tap % 9 != 8 && tap + 1 != Height * Width) continue;
        KINET_UNROLL
        for (int i = 0; i < count; i += 2) {
          const float2 pair = widen_pair(word_of(halves[k], i / 2), Type);
          sums[k][i] = (tap < 9 ? taps.bias[c + i] : sums[k][i]) + pair.x;
          sums[k][i + 1] = (tap < 9 ? taps.bias[c + i + 1] : sums[k][i + 1]) + pair.y;
        }
        halves[k] = Words{};
      }
    }
  }
  KINET_UNROLL
  for (int k = 0; k < run_length; ++k) take(k, sums[k], own[k]);
}

/// A lane's share of a product: four adjacent channels of two pixels, which are elements 0 to 3 and 4 to 7.
using LaneValues = Vec8;

template <DType Type, int Channels>
class StageTile {
 public:
  static constexpr int channels = Channels;
  static constexpr int groups = Channels / 16;
  static constexpr int spans = Channels / span_size;
  /// The tile's operands have rows of this many vec8s, which keeps two adjacent rows on different banks.
  static constexpr int narrow_pitch = Channels / 64 * 8 + 4, wide_pitch = Channels / 2 + 4;
  /// The wide operand, or two narrow ones. Then come a narrow one for the norm's result, and two sets of moments.
  static constexpr int normalised_start = stage_pixels * wide_pitch;
  static constexpr int moments_start = normalised_start + stage_pixels * narrow_pitch;
  static constexpr size_t shared_bytes = sizeof(uint4) * (moments_start + stage_pixels * groups);

  /// The weights that a lane needs for 16 channels of a layer's result, from `Channels` of its inputs.
  struct Filters {
    uint4 columns[spans][2];
  };

  __device__ StageTile(const StagePass::Branch& branch, float epsilon, int top, int left)
      : branch_(branch), epsilon_(epsilon), top_(top), left_(left) {}

  /// x + the vertical taps.
  __device__ void spread() const {
    const int x = left_ + thread() / (Channels / 2);
    const int c = thread() % (Channels / 2) * 2;
    convolve_run<Type, StagePass::long_taps, 1, Channels, uint32_t>(
        branch_.x, branch_.taps, top_, x, c, [&](int k, const float* sums, uint32_t own) {
          if (const int64_t pixel = pixel_at(top_ + k, x); pixel >= 0)
            reinterpret_cast<uint32_t*>(branch_.next_x.data)[(pixel * Channels + c) / 2] = plus(sums, own);
        });
  }

  /// Puts the maps + their horizontal taps into the first narrow operand.
  __device__ void spread_across() const {
    const int first = thread() / (Channels / 2) * run_length;
    const int c = thread() % (Channels / 2) * 2;
    convolve_run<Type, 1, StagePass::long_taps, Channels, uint32_t>(
        branch_.maps, branch_.taps, top_ + first / stage_columns, left_ + first % stage_columns, c,
        [&](int k, const float* sums, uint32_t own) {
          reinterpret_cast<uint32_t*>(dynamic_shared<uint4>() + (first + k) * narrow_pitch)[c / 2] = plus(sums, own);
        });
  }

  /// Puts the GELU of the maps' 3x3 taps into the wide operand.
  __device__ void convolve_wide() const {
    const int first = thread() / (Channels / 2) * run_length;
    const int vec8 = thread() % (Channels / 2);
    convolve_run<Type, 3, 3, 4 * Channels, uint4>(
        branch_.maps, branch_.taps, top_ + first / stage_columns, left_ + first % stage_columns, vec8 * vec8_size,
        [&](int k, const float* sums, const uint4& /*own*/) {
          store_shared(dynamic_shared<uint4>() + (first + k) * wide_pitch + vec8, round_vec8(Vec8::from([&](int i) { return gelu(sums[i]); }), Type));
        });
  }

  /// For this warp's channels from `out` on, and the inputs from `in` on.
  __device__ static Filters fetch_filters(const Pointwise& layer, int out = 0, int in = 0) {
    const int g = lane() / 4;
    Filters filters;
    KINET_UNROLL
    for (int k = 0; k < 2 * spans; ++k) {
      const int filter = out + 16 * group() + g / 2 * 4 + k % 2 * 2 + g % 2;
      filters.columns[k / 2][k % 2] = read_vec8(halves_of(layer.weight.data) + (filter * static_cast<int>(layer.weight.pitch) + in + k / 2 * span_size + lane() % 4 * vec8_size));
    }
    return filters;
  }

  /// `start` + the product with `Channels` of an operand, whose first vec8 is `first`.
  __device__ static LaneValues multiply(const LaneValues& start, const Filters& filters, int first, int pitch) {
    float sums[1][2][4] = {{{start[0], start[1], start[4], start[5]}, {start[2], start[3], start[6], start[7]}}};
    const uint4* upper = dynamic_shared<uint4>() + first + place(0) * pitch + lane() % 4;
    KINET_UNROLL
    for (int span = 0; span < spans; ++span) {
      note_access(upper + 4 * span);
      multiply_span<Type>(sums, upper[4 * span], upper[8 * pitch + 4 * span], filters.columns[span]);
    }
    return Vec8::from([&](int i) { return sums[0][i / 2 % 2][i / 4 * 2 + i % 2]; });
  }

  /// Makes the values a narrow operand, once the block has met.
  __device__ static void share(const LaneValues& values, int first) {
    KINET_UNROLL
    for (int r = 0; r < 2; ++r)
      reinterpret_cast<uint2*>(dynamic_shared<uint4>() + first + place(r) * narrow_pitch)[channel() / 4] = rounded(values, r);
  }

  __device__ static LaneValues per_channel(const float* values) {
    const float4 four = *reinterpret_cast<const float4*>(values + channel());
    return {{four.x, four.y, four.z, four.w, four.x, four.y, four.z, four.w}};
  }

  /// From a map of `Type` that is `is_vec8_aligned`. Pixels outside the image are zeros.
  __device__ LaneValues read(const Activations<const float>& map) const {
    const auto words = [&](int r) { return read_words<uint2>(halves_of(map.data) + pixel(r) * map.pitch + channel(), pixel(r) >= 0); };
    const uint2 upper = words(0);
    const uint2 lower = words(1);
    return widen_vec8({upper.x, upper.y, lower.x, lower.y}, Type);
  }
  __device__ void write(const LaneValues& values, const Activations<float>& map, int first = 0) const {
    KINET_UNROLL
    for (int r = 0; r < 2; ++r) {
      if (pixel(r) >= 0) reinterpret_cast<uint2*>(map.data)[(pixel(r) * map.pitch + first + channel()) / 4] = rounded(values, r);
    }
  }

  /// For a layer norm: leaves the mean and the squared distances of this warp's channels in one of two sets.
  __device__ void note_moments(const LaneValues& x, int set) const {
    KINET_UNROLL
    for (int r = 0; r < 2 && !branch_.moments; ++r) {
      const float mean = sum_of_group(x, r, [](float value) { return value; }) * (1.0F / 16);
      const float squares = sum_of_group(x, r, [&](float value) { return (value - mean) * (value - mean); });
      if (lane() % 4 == 0) moments(set, r)[group()] = {mean, squares};
    }
  }

  /// Normalises x, once the block has met after `note_moments`. With `twice`, x first stands for its own norm, and
  /// becomes that.
  __device__ LaneValues normalise(LaneValues& x, int set, bool twice) const {
    const float2 both[] = {mean_and_gain(set, 0), mean_and_gain(set, 1)};
    const LaneValues once = Vec8::from([&](int i) { return (x[i] - both[i / 4].x) * both[i / 4].y; });
    if (!twice) return once;
    x = once;
    // A norm's result has the mean 0 and the variance 1 - epsilon gain^2.
    return Vec8::from([&](int i) { return once[i] * inverse_root(greater(1 - epsilon_ * both[i / 4].y * both[i / 4].y, 0.0F) + epsilon_); });
  }

  __device__ void write_sums(const LaneValues& x) const {
    float2 sums{};
    KINET_UNROLL
    for (int i = 0; i < vec8_size; ++i) {
      if (pixel(i / 4) >= 0) sums.x += x[i], sums.y += x[i] * x[i];
    }
    KINET_UNROLL
    for (int bit = 4; bit < warp_size; bit *= 2) {
      sums.x += __shfl_xor_sync(0xFFFFFFFFU, sums.x, bit);
      sums.y += __shfl_xor_sync(0xFFFFFFFFU, sums.y, bit);
    }
    if (lane() < 4) *reinterpret_cast<float2*>(branch_.sums.at(blockIdx.y, 2 * blockIdx.x + half(), 0) + channel() / 2) = sums;
  }

  __device__ void finish(LaneValues values, int first) const {
    values = activate(values, branch_.activation, Vec8{});
    if (branch_.gate) {
      const LaneValues previous = branch_.previous ? read(branch_.previous) : Vec8{};
      const LaneValues gate = read(branch_.gate);
      values = Vec8::from([&](int i) { return previous[i] + gate[i] * (values[i] - previous[i]); });
    }
    write(values, branch_.out, first);
  }

 private:
  __device__ static int thread() { return static_cast<int>(threadIdx.x); }
  __device__ static int lane() { return thread() % warp_size; }
  __device__ static int half() { return thread() / warp_size % 2; }
  __device__ static int group() { return thread() / warp_size / 2; }
  __device__ static int channel() { return 16 * group() + lane() % 4 * 4; }
  /// Of the lane's pixel r: its number in the tile, and in the maps.
  __device__ static int place(int r) { return 16 * half() + 8 * r + lane() / 4; }
  __device__ int64_t pixel(int r) const { return pixel_at(top_ + place(r) / stage_columns, left_ + place(r) % stage_columns); }
  __device__ int64_t pixel_at(int y, int x) const {
    const Activations<const float>& map = branch_.x;
    return y < map.height && x < map.width ? (int64_t{blockIdx.y} * map.height + y) * map.width + x : -1;
  }

  __device__ static uint32_t plus(const float* sums, uint32_t own) {
    const float2 pair = widen_pair(own, Type);
    return round_pair(sums[0] + pair.x, sums[1] + pair.y, Type);
  }
  __device__ static uint2 rounded(const LaneValues& values, int r) {
    return {round_pair(values[4 * r], values[4 * r + 1], Type), round_pair(values[4 * r + 2], values[4 * r + 3], Type)};
  }

  template <class Term>
  __device__ static float sum_of_group(const LaneValues& x, int r, const Term& term) {
    float sum = term(x[4 * r]) + term(x[4 * r + 1]) + term(x[4 * r + 2]) + term(x[4 * r + 3]);
    sum += __shfl_xor_sync(0xFFFFFFFFU, sum, 1);
    return sum + __shfl_xor_sync(0xFFFFFFFFU, sum, 2);
  }
  __device__ static float2* moments(int set, int r) {
    return reinterpret_cast<float2*>(dynamic_shared<uint4>() + moments_start) + (set * stage_pixels + place(r)) * groups;
  }
  __device__ float2 mean_and_gain(int set, int r) const {
    if (branch_.moments) return *reinterpret_cast<const float2*>(branch_.moments.at(blockIdx.y) + channel() / 2);
    const float2* parts = moments(set, r);
    float mean = 0;
    float squares = 0;
    KINET_UNROLL
    for (int i = 0; i < groups; ++i) mean += parts[i].x * (1.0F / groups);
    KINET_UNROLL
    for (int i = 0; i < groups; ++i) squares += parts[i].y + 16 * (parts[i].x - mean) * (parts[i].x - mean);
    return {mean, inverse_root(squares * (1.0F / Channels) + epsilon_)};
  }

  const StagePass::Branch& branch_;
  float epsilon_;
  int top_, left_;
};

// A layer's weights are fetched ahead of the barrier that its operand waits for.
template <StagePass::Start Start, class Tile>
__device__ void run_pass(const Tile& tile, const StagePass::Branch& branch, bool normalises_x) {
  constexpr int second_operand = stage_pixels * Tile::narrow_pitch;
  LaneValues x;
  LaneValues change;
  if (Start == StagePass::attend) {
    tile.spread_across();
    x = tile.read(branch.x);
    change = Tile::per_channel(branch.first.bias) + tile.read(branch.entering);
    auto filters = Tile::fetch_filters(branch.first);
    tile.note_moments(x, 0);
    __syncthreads();
    Tile::share(Tile::multiply(change, filters, 0, Tile::narrow_pitch), second_operand);
    filters = Tile::fetch_filters(branch.second);
    change = Tile::per_channel(branch.second.bias) + tile.normalise(x, 0, normalises_x);
    __syncthreads();
    change = Tile::multiply(change, filters, second_operand, Tile::narrow_pitch);
  } else if (Start == StagePass::feed) {
    tile.convolve_wide();
    x = tile.read(branch.x);
    change = Tile::per_channel(branch.second.bias);
    auto filters = Tile::fetch_filters(branch.second);
    __syncthreads();
    KINET_UNROLL
    for (int in = 0; in < 4 * Tile::channels; in += Tile::channels) {
      if (in > 0) filters = Tile::fetch_filters(branch.second, 0, in);
      change = Tile::multiply(change, filters, in / vec8_size, Tile::wide_pitch);
    }
  } else {
    x = tile.read(branch.x);
  }
  if (Start != StagePass::keep) {
    const LaneValues scale = Tile::per_channel(branch.scale);
    x = Vec8::from([&](int i) { return x[i] + scale[i] * change[i]; });
  }
  if (branch.next_x) tile.write(x, branch.next_x);
  if (branch.sums) return tile.write_sums(x);

  tile.note_moments(x, 1);
  __syncthreads();
  const LaneValues normalised = tile.normalise(x, 1, normalises_x && Start != StagePass::attend);
  if (!branch.last.weight) return tile.finish(normalised, 0);
  Tile::share(normalised, Tile::normalised_start);
  auto filters = Tile::fetch_filters(branch.last);
  __syncthreads();
  KINET_NO_UNROLL
  for (int out = 0; out < branch.out.channels; out += Tile::channels) {
    const LaneValues values = Tile::multiply(Tile::per_channel(branch.last.bias + out), filters, Tile::normalised_start, Tile::narrow_pitch);
    if (out + Tile::channels < branch.out.channels) filters = Tile::fetch_filters(branch.last, out + Tile::channels);
    tile.finish(values, out);
  }
}

template <DType Type, int Channels, StagePass::Start Start>
__global__ void __launch_bounds__(4 * Channels, Channels > 64 && Start >= StagePass::attend ? 1 : 2) stage_kernel(KINET_IN_PLACE StagePass args, ShortDivisor across) {
  if constexpr (has_fused_kernels) {
    auto row = static_cast<int>(blockIdx.x);
    const int column = across.split(row);
    const StageTile<Type, Channels> tile(args.branches[blockIdx.z], args.epsilon, row * stage_rows, column * stage_columns);
    if constexpr (Start == StagePass::spread) {
      tile.spread();
    } else {
      run_pass<Start>(tile, args.branches[blockIdx.z], args.normalises_x);
    }
  }
}

template <DType Type, int Channels>
void launch_pass(CudaStream& stream, const KernelCost& cost, const StagePass& args, unsigned branches) {
  const Activations<const float>& x = args.branches[0].x;
  const int across = ceil_div(x.width, stage_columns);
  const std::array kernels{stage_kernel<Type, Channels, StagePass::keep>, stage_kernel<Type, Channels, StagePass::spread>,
                           stage_kernel<Type, Channels, StagePass::attend>, stage_kernel<Type, Channels, StagePass::feed>};
  launch(stream, cost, kernels.at(args.start),
         Grid{dim3(ceil_div(x.height, stage_rows) * across, x.batch, branches), {4 * Channels}, StageTile<Type, Channels>::shared_bytes},
         args, ShortDivisor(across));
}

// A block takes a group of an image.
__global__ void __launch_bounds__(block_size, resident_blocks) stage_moments_kernel(StageMoments args, float share) {
  const int size = args.sums.channels / args.groups;
  const int first = static_cast<int>(blockIdx.x) * size;
  float sum = 0;
  float squares = 0;
  for (auto tile = static_cast<int>(threadIdx.x); tile < args.sums.height; tile += block_size) {
    for (int c = first; c < first + size; c += 2) {
      const float2 pair = *reinterpret_cast<const float2*>(args.sums.at(blockIdx.y, tile, 0) + c);
      sum += pair.x;
      squares += pair.y;
    }
  }
  const float mean = share * block_sum(sum);
  const float gain = inverse_root(greater(share * block_sum(squares) - mean * mean, 0.0F) + args.epsilon);
  for (int c = first; c < first + size && threadIdx.x == 0; c += 2)
    *reinterpret_cast<float2*>(args.moments.at(blockIdx.y) + c) = {mean, gain};
}

}  // namespace

void run(CudaStream& stream, const StagePass& args) {
  const Activations<const float>& x = args.branches[0].x;
  unsigned branches = 0;
  KernelCost cost("stage");
  for (const StagePass::Branch& b : args.branches) {
    branches += b.x ? 1 : 0;
    cost.bytes += bytes_of(b.x, b.moments, b.maps, b.entering, b.taps.weight, b.first.weight, b.second.weight, b.next_x,
                           b.sums, b.last.weight, b.gate, b.previous, b.out);
  }
  with_half_type(stream, x.type, [&]<DType Type>() {
    (x.channels == 64 ? launch_pass<Type, 64> : launch_pass<Type, 96>)(stream, cost, args, branches);
  });
}

void run(CudaStream& stream, const StageMoments& args) {
  const int64_t values = args.pixels * 2 * args.sums.channels / args.groups;
  launch(stream, {"stage_moments", bytes_of(args.sums, args.moments)}, stage_moments_kernel,
         Grid{dim3(args.groups, args.sums.batch)}, args, 1 / static_cast<float>(values));
}

}  // namespace kinet::kernels
