#include <kinet/kernels/cpu/support/dispatch.h>
#include <kinet/kernels/indexing.h>
#include <kinet/kernels/select.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kinet/kernels/cpu/select.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <kinet/kernels/cpu/support/rows-inl.h>
#include <kinet/kernels/cpu/support/simd-inl.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

// As `MaxPool::beats`, which the compiler does not vectorise.
HWY_INLINE auto beats(Vector later, Vector earlier) { return hn::Or(hn::Gt(later, earlier), hn::IsNaN(later)); }
HWY_INLINE Vector better(Vector earlier, Vector later) { return hn::IfThenElse(beats(later, earlier), later, earlier); }

void max_pool(CpuStream& stream, const MaxPool& args) {
  const Pixels<const float>& in = args.input;
  const Pixels<float> blocks{.batch = in.batch, .height = in.height / 2, .width = in.width / 2};
  for_rows(stream, blocks, in.channels, [&](int n, int y) HWY_ATTR {
    for (int64_t x = 0; x < blocks.width; ++x) {
      const int64_t top = (int64_t{n} * in.height + 2 * int64_t{y}) * in.width + 2 * x;
      const std::array<int64_t, 4> corners{top, top + 1, top + in.width, top + in.width + 1};
      for_vectors(in.channels, [&](int c, int left) KINET_VECTOR_BODY {
        const auto value = [&](int corner) KINET_VECTOR_BODY { return load(in.at(corners[corner]) + c, left); };
        const Vector upper = better(value(0), value(1));
        const Vector lower = better(value(2), value(3));
        if (args.output) return store(better(upper, lower), args.output.at(n, y, x) + c, left);
        const Vector gradient = load(args.d_output.at(n, y, x) + c, left);
        for (const int first : {0, 2}) {
          const Vector own = first == 0 ? hn::IfThenZeroElse(beats(lower, upper), gradient)
                                        : hn::IfThenElseZero(beats(lower, upper), gradient);
          const auto right = beats(value(first + 1), value(first));
          float* to = args.d_input.at(corners[first]) + c;
          store(load(to, left) + hn::IfThenZeroElse(right, own), to, left);
          to += args.d_input.pitch;
          store(load(to, left) + hn::IfThenElseZero(right, own), to, left);
        }
      });
    }
  });
}

void pool(CpuStream& stream, const Pool& args) { run_rows(stream, args, grain_for(4 * args.to.channels)); }
void rank_channels(CpuStream& stream, const RankChannels& args) { run_rows(stream, args, grain_for(args.x.channels)); }
void log_softmax(CpuStream& stream, const LogSoftmax& args) { run_rows(stream, args, grain_for(8 * args.x.channels)); }
void generate(CpuStream& stream, const Generate& args) { run_rows(stream, args, 8); }
void gather_elements(CpuStream& stream, const Gather& args) {
  run_rows(stream, args, args.out ? grain_for(args.out.channels) : args.from.width);
}
void pick_pixels(CpuStream& stream, const PickPixels& args) { run_rows(stream, args, args.places.per_image()); }

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kinet::kernels {

KINET_DISPATCH(MaxPool, max_pool)
KINET_DISPATCH(PickPixels, pick_pixels)
KINET_DISPATCH(Pool, pool)
KINET_DISPATCH(RankChannels, rank_channels)
KINET_DISPATCH(LogSoftmax, log_softmax)
KINET_DISPATCH(Generate, generate)
KINET_DISPATCH(Gather, gather_elements)

}  // namespace kinet::kernels
#endif
