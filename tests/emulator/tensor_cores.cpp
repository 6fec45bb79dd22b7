// The warp-wide instructions of kernels/cuda/tensor_cores/instructions.cuh, from the PTX manual's sections on
// `ldmatrix` and on the fragments of `mma.m16n8k16`. They touch only the lanes' registers, so this file is built
// without the sanitizers.

#include <kinet/core/base/dtype.h>
#include <kinet/tests/emulator/executor.h>
#include <kinet/tests/emulator/shim.h>

namespace kinet::emulator {
namespace {

constexpr int warp_lanes = 32;

struct Rows {
  uint32_t (*words)[4];
  int count;
  bool transposed;
};

void deal(void* const* lanes) {
  const auto of = [&](int lane) -> const Rows& { return *static_cast<const Rows*>(lanes[lane]); };
  for (int i = 0; i < of(0).count; ++i) {
    uint16_t rows[warp_lanes][8];  // Lane 8 m + r named row r of matrix m.
    for (int lane = 0; lane < warp_lanes; ++lane) std::memcpy(rows[lane], of(lane).words[i], sizeof(rows[lane]));
    for (int lane = 0; lane < warp_lanes; ++lane) {
      const int g = lane / 4;
      const int first = lane % 4 * 2;
      for (int m = 0; m < 4; ++m) {
        of(lane).words[i][m] = of(0).transposed ? rows[8 * m + first][g] | uint32_t{rows[8 * m + first + 1][g]} << 16
                                                : rows[8 * m + g][first] | uint32_t{rows[8 * m + g][first + 1]} << 16;
      }
    }
  }
}

/// A word of each lane.
using Words = uint32_t[warp_lanes];

// Lane 4 g + q holds the elements (g, 2q) and (g, 2q + 1) of an 8 x 8 matrix, so the lanes' words in order are its
// rows.
KINET_HOST_DEVICE void widen(const Words& words, bool bfloat16, float* to, int row_step, int column_step) {
  uint16_t halves[2 * warp_lanes];
  std::memcpy(halves, words, sizeof(halves));
  float values[2 * warp_lanes];
  KINET_SIMD()
  for (int i = 0; i < 2 * warp_lanes; ++i)
    values[i] = bfloat16 ? same_bits<float>(uint32_t{halves[i]} << 16) : detail::from_float16(halves[i]);
  for (int row = 0; row < 8; ++row) {
    for (int column = 0; column < 8; ++column) to[row * row_step + column * column_step] = values[8 * row + column];
  }
}

#ifdef __x86_64__
__attribute__((target_clones("avx512f", "avx2", "default")))
#endif
void multiply(void* const* lanes) {
  constexpr int most_tiles = 16;
  const auto of = [&](int lane) -> const TileProduct& { return *static_cast<const TileProduct*>(lanes[lane]); };
  const auto [sums, a_words, b_words, rows, pairs, bfloat16, half_sums] = of(0);
  if (rows > most_tiles || pairs > most_tiles) std::abort();
  float a[most_tiles][16 * 16];  // [row][depth]
  float b[most_tiles][16 * 16];  // [depth][column], of two tiles side by side.
  for (int word = 0; word < 4; ++word) {
    const int corner = word % 2 * 8 * 16 + word / 2 * 8;
    Words words;
    for (int i = 0; i < rows; ++i) {
      for (int lane = 0; lane < warp_lanes; ++lane) words[lane] = of(lane).a[i][word];
      widen(words, bfloat16, a[i] + corner, 16, 1);
    }
    for (int j = 0; j < pairs; ++j) {
      for (int lane = 0; lane < warp_lanes; ++lane) words[lane] = of(lane).b[j][word];
      widen(words, bfloat16, b[j] + corner, 1, 16);
    }
  }
  using Row = float __attribute__((vector_size(8 * sizeof(float))));
  for (int tile = 0; tile < 2 * rows * pairs; ++tile) {
    const float* left = a[tile / 2 / pairs];
    const float* right = b[tile / 2 % pairs] + tile % 2 * 8;
    for (int first = 0; first < 8; first += 4) {
      Row upper[4] = {};
      Row lower[4] = {};
      for (int k = 0; k < 16; ++k) {
        Row row;
        std::memcpy(&row, right + 16 * k, sizeof(row));
#pragma GCC unroll 4
        for (int i = 0; i < 4; ++i) {
          upper[i] += left[16 * (first + i) + k] * row;
          lower[i] += left[16 * (first + i + 8) + k] * row;
        }
      }
#pragma GCC unroll 16
      for (int i = 0; i < 16; ++i) {
        float* four = of(4 * first + i).sums[tile];
        for (int column = 0; column < 2; ++column) {
          four[column] += upper[i / 4][i % 4 * 2 + column];
          four[2 + column] += lower[i / 4][i % 4 * 2 + column];
        }
        for (int k = 0; k < 4 && half_sums; ++k) four[k] = detail::from_float16(detail::to_float16(four[k]));
      }
    }
  }
}

}  // namespace

void deal_matrices(uint32_t (*words)[4], int count, bool transposed) {
  Rows rows{words, count, transposed};
  meet_warp(&rows, deal);
}

void multiply_tiles(const TileProduct& product) {
  TileProduct brought = product;
  meet_warp(&brought, multiply);
}

}  // namespace kinet::emulator
