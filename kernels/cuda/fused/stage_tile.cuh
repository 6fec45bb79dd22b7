#pragma once

// A block of RPKNet's stage takes 4 x 8 pixels, and has four threads for each channel. For a depthwise convolution a
// thread makes a run of four pixels, so that it loads each input once for all of their taps. For a product, a warp has
// half of the pixels and 16 of the channels, and its operands come from the tile in shared memory. x stays in the
// registers of the products.

#include <kinet/kernels/fused/stage.h>

#include <kinet/kernels/cuda/epilogue.cuh>
#include <kinet/kernels/cuda/tensor_cores/vec8_products.cuh>

namespace kinet::kernels {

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

/// The depthwise convolution of a run of pixels from (y, x) on, which goes down if the window is one pixel wide. The
/// map is dense. `take(k, sums, own)` gets the sums of pixel k, and that pixel itself. The products are in 16 bits, and
/// move into float32 after at most nine taps. `Flipped` takes the taps in reverse, and no bias, which gives a gradient.
template <DType Type, int Height, int Width, int Channels, class Words, bool Flipped, class Take>
__device__ void convolve_run(const Activations<const float>& map, const ChannelTaps& taps, int y, int x, int c,
                             const Take& take) {
  constexpr int count = sizeof(Words) / 2;
  constexpr bool down = Width == 1;
  constexpr int along = greater(Height, Width);
  const uint16_t* centre =
      halves_of(map.data) + ((int64_t{blockIdx.y} * map.height + y) * map.width + x) * Channels + c;
  const uint16_t* weights = halves_of(taps.weight.data) + c;
  const auto bias = [&](int i) { return Flipped ? 0 : taps.bias[c + i]; };
  float sums[run_length][count];
  Words halves[run_length] = {};
  Words own[run_length];
  KINET_UNROLL
  for (int line = 0; line < Height * Width / along; ++line) {
    Words values[run_length + along - 1];
    KINET_UNROLL
    for (int k = 0; k < run_length + along - 1; ++k) {
      const int i = (down ? k : line) - Height / 2;
      const int j = down ? 0 : k - Width / 2;
      values[k] = read_words<Words>(centre + (i * map.width + j) * Channels,
                                    static_cast<unsigned>(y + i) < static_cast<unsigned>(map.height) &&
                                        static_cast<unsigned>(x + j) < static_cast<unsigned>(map.width));
    }
    KINET_UNROLL
    for (int t = 0; t < along; ++t) {
      const int tap = line * along + t;
      const Words weight = *in_global_memory(reinterpret_cast<const Words*>(
          weights + (Flipped ? Height * Width - 1 - tap : tap) * static_cast<int>(taps.weight.pitch)));
      KINET_UNROLL
      for (int k = 0; k < run_length; ++k) {
        if (tap == Height * Width / 2) own[k] = values[k + t];
        halves[k] = multiply_add<Type>(values[k + t], weight, halves[k]);
        if (tap % 9 != 8 && tap + 1 != Height * Width) continue;
        KINET_UNROLL
        for (int i = 0; i < count; i += 2) {
          const float2 pair = widen_pair(word_of(halves[k], i / 2), Type);
          sums[k][i] = (tap < 9 ? bias(i) : sums[k][i]) + pair.x;
          sums[k][i + 1] = (tap < 9 ? bias(i + 1) : sums[k][i + 1]) + pair.y;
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
  static constexpr DType type = Type;
  static constexpr int groups = Channels / 16;
  static constexpr int spans = Channels / span_size;
  /// The tile's operands have rows of this many vec8s, which keeps two adjacent rows on different banks.
  static constexpr int narrow_pitch = Channels / 64 * 8 + 4, wide_pitch = Channels / 2 + 4;
  /// The wide operand, or two narrow ones. Then come one more narrow one, and three sets of sums over channels.
  static constexpr int second_operand = stage_pixels * narrow_pitch;
  static constexpr int third_operand = stage_pixels * wide_pitch;
  static constexpr int moments_start = third_operand + stage_pixels * narrow_pitch;
  static constexpr size_t shared_bytes = sizeof(uint4) * (moments_start + 3 * stage_pixels * groups / 2);

  /// The weights that a lane needs for 16 channels of a layer's result, from `Channels` of its inputs.
  struct Filters {
    uint4 columns[spans][2];
  };

  /// `x` gives the size of the maps. `group_moments` may be left out.
  __device__ StageTile(const Pixels<const float>& x, const Pixels<const float>& group_moments, float epsilon,
                       const ShortDivisor& across)
      : x_(x), group_moments_(group_moments), epsilon_(epsilon) {
    auto row = static_cast<int>(blockIdx.x);
    left_ = across.split(row) * stage_columns;
    top_ = row * stage_rows;
  }

  /// Some adjacent channels of a pixel: their place in a dense map and in an operand, counted in such units.
  struct Unit {
    int64_t in_map;  ///< -1 outside the image.
    int in_operand;

    template <class Words>
    __device__ Words read(const Activations<const float>& map) const {
      return in_map >= 0 ? reinterpret_cast<const Words*>(map.data)[in_map] : Words{};
    }
    /// The map may be left out.
    template <class Words>
    __device__ void write(const Words& words, const Activations<float>& map) const {
      if (map && in_map >= 0) reinterpret_cast<Words*>(map.data)[in_map] = words;
    }
    /// Into the first operand.
    template <class Words>
    __device__ void share(const Words& words) const {
      dynamic_shared<Words>()[in_operand] = words;
    }
  };

  /// Calls `take(unit, values)` with two channels of the maps + their long taps, which go `Down` or across.
  template <bool Down, bool Flipped, class Take>
  __device__ void spread(const Activations<const float>& maps, const ChannelTaps& taps, const Take& take) const {
    constexpr int pairs = Channels / 2;
    const int first = thread() / pairs * (Down ? 1 : run_length);
    convolve_run<Type, Down ? StagePass::long_taps : 1, Down ? 1 : StagePass::long_taps, Channels, uint32_t, Flipped>(
        maps, taps, top_ + first / stage_columns, left_ + first % stage_columns, thread() % pairs * 2,
        [&](int k, const float* sums, uint32_t own) {
          const float2 pair = widen_pair(own, Type);
          take(unit(first + k * (Down ? stage_columns : 1), 4 * narrow_pitch),
               float2{sums[0] + pair.x, sums[1] + pair.y});
        });
  }

  /// Calls `take(unit, values)` with a vec8 of the 3x3 taps of the maps, which have four times the channels.
  template <bool Flipped, class Take>
  __device__ void convolve_wide(const Activations<const float>& maps, const ChannelTaps& taps, const Take& take) const {
    const int first = thread() / (Channels / 2) * run_length;
    convolve_run<Type, 3, 3, 4 * Channels, uint4, Flipped>(
        maps, taps, top_ + first / stage_columns, left_ + first % stage_columns, thread() % (Channels / 2) * vec8_size,
        [&](int k, const float* sums, const uint4& /*own*/) {
          take(unit(first + k, wide_pitch), Vec8::from([&](int i) { return sums[i]; }));
        });
  }

  /// `start` + the product with the wide operand, once the block has met. `filters` are those of its first quarter.
  __device__ static LaneValues multiply_wide(LaneValues start, Filters filters, const Pointwise& layer) {
    KINET_UNROLL
    for (int in = 0; in < 4 * Channels; in += Channels) {
      if (in > 0) filters = fetch_filters(layer, 0, in);
      start = multiply(start, filters, in / vec8_size, wide_pitch);
    }
    return start;
  }

  /// Shares the values, and calls `take(product, first channel)` for each `Channels` of a layer's result.
  template <class Take>
  __device__ static void apply(const Pointwise& layer, const LaneValues& values, const Take& take) {
    share(values, third_operand);
    Filters filters = fetch_filters(layer);
    __syncthreads();
    KINET_NO_UNROLL
    for (int out = 0; out < layer.weight.batch; out += Channels) {
      const LaneValues product = multiply(layer.bias != nullptr ? per_channel(layer.bias + out) : Vec8{}, filters,
                                          third_operand, narrow_pitch);
      if (out + Channels < layer.weight.batch) filters = fetch_filters(layer, out + Channels);
      take(product, out);
    }
  }

  /// For this warp's channels from `out` on, and the inputs from `in` on.
  __device__ static Filters fetch_filters(const Pointwise& layer, int out = 0, int in = 0) {
    const int g = lane() / 4;
    Filters filters;
    KINET_UNROLL
    for (int k = 0; k < 2 * spans; ++k) {
      const int filter = out + 16 * group() + g / 2 * 4 + k % 2 * 2 + g % 2;
      filters.columns[k / 2][k % 2] =
          read_vec8(halves_of(layer.weight.data) +
                    (filter * static_cast<int>(layer.weight.pitch) + in + k / 2 * span_size + lane() % 4 * vec8_size));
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
      reinterpret_cast<uint2*>(dynamic_shared<uint4>() + first + place(r) * narrow_pitch)[channel() / 4] =
          rounded(values, r);
  }

  __device__ static LaneValues per_channel(const float* values) {
    const float4 four = *reinterpret_cast<const float4*>(values + channel());
    return {{four.x, four.y, four.z, four.w, four.x, four.y, four.z, four.w}};
  }

  /// From a map of `Type` that is `is_vec8_aligned`. Pixels outside the image are zeros.
  __device__ LaneValues read(const Activations<const float>& map, int first = 0) const {
    const auto words = [&](int r) {
      return read_words<uint2>(halves_of(map.data) + pixel(r) * map.pitch + first + channel(), pixel(r) >= 0);
    };
    const uint2 upper = words(0);
    const uint2 lower = words(1);
    return widen_vec8({upper.x, upper.y, lower.x, lower.y}, Type);
  }
  /// The map may be left out.
  __device__ void write(const LaneValues& values, const Activations<float>& map, int first = 0) const {
    if (!map) return;
    KINET_UNROLL
    for (int r = 0; r < 2; ++r) {
      if (pixel(r) >= 0)
        reinterpret_cast<uint2*>(map.data)[(pixel(r) * map.pitch + first + channel()) / 4] = rounded(values, r);
    }
  }

  /// For a layer norm: leaves the mean and the squared distances of this warp's channels in one of the sets.
  __device__ void note_moments(const LaneValues& x, int set) const {
    KINET_UNROLL
    for (int r = 0; r < 2 && !group_moments_; ++r) {
      const float mean = sum_of_group(x, r, [](float value) { return value; }) * (1.0F / 16);
      const float squares = sum_of_group(x, r, [&](float value) { return (value - mean) * (value - mean); });
      if (lane() % 4 == 0) moments(set, r)[group()] = {mean, squares};
    }
  }

  /// A norm's result, and for each of the two pixels what it has multiplied by.
  struct Normalised {
    LaneValues values;
    float gains[2];
  };

  /// Once the block has met after `note_moments`.
  __device__ Normalised normalise(const LaneValues& x, int set) const {
    const float2 both[] = {mean_and_gain(set, 0), mean_and_gain(set, 1)};
    return {Vec8::from([&](int i) { return (x[i] - both[i / 4].x) * both[i / 4].y; }), {both[0].y, both[1].y}};
  }
  /// The norm of a norm's result, which has the mean 0 and the variance 1 - epsilon gain^2.
  __device__ Normalised normalise_again(const Normalised& once) const {
    const auto gain = [&](int r) {
      return inverse_root(greater(1 - epsilon_ * once.gains[r] * once.gains[r], 0.0F) + epsilon_);
    };
    return {Vec8::from([&](int i) { return once.values[i] * gain(i / 4); }), {gain(0), gain(1)}};
  }

  /// The gradient of a layer norm's input, from that of its result. The block meets in it.
  __device__ LaneValues pass_back(const LaneValues& gradient, const Normalised& norm, int set) const {
    const LaneValues products = Vec8::from([&](int i) { return gradient[i] * norm.values[i]; });
    const auto same = [](float value) { return value; };
    KINET_UNROLL
    for (int r = 0; r < 2; ++r) {
      const float2 sums{sum_of_group(gradient, r, same), sum_of_group(products, r, same)};
      if (lane() % 4 == 0) moments(set, r)[group()] = sums;
    }
    __syncthreads();
    float2 means[2] = {};
    KINET_UNROLL
    for (int k = 0; k < 2 * groups; ++k) {
      means[k / groups].x += moments(set, k / groups)[k % groups].x * (1.0F / Channels);
      means[k / groups].y += moments(set, k / groups)[k % groups].y * (1.0F / Channels);
    }
    return Vec8::from(
        [&](int i) { return norm.gains[i / 4] * (gradient[i] - means[i / 4].x - norm.values[i] * means[i / 4].y); });
  }

  /// Adds up the values of each channel over this warp's pixels, into `sums`.
  __device__ void add_to_channels(const LaneValues& values, float* sums) const {
    KINET_UNROLL
    for (int i = 0; i < 4; ++i) {
      const float sum = sum_of_pixels((pixel(0) >= 0 ? values[i] : 0) + (pixel(1) >= 0 ? values[4 + i] : 0));
      if (lane() < 4) atomicAdd(sums + channel() + i, sum);
    }
  }

  __device__ void write_sums(const LaneValues& x, const Pixels<float>& to) const {
    float2 sums{};
    KINET_UNROLL
    for (int i = 0; i < vec8_size; ++i) {
      if (pixel(i / 4) >= 0) sums.x += x[i], sums.y += x[i] * x[i];
    }
    sums = {sum_of_pixels(sums.x), sum_of_pixels(sums.y)};
    if (lane() < 4) *reinterpret_cast<float2*>(to.at(blockIdx.y, 2 * blockIdx.x + half(), 0) + channel() / 2) = sums;
  }

 private:
  __device__ static int thread() { return static_cast<int>(threadIdx.x); }
  __device__ static int lane() { return thread() % warp_size; }
  __device__ static int half() { return thread() / warp_size % 2; }
  __device__ static int group() { return thread() / warp_size / 2; }
  __device__ static int channel() { return 16 * group() + lane() % 4 * 4; }
  /// Of the lane's pixel r: its number in the tile, and in the maps.
  __device__ static int place(int r) { return 16 * half() + 8 * r + lane() / 4; }
  __device__ int64_t pixel(int r) const {
    return pixel_at(top_ + place(r) / stage_columns, left_ + place(r) % stage_columns);
  }
  __device__ int64_t pixel_at(int y, int x) const {
    return y < x_.height && x < x_.width ? (int64_t{blockIdx.y} * x_.height + y) * x_.width + x : -1;
  }
  /// This thread's, for pixel p of the tile. A pixel has `Channels / 2` units.
  __device__ Unit unit(int p, int pitch) const {
    const int64_t number = pixel_at(top_ + p / stage_columns, left_ + p % stage_columns);
    const int own = thread() % (Channels / 2);
    return {number >= 0 ? number * (Channels / 2) + own : -1, p * pitch + own};
  }

  __device__ static float sum_of_pixels(float value) {
    KINET_UNROLL
    for (int bit = 4; bit < warp_size; bit *= 2) value += __shfl_xor_sync(0xFFFFFFFFU, value, bit);
    return value;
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
    return reinterpret_cast<float2*>(dynamic_shared<uint4>() + moments_start) +
           (set * stage_pixels + place(r)) * groups;
  }
  __device__ float2 mean_and_gain(int set, int r) const {
    if (group_moments_) return *reinterpret_cast<const float2*>(group_moments_.at(blockIdx.y) + channel() / 2);
    const float2* parts = moments(set, r);
    float mean = 0;
    float squares = 0;
    KINET_UNROLL
    for (int i = 0; i < groups; ++i) mean += parts[i].x * (1.0F / groups);
    KINET_UNROLL
    for (int i = 0; i < groups; ++i) squares += parts[i].y + 16 * (parts[i].x - mean) * (parts[i].x - mean);
    return {mean, inverse_root(squares * (1.0F / Channels) + epsilon_)};
  }

  const Pixels<const float>& x_;
  const Pixels<const float>& group_moments_;
  float epsilon_;
  int top_, left_;
};

/// Calls `body.template operator()<type, channels>(grid, tiles across)` for a pass over maps like x.
template <class Body>
void with_stage_tile(const CudaStream& stream, const Activations<const float>& x, unsigned branches, const Body& body) {
  const int across = ceil_div(x.width, stage_columns);
  const dim3 blocks(ceil_div(x.height, stage_rows) * across, x.batch, branches);
  with_half_type(stream, x.type, [&]<DType Type>() {
    if (x.channels == 64)
      return body.template operator()<Type, 64>(Grid{blocks, {4 * 64}, StageTile<Type, 64>::shared_bytes},
                                                ShortDivisor(across));
    body.template operator()<Type, 96>(Grid{blocks, {4 * 96}, StageTile<Type, 96>::shared_bytes}, ShortDivisor(across));
  });
}

}  // namespace kinet::kernels
