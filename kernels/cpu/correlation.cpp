#include <kinet/kernels/correlation.h>
#include <kinet/kernels/cpu/support/dispatch.h>

#include <span>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kinet/kernels/cpu/correlation.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <kinet/kernels/cpu/support/operands-inl.h>
#include <kinet/kernels/cpu/support/rows-inl.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

/// The products of `a` with each of `others`, which each have `lanes / Count` partial sums in the result. They share
/// the loads of `a`, and the adding up of their lanes.
template <Operands Kind, int Count>
HWY_INLINE Vector dot_products(const float* a, const float* const* others, int depth) {
  if constexpr (Count > 8) {
    return sums_of_lanes<2>(
        [&](int half) KINET_VECTOR_BODY { return dot_products<Kind, Count / 2>(a, others + half * Count / 2, depth); });
  } else {
    Vector sums[Count];
    for (Vector& sum : sums) sum = hn::Zero(Floats());
    for_vectors(depth, [&](int c, int left) KINET_VECTOR_BODY {
      const Vector own = load(a + c, left);
#pragma GCC unroll 8
      for (int i = 0; i < Count; ++i) sums[i] = add_product<Kind>(own, load(others[i] + c, left), sums[i]);
    });
    return sums_of_lanes<Count>([&](int i) KINET_VECTOR_BODY { return sums[i]; });
  }
}

template <Operands Kind>
void multiply_windows(CpuStream& stream, const WindowProducts& args) {
  const OperandImage own(stream, {{args.a}}, Kind);
  const OperandImage other(stream, {{args.b}}, Kind);
  const int taps = args.out.channels;
  const std::vector<float> outside(args.a.channels);
  stream.for_ranges(
      args.rows(),
      stream.grain_to_share(args.rows(), 64), [&](int64_t begin, int64_t end) HWY_ATTR __attribute__((flatten)) {
        const WindowProducts local = args;  // Copies, so that no store can change their fields.
        const Pixels<const float> a = own.pixels();
        const Pixels<const float> b = other.pixels();
        std::vector<const float*> others(round_up(taps, lanes), outside.data());
        for (int64_t pixel = begin; pixel < end; ++pixel) {
          local.window.for_taps(
              local.a, pixel, [&](int tap, int64_t at) HWY_ATTR { others[tap] = at < 0 ? outside.data() : b.at(at); });
          for_vectors(taps, [&](int tap, int left) KINET_VECTOR_BODY {
            store(dot_products<Kind, lanes>(a.at(pixel), &others[tap], a.channels), &local.out(pixel, tap), left);
          });
        }
      });
}

void window_products(CpuStream& stream, const WindowProducts& args) {
  const Operands kind = operands_for(stream, args.a.channels, args.b.channels);
  if (kind == Operands::float32) return multiply_windows<Operands::float32>(stream, args);
  if (kind == Operands::bfloat16) return multiply_windows<Operands::bfloat16>(stream, args);
  multiply_windows<Operands::simulated_bfloat16>(stream, args);
}

struct Tap {
  int64_t pixel;
  float gradient;
};

/// The gradient of a or of b from `Count` vectors of a pixel's channels, from `c` on. The last of them has `left`.
template <int Count>
HWY_INLINE void add_window_gradient(const WindowProductsBackward& args, bool of_a, int64_t pixel,
                                    std::span<const Tap> taps, int c, int left) {
  const auto each = [&](const auto& body) KINET_VECTOR_BODY {
#pragma GCC unroll 8
    for (int i = 0; i < Count; ++i) body(i, c + i * lanes, i + 1 == Count ? left : lanes);
  };
  Vector own[Count];
  const float* from = of_a ? args.d_a.at(pixel) : args.a.at(pixel);
  each([&](int i, int at, int n) KINET_VECTOR_BODY { own[i] = load(from + at, n); });
  if (of_a) {
    for (const Tap& tap : taps) {
      const Vector factor = hn::Set(Floats(), tap.gradient);
      const float* b = args.b.at(tap.pixel);
      each([&](int i, int at, int n) KINET_VECTOR_BODY { own[i] = hn::MulAdd(factor, load(b + at, n), own[i]); });
    }
    return each([&](int i, int at, int n) KINET_VECTOR_BODY { store(own[i], args.d_a.at(pixel) + at, n); });
  }
  for (const Tap& tap : taps) {
    const Vector factor = hn::Set(Floats(), tap.gradient);
    float* d_b = args.d_b.at(tap.pixel);
    each([&](int i, int at, int n)
             KINET_VECTOR_BODY { store(hn::MulAdd(factor, own[i], load(d_b + at, n)), d_b + at, n); });
  }
}

// One gradient at a time, since the first cache holds a window of b or of its gradient, but not both.
void window_products_backward(CpuStream& stream, const WindowProductsBackward& args) {
  for_channel_groups(
      stream, args.a.batch, args.a.channels, [&](int64_t n, int begin, int end) HWY_ATTR __attribute__((flatten)) {
        const WindowProductsBackward local = args;
        std::vector<Tap> all(local.d_out.channels);
        for (const bool of_a : {true, false}) {
          if (!(of_a ? local.d_a : local.d_b)) continue;
          for (int64_t pixel = n * local.a.per_image(); pixel < (n + 1) * local.a.per_image(); ++pixel) {
            size_t count = 0;
            local.window.for_taps(local.a, pixel, [&](int tap, int64_t other) HWY_ATTR {
              if (other >= 0) all[count++] = {other, local.d_out(pixel, tap)};
            });
            const std::span<const Tap> taps(all.data(), count);
            int c = begin;
            for (; c + 8 * lanes <= end; c += 8 * lanes) add_window_gradient<8>(local, of_a, pixel, taps, c, lanes);
            for (; c + 4 * lanes <= end; c += 4 * lanes) add_window_gradient<4>(local, of_a, pixel, taps, c, lanes);
            for (; c < end; c += lanes) add_window_gradient<1>(local, of_a, pixel, taps, c, end - c);
          }
        }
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
