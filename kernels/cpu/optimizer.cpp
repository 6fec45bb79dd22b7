#include <kinet/kernels/cpu/support/dispatch.h>
#include <kinet/kernels/optimizer.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kinet/kernels/cpu/optimizer.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <kinet/kernels/cpu/support/rows-inl.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

void plan_update(CpuStream& stream, const PlanUpdate& args) {
  args.finish(stream.sum_ranges(args.count, grain_for(1), [&](int64_t begin, int64_t end) HWY_ATTR {
    double sum = 0;
    KINET_SIMD(reduction(+ : sum))
    for (int64_t i = begin; i < end; ++i) sum += double{args.gradients[i]} * args.gradients[i];
    return sum;
  }));
}

template <bool Adaptive>
void update_range(const Update args, int64_t begin, int64_t end) {
  const Update::Factors factors = args.factors();
  for (int64_t first = begin; first < end; first += parameter_alignment) {
    if (!args.changes(args.owner(first))) continue;
    const UpdateCount count = args.counts[args.owner(first)];
    KINET_SIMD()
    for (int64_t i = first; i < first + parameter_alignment; ++i) args.apply<Adaptive>(factors, count, i);
  }
}

void update(CpuStream& stream, const Update& args) {
  stream.for_ranges(args.count, int64_t{128} * parameter_alignment, [&](int64_t begin, int64_t end) {
    args.rule.adaptive ? update_range<true>(args, begin, end) : update_range<false>(args, begin, end);
  });
}

void count_updates(CpuStream& stream, const CountUpdates& args) { run_rows(stream, args, 1024); }
void muon_pass(CpuStream& stream, const MuonPass& args) { run_rows(stream, args, 32); }
void quintic_factor(CpuStream& stream, const QuinticFactor& args) { run_rows(stream, args, grain_for(args.side)); }

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kinet::kernels {

KINET_DISPATCH(PlanUpdate, plan_update)
KINET_DISPATCH(CountUpdates, count_updates)
KINET_DISPATCH(Update, update)
KINET_DISPATCH(MuonPass, muon_pass)
KINET_DISPATCH(QuinticFactor, quintic_factor)

}  // namespace kinet::kernels
#endif
