// A warp takes 16 queries through all the keys, tile by tile, and rescales its sums whenever their greatest score
// rises. If there are too few queries to fill a card, several blocks share out the keys, and the last to finish merges
// their results.

#include <kinet/kernels/attention.h>
#include <kinet/kernels/maths/maths.h>

#include <kinet/kernels/cuda/sum.cuh>
#include <kinet/kernels/cuda/tensor_cores/instructions.cuh>
#include <kinet/kernels/cuda/vec8.cuh>

#include <algorithm>

namespace kinet::kernels {
namespace {

constexpr int token_vec8s = Attention::most_channels / vec8_size;
constexpr int block_queries = 64;
constexpr int tile_keys = 32;
constexpr int group_vec8s = 4;  // Channels that a map lacks are skipped in groups of this.
constexpr int channel_groups = token_vec8s / group_vec8s;
constexpr int stage_vec8s = 2 * tile_keys * token_vec8s;  // Keys and values; at first, the queries.

/// Copies 32 tokens of image n, from `first` on, into a tile.
__device__ void copy_tokens(const Activations<const float>& map, int n, int64_t first, uint4* tile) {
  const auto row = static_cast<int>(threadIdx.x / group_vec8s);
  const int64_t token = first + row;
  for (auto vec8 = static_cast<int>(threadIdx.x % group_vec8s);
       vec8 < round_up(vec8s_in(map.channels), int{group_vec8s}); vec8 += group_vec8s) {
    const int count = token < map.per_image() ? greater(lesser(map.channels - vec8 * vec8_size, int{vec8_size}), 0) : 0;
    copy_async(tile + swizzled<token_vec8s>(row, vec8),
               halves_of(map.data) + (count > 0 ? (n * map.per_image() + token) * map.pitch + vec8 * vec8_size : 0),
               count);
  }
}

/// Over the four lanes that share a row.
template <class Combine>
__device__ float across_row(float value, const Combine& combine) {
  for (int bit = 1; bit < 4; bit *= 2) value = combine(value, __shfl_xor_sync(0xFFFFFFFFU, value, bit));
  return value;
}

/// What a thread has of its two rows. With positions, `sums[0][0][0]` holds both coordinates.
struct Attended {
  float sums[channel_groups][1][group_vec8s][4] = {};
  float peaks[2] = {-INFINITY, -INFINITY};
  float totals[2] = {};

  /// Value 2 i + e of a row.
  __device__ float& at(int row, int i, int e) { return sums[i / 4][0][i % 4][2 * row + e]; }
};

/// Where the blocks that share some queries leave their results. Each thread has `words` of them.
struct Shares {
  uint32_t* memory;
  unsigned* arrivals;
  int words;

  __device__ volatile uint32_t& word(unsigned share, int i) const {
    return memory[(((blockIdx.y * gridDim.x + blockIdx.x) * gridDim.z + share) * words + i) * tile_threads +
                  threadIdx.x];
  }
};

/// Whether this block is the last of those that share its queries. `own` then becomes the result of all, in their
/// order.
template <DType Type>
__device__ bool merge_shares(Attended& own, const Shares& shares, bool positions) {
  const auto has = [&](int i) { return 4 + 2 * i < shares.words; };
  KINET_UNROLL
  for (int row = 0; row < 2; ++row) {
    shares.word(blockIdx.z, row) = same_bits<uint32_t>(own.peaks[row]);
    shares.word(blockIdx.z, 2 + row) = same_bits<uint32_t>(own.totals[row]);
    KINET_UNROLL
    for (int i = 0; i < token_vec8s; ++i) {
      if (has(i))
        shares.word(blockIdx.z, 4 + 2 * i + row) = positions ? same_bits<uint32_t>(own.at(row, 0, i % 2))
                                                             : round_pair(own.at(row, i, 0), own.at(row, i, 1), Type);
    }
  }
  if (!arrives_last(shares.arrivals + blockIdx.y * gridDim.x + blockIdx.x, gridDim.z)) return false;
  own = {};
  KINET_UNROLL
  for (int row = 0; row < 2; ++row) {
    for (unsigned share = 0; share < gridDim.z; ++share) {
      const auto peak = same_bits<float, uint32_t>(shares.word(share, row));
      const float top = greater(own.peaks[row], peak);
      const float weight = same_bits<float, uint32_t>(shares.word(share, 2 + row)) * quick_exponential(peak - top);
      own.totals[row] = own.totals[row] * quick_exponential(own.peaks[row] - top) + weight;
      own.peaks[row] = top;
      const float part = quotient(weight, own.totals[row]);
      const auto take = [&](float& sum, float value) { sum += part * (value - sum); };
      KINET_UNROLL
      for (int i = 0; i < token_vec8s; ++i) {
        if (!has(i)) continue;
        const uint32_t word = shares.word(share, 4 + 2 * i + row);
        if (positions) take(own.at(row, 0, i % 2), same_bits<float>(word));
        if (!positions)
          take(own.at(row, i, 0), widen_pair(word, Type).x), take(own.at(row, i, 1), widen_pair(word, Type).y);
      }
    }
  }
  return true;
}

template <DType Type>
__global__ void __launch_bounds__(tile_threads, 1) attention_kernel(Attention args, Shares shares) {
  const auto lane = static_cast<int>(threadIdx.x % warp_size);
  const auto first_row = static_cast<int>(threadIdx.x / warp_size * 16);
  const auto n = static_cast<int>(blockIdx.y);
  const int value_n = args.value.batch > 1 ? n : 0;
  const bool positions = args.value.type == DType::float32;
  const int64_t first_query = int64_t{blockIdx.x} * block_queries;
  const int64_t keys = args.key.per_image();
  const auto tiles = static_cast<unsigned>(ceil_div<int64_t>(keys, tile_keys));
  const int64_t first_tile = tiles * blockIdx.z / gridDim.z;
  const int64_t end_tile = tiles * (blockIdx.z + 1) / gridDim.z;
  const auto stage = [&](int64_t tile) { return dynamic_shared<uint4>() + (tile - first_tile) % 2 * stage_vec8s; };
  const auto copy_tile = [&](int64_t tile) {
    copy_tokens(args.key, n, tile * tile_keys, stage(tile));
    if (!positions) copy_tokens(args.value, value_n, tile * tile_keys, stage(tile) + tile_keys * token_vec8s);
    commit_copies();
  };
  const auto has = [](const Activations<const float>& map, int group) {
    return group * group_vec8s * vec8_size < map.channels;
  };

  for (int part = 0; part < block_queries; part += tile_keys)
    copy_tokens(args.query, n, first_query + part, stage(first_tile + 1) + part * token_vec8s);
  copy_tile(first_tile);
  wait_for_copies<0>();
  __syncthreads();
  uint32_t queries[2 * channel_groups][1][4] = {};
  KINET_UNROLL
  for (int k = 0; k < 2 * channel_groups; ++k) {
    if (has(args.query, k / 2))
      load_matrices<false>(queries[k], [&](int) {
        return stage(first_tile + 1) + swizzled<token_vec8s>(first_row + lane % 16, 2 * k + lane / 16);
      });
  }

  Attended own;  // Until the end, its sums are not divided by the totals, and positions are of its own keys alone.
  auto& sums = own.sums;
  auto& peaks = own.peaks;
  auto& totals = own.totals;
  for (int64_t tile = first_tile; tile < end_tile; ++tile) {
    wait_for_copies<0>();
    __syncthreads();
    if (tile + 1 < end_tile) copy_tile(tile + 1);
    float scores[1][4][4] = {};
    KINET_UNROLL
    for (int k = 0; k < 2 * channel_groups; ++k) {
      if (!has(args.key, k / 2)) continue;
      uint32_t b[2][4];
      load_matrices<false>(b, [&](int i) {
        return stage(tile) + swizzled<token_vec8s>(16 * i + lane / 16 * 8 + lane % 8, 2 * k + lane / 8 % 2);
      });
      multiply_tiles<Type>(scores, queries[k], b);
    }
    const auto key_of = [&](int i) { return tile * tile_keys + i / 2 * 8 + lane % 4 * 2 + i % 2; };
    KINET_UNROLL
    for (int row = 0; row < 2; ++row) {
      const auto score = [&](int i) -> float& { return scores[0][i / 2][2 * row + i % 2]; };
      float peak = peaks[row];
      KINET_UNROLL
      for (int i = 0; i < 8; ++i) peak = greater(peak, score(i) = key_of(i) < keys ? args.scale * score(i) : -INFINITY);
      peak = across_row(peak, [](float a, float b) { return greater(a, b); });
      const float kept = quick_exponential(peaks[row] - peak);
      peaks[row] = peak;
      totals[row] *= kept;
      KINET_UNROLL
      for (int i = 0; i < 8; ++i) totals[row] += score(i) = quick_exponential(score(i) - peak);
      KINET_UNROLL
      for (int i = 0; i < 2 * token_vec8s; ++i) sums[i / 8][0][i / 2 % 4][2 * row + i % 2] *= kept;
    }
    if (positions) {
      KINET_UNROLL
      for (int i = 0; i < 16; ++i) {
        const int c = i % 2;
        const float value = args.value.data[(value_n * keys + lesser(key_of(i / 2), keys - 1)) * args.value.pitch +
                                            lesser(c, args.value.channels - 1)];
        KINET_UNROLL
        for (int row = 0; row < 2; ++row) sums[0][0][0][2 * row + c] += scores[0][i / 4][2 * row + i / 2 % 2] * value;
      }
      continue;
    }
    KINET_UNROLL
    for (int k = 0; k < 2; ++k) {
      uint32_t weights[1][4];
      KINET_UNROLL
      for (int i = 0; i < 4; ++i)
        weights[0][i] = round_pair(scores[0][2 * k + i / 2][i % 2 * 2], scores[0][2 * k + i / 2][i % 2 * 2 + 1], Type);
      KINET_UNROLL
      for (int group = 0; group < channel_groups; ++group) {
        if (!has(args.value, group)) continue;
        uint32_t b[2][4];
        load_matrices<true>(b, [&](int i) {
          return stage(tile) +
                 swizzled<token_vec8s>(tile_keys + 16 * k + lane % 16, group * group_vec8s + 2 * i + lane / 16);
        });
        multiply_tiles<Type>(sums[group], weights, b);
      }
    }
  }

  const auto plus = [](float a, float b) { return a + b; };
  KINET_UNROLL
  for (int row = 0; row < 2; ++row) {
    totals[row] = across_row(totals[row], plus);
    KINET_UNROLL
    for (int c = 0; c < 2 && positions; ++c) own.at(row, 0, c) = across_row(own.at(row, 0, c), plus);
    KINET_UNROLL
    for (int i = 0; i < 2 * token_vec8s; ++i) own.at(row, i / 2, i % 2) *= reciprocal(totals[row]);
  }
  if (gridDim.z > 1 && !merge_shares<Type>(own, shares, positions)) return;
  KINET_UNROLL
  for (int row = 0; row < 2; ++row) {
    const int64_t query = first_query + first_row + 8 * row + lane / 4;
    if (query >= args.out.per_image()) continue;
    const ElementPointer<float> to = elements(args.out).at(n * args.out.per_image() + query);
    KINET_UNROLL
    for (int i = 0; i < 2 * token_vec8s; ++i) {
      const int c = i / 2 * vec8_size + lane % 4 * 2 + i % 2;
      if (c < args.out.channels) to[c] = own.at(row, i / 2, i % 2);
    }
  }
}

}  // namespace

void run(CudaStream& stream, const Attention& args) {
  const int64_t across = ceil_div<int64_t>(args.query.per_image(), block_queries);
  const int64_t blocks = across * args.query.batch;
  const int64_t sharing = std::min(
      {ceil_div<int64_t>(Arrivals::count, blocks), ceil_div<int64_t>(args.key.per_image(), tile_keys), int64_t{4}});
  const int words = 4 + 2 * (args.value.type == DType::float32 ? 2 : vec8s_in(args.value.channels));
  const int64_t passed = sharing > 1 ? blocks * sharing * words * tile_threads : 0;
  const Scratch<uint32_t> memory(stream.pool(), passed);
  const Shares shares{memory.data(), sharing > 1 ? stream.attachment<Arrivals>().data() : nullptr, words};
  const Grid grid{dim3(across, args.query.batch, sharing), {tile_threads}, 2 * sizeof(uint4) * stage_vec8s};
  const KernelCost cost("attention", bytes_of(args.query, args.key, args.value, args.out) + 8 * passed);
  with_half_type(stream, args.query.type,
                 [&]<DType Type>() { launch(stream, cost, attention_kernel<Type>, grid, args, shares); });
}

}  // namespace kinet::kernels
