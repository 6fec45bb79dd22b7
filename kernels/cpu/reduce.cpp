#include <kinet/kernels/cpu/support/dispatch.h>
#include <kinet/kernels/reduce.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kinet/kernels/cpu/reduce.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

double sum_terms(const float* x, const Walk<1>& terms, int64_t begin, int64_t end) {
  const int64_t step = terms.stride[0][0];
  double total = 0;
  terms.for_runs(begin, end, [&](Walk<1>::Offsets first, int64_t length) HWY_ATTR {
    double run_total = 0;
    KINET_SIMD(reduction(+ : run_total))
    for (int64_t i = 0; i < length; ++i) run_total += x[first.of[0] + i * step];
    total += run_total;
  });
  return total;
}

void sum(CpuStream& stream, const Sum& args) {
  const Walk<2> outputs = args.kept();
  const Walk<1> terms = args.summed();
  const auto finish = [&](int64_t offset, double total) {
    float& out = args.out.data[offset];
    out = static_cast<float>(total * args.scale) + (args.accumulate ? out : 0);
  };
  if (terms.count > 4 * grain_for(1)) {
    for (int64_t i = 0; i < outputs.count; ++i) {
      const auto at = outputs.at(i);
      finish(at.of[1], stream.sum_ranges(terms.count, grain_for(1), [&](int64_t begin, int64_t end) {
        return sum_terms(args.x.data + at.of[0], terms, begin, end);
      }));
    }
    return;
  }
  // Short sums, such as over the colours of a pixel, list their terms' offsets once.
  const Scratch<int64_t> offsets(stream.pool(), terms.count);
  for (int64_t k = 0; k < terms.count; ++k) offsets[k] = terms.at(k).of[0];
  stream.for_ranges(outputs.count, grain_for(terms.count), [&](int64_t begin, int64_t end) {
    outputs.for_runs(begin, end, [&](Walk<2>::Offsets first, int64_t length) {
      for (int64_t i = 0; i < length; ++i) {
        double total = 0;
        for (int64_t k = 0; k < terms.count; ++k)
          total += args.x.data[first.of[0] + i * outputs.stride[0][0] + offsets[k]];
        finish(first.of[1] + i * outputs.stride[0][1], total);
      }
    });
  });
}

void channel_products(CpuStream& stream, const ChannelProducts& args) {
  const int64_t channels = args.a.channels;
  const int64_t grain = std::max(grain_for(channels), args.a.count() / 256);
  const int64_t pieces = ceil_div(args.a.count(), grain);
  const Scratch<double> sums(stream.pool(), pieces * channels);
  stream.for_ranges(args.a.count(), grain, [&](int64_t begin, int64_t end) HWY_ATTR {
    double* own = &sums[begin / grain * channels];
    std::fill_n(own, channels, 0.0);
    for (int64_t pixel = begin; pixel < end; ++pixel) {
      const float* a = args.a.at(pixel);
      const float* b = args.b.at(pixel);
      KINET_SIMD()
      for (int64_t c = 0; c < channels; ++c) own[c] += a[c] * b[c];
    }
  });
  for (int64_t c = 0; c < channels; ++c) {
    double total = 0;
    for (int64_t piece = 0; piece < pieces; ++piece) total += sums[piece * channels + c];
    args.out[c] += static_cast<float>(total);
  }
}

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kinet::kernels {

KINET_DISPATCH(Sum, sum)
KINET_DISPATCH(ChannelProducts, channel_products)

}  // namespace kinet::kernels
#endif
