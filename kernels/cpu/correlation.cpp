#include <kinet/kernels/correlation.h>
#include <kinet/kernels/cpu/support/dispatch.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kinet/kernels/cpu/correlation.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <kinet/kernels/cpu/support/rows-inl.h>
#include <kinet/kernels/cpu/support/simd-inl.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

/// Several dot products share the loads of `a`, and keep the processor from waiting for one sum.
struct PendingProducts {
  static constexpr int most = 5;

  const float* a;
  int channels;
  const float* others[most];
  float* results[most];
  int count = 0;

  HWY_INLINE void add(const float* b, float* result) {
    others[count] = b;
    results[count] = result;
    if (++count == most) flush();
  }

  HWY_NOINLINE void flush() {
    if (count == 0) return;
    std::fill(others + count, others + most, a);
    Vector sums[most];
    for (Vector& sum : sums) sum = hn::Zero(Floats());
    for_vectors(channels, [&](int c, int left) KINET_VECTOR_BODY {
      const Vector own = load(a + c, left);
#pragma GCC unroll 8
      for (int i = 0; i < most; ++i) sums[i] = hn::MulAdd(own, load(others[i] + c, left), sums[i]);
    });
#pragma GCC unroll 8
    for (int i = 0; i < most; ++i) {
      if (i < count) *results[i] = sum_of_lanes(sums[i]);
    }
    count = 0;
  }
};

void window_products(CpuStream& stream, const WindowProducts& args) {
  stream.for_ranges(
      args.rows(),
      stream.grain_to_share(args.rows(), 64), [&](int64_t begin, int64_t end) HWY_ATTR __attribute__((flatten)) {
        const WindowProducts local = args;  // So that no store can change its fields.
        for (int64_t pixel = begin; pixel < end; ++pixel) {
          PendingProducts pending{local.a.at(pixel), local.a.channels};
          local.window.for_taps(local.a, pixel, [&](int tap, int64_t other) HWY_ATTR {
            if (other < 0) {
              local.out(pixel, tap) = 0;
            } else {
              pending.add(local.b.at(other), &local.out(pixel, tap));
            }
          });
          pending.flush();
        }
      });
}

void window_products_backward(CpuStream& stream, const WindowProductsBackward& args) {
  for_channel_groups(
      stream, args.a.batch, args.a.channels, [&](int64_t n, int begin, int end) HWY_ATTR __attribute__((flatten)) {
        WindowProductsBackward part = args;
        const auto narrow = [&](auto& image) {
          if (image) image.data += begin;
          image.channels = end - begin;
        };
        narrow(part.a), narrow(part.b), narrow(part.d_a), narrow(part.d_b);
        const int64_t pixels = args.a.per_image();
        for (int64_t i = 0; i < pixels; ++i) part.row(n * pixels + i, VectorLanes());
      });
}

void pick_products(CpuStream& stream, const PickProducts& args) { run_rows(stream, args, 128); }
void blend_window(CpuStream& stream, const BlendWindow& args) { run_rows(stream, args, 128); }
void blend_window_backward(CpuStream& stream, const BlendWindowBackward& args) { run_rows(stream, args, 128); }

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kinet::kernels {

KINET_DISPATCH(WindowProducts, window_products)
KINET_DISPATCH(WindowProductsBackward, window_products_backward)
KINET_DISPATCH(PickProducts, pick_products)
KINET_DISPATCH(BlendWindow, blend_window)
KINET_DISPATCH(BlendWindowBackward, blend_window_backward)

}  // namespace kinet::kernels
#endif
