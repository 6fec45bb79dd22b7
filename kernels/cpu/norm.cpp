#include <kinet/kernels/cpu/support/dispatch.h>
#include <kinet/kernels/norm.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kinet/kernels/cpu/norm.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <kinet/kernels/cpu/support/rows-inl.h>
#include <kinet/kernels/cpu/support/simd-inl.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

void softmax(CpuStream& stream, const Softmax& args) { run_rows(stream, args, grain_for(8 * args.x.channels)); }
void softmax_backward(CpuStream& stream, const SoftmaxBackward& args) {
  run_rows(stream, args, grain_for(args.out.channels));
}
void layer_norm(CpuStream& stream, const LayerNorm& args) { run_rows(stream, args, grain_for(args.x.channels)); }
void group_moments(CpuStream& stream, const GroupMoments& args) { run_rows(stream, args, 4); }
void group_moments_backward(CpuStream& stream, const GroupMomentsBackward& args) { run_rows(stream, args, 4); }

void channel_sums(CpuStream& stream, const ChannelSums& args) {
  stream.for_ranges(args.rows(), grain_for(args.piece * args.x.channels), [&](int64_t first, int64_t last) HWY_ATTR {
    for (int64_t index = first; index < last; ++index) {
      const int64_t n = index / args.sums.height;
      const int64_t begin = index % args.sums.height * args.piece;
      const int64_t end = lesser<int64_t>(begin + args.piece, args.x.width);
      for_vectors(args.x.channels, [&](int c, int left) KINET_VECTOR_BODY {
        const Vector centre = load(args.centre.at(n) + c, left);
        Vector plain = hn::Zero(Floats());
        Vector weighted = plain;
        for (int64_t pixel = n * args.x.width + begin; pixel < n * args.x.width + end; ++pixel) {
          const Vector distance = hn::Sub(load(args.x.at(pixel) + c, left), centre);
          const Vector term = args.d_out ? load(args.d_out.at(pixel) + c, left) : distance;
          plain = hn::Add(plain, term);
          weighted = hn::MulAdd(term, distance, weighted);
        }
        store(plain, args.sums.at(2 * index) + c, left);
        store(weighted, args.sums.at(2 * index + 1) + c, left);
      });
    }
  });
}

void apply_moments(CpuStream& stream, const ApplyMoments& args) {
  stream.for_ranges(args.x.count(), grain_for(args.x.channels), [&](int64_t begin, int64_t end) HWY_ATTR {
    const ApplyMoments local = args;  // So that no store can change its fields.
    for (int64_t pixel = begin, n = begin / local.x.width; pixel < end; ++pixel) {
      n += pixel == (n + 1) * local.x.width ? 1 : 0;
      for_vectors(local.x.channels, [&](int c, int left) KINET_VECTOR_BODY {
        const auto of = [&](const float* values) KINET_VECTOR_BODY { return load(values + c, left); };
        const Vector distance = hn::Sub(of(local.x.at(pixel)), of(local.table.at(n, 0, mean_row)));
        Vector value = hn::MulAdd(distance, of(local.table.at(n, 0, gain_row)), of(local.table.at(n, 0, offset_row)));
        if (local.d_out) {
          value = hn::MulAdd(of(local.table.at(n, 0, variance_row)), of(local.d_out.at(pixel)), value);
          value = hn::Add(value, of(local.out.at(pixel)));
        }
        store(value, local.out.at(pixel) + c, left);
      });
    }
  });
}

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kinet::kernels {

KINET_DISPATCH(Softmax, softmax)
KINET_DISPATCH(SoftmaxBackward, softmax_backward)
KINET_DISPATCH(LayerNorm, layer_norm)
KINET_DISPATCH(ChannelSums, channel_sums)
KINET_DISPATCH(GroupMoments, group_moments)
KINET_DISPATCH(GroupMomentsBackward, group_moments_backward)
KINET_DISPATCH(ApplyMoments, apply_moments)

}  // namespace kinet::kernels
#endif
