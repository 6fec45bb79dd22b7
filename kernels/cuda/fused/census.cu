#include <kinet/kernels/losses.h>

#include <kinet/kernels/cuda/sum.cuh>
#include <kinet/kernels/cuda/vec8.cuh>

namespace kinet::kernels {
namespace {

/// A term is a vec8 of a pixel. Channels beyond the last read as 0 in both maps, and so add nothing.
struct FeatureCensus {
  static constexpr int terms_each = 1;

  CensusOfFeatures args;
  Census rule;
  float scale;
  Divisor vec8s;
  Places place;

  /// Calls `visit(element, pair, the number of the pair's ends that are interior, whether this one is)`.
  template <class Visit>
  __device__ void for_pairs(int64_t pixel, int c, const Visit& visit) const {
    const auto at = place(pixel);
    const auto interior = [&](int y, int x) {
      return rule.interior(y, args.a.height) && rule.interior(x, args.a.width);
    };
    const Vec8 own_a = load(args.a, pixel, c);
    const Vec8 own_b = load(args.b, pixel, c);
    const bool here = interior(at.y, at.x);
    for (int y = greater(at.y - args.radius, 0); y <= lesser(at.y + args.radius, args.a.height - 1); ++y) {
      for (int x = greater(at.x - args.radius, 0); x <= lesser(at.x + args.radius, args.a.width - 1); ++x) {
        const int64_t other = pixel + int64_t{y - at.y} * args.a.width + x - at.x;
        const RawVec8 raw = fetch(args.b, other, c);
        const Vec8 a = load(args.a, other, c);
        const Vec8 b = raw.widen(args.b.type);
        KINET_UNROLL
        for (int i = 0; i < vec8_size; ++i)
          visit(i, Census::compare_steps(a[i] - own_a[i], b[i] - own_b[i]),
                static_cast<float>(int{here} + int{interior(y, x)}), here);
      }
    }
  }

  __device__ float term(int64_t /*output*/, int64_t pixel) const {
    const int c = vec8_size * static_cast<int>(vec8s.split(pixel));
    float sum = 0;
    for_pairs(pixel, c, [&](int /*i*/, Census::Pair pair, float /*ends*/, bool here) { sum += here ? pair.value : 0; });
    return sum;
  }
  __device__ void finish(int64_t /*output*/, float sum) const { *args.out = sum * scale; }
};

__global__ void __launch_bounds__(block_size, resident_blocks)
    feature_census_backward_kernel(FeatureCensus census, Vec8Grid vec8s) {
  const CensusOfFeatures& args = census.args;
  const float factor = *args.d_out * census.scale;
  vec8s.for_each([&](int64_t pixel, int c) {
    Vec8 for_a{};
    Vec8 for_b{};
    census.for_pairs(pixel, c, [&](int i, Census::Pair pair, float ends, bool /*here*/) {
      for_a.of[i] += factor * ends * pair.slope_a;
      for_b.of[i] += factor * ends * pair.slope_b;
    });
    if (args.d_a) add(for_a, args.d_a, pixel, c);
    if (args.d_b) add(for_b, args.d_b, pixel, c);
  });
}

}  // namespace

void run(CudaStream& stream, const CensusOfFeatures& args) {
  const Census rule{args.a, nullptr, args.radius};
  const int vec8s = vec8s_in(args.a.channels);
  const FeatureCensus census{args, rule, rule.scale(), Divisor(vec8s), Places(args.a)};
  const int64_t bytes = bytes_of(args.a, args.b);
  if (args.out != nullptr) return sum_series(stream, {"feature_census", bytes}, census, 1, args.a.count() * vec8s);
  const Vec8Grid grid(args.a);
  launch(stream, {"feature_census_backward", bytes + args.d_a.bytes_to_add() + args.d_b.bytes_to_add()},
         feature_census_backward_kernel, grid.grid(), census, grid);
}

}  // namespace kinet::kernels
