#include <kinet/kernels/cpu/support/dispatch.h>
#include <kinet/kernels/losses.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kinet/kernels/cpu/losses.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

template <class Term>
void difference_loss(CpuStream& stream, const Loss<Term>& args) {
  const double total = stream.sum_ranges(args.term.count, grain_for(4), [&](int64_t begin, int64_t end) HWY_ATTR {
    double sum = 0;
    KINET_SIMD(reduction(+ : sum))
    for (int64_t i = begin; i < end; ++i) sum += args.term.value(i);
    return sum;
  });
  *args.out = static_cast<float>(total * args.term.scale());
}

template <class Term>
void difference_loss_backward(CpuStream& stream, const LossBackward<Term>& args) {
  stream.for_ranges(args.term.count, grain_for(4), [&](int64_t begin, int64_t end) HWY_ATTR {
    for (int64_t i = begin; i < end; ++i) add_difference_gradient(args, i);
  });
}

void charbonnier(CpuStream& stream, const Loss<Charbonnier>& args) { difference_loss(stream, args); }
void charbonnier_backward(CpuStream& stream, const LossBackward<Charbonnier>& args) {
  difference_loss_backward(stream, args);
}
void flow_error(CpuStream& stream, const Loss<FlowError>& args) { difference_loss(stream, args); }
void flow_error_backward(CpuStream& stream, const LossBackward<FlowError>& args) {
  difference_loss_backward(stream, args);
}
void distillation(CpuStream& stream, const Loss<Distillation>& args) { difference_loss(stream, args); }
void distillation_backward(CpuStream& stream, const LossBackward<Distillation>& args) {
  difference_loss_backward(stream, args);
}
void centre_error(CpuStream& stream, const Loss<CentreError>& args) { difference_loss(stream, args); }
void centre_error_backward(CpuStream& stream, const LossBackward<CentreError>& args) {
  difference_loss_backward(stream, args);
}

// Calls `visit(begin, end, distance, ends)` for runs of row y whose elements all pair with the element `distance`
// further on, `ends` of the two being interior. With `later_only`, each pair comes once and not twice.
template <class Visit>
HWY_INLINE void for_pairs(const Census& census, int n, int y, bool later_only, const Visit& visit) {
  const Pixels<const float>& a = census.a;
  const int r = census.radius;
  const int64_t row = (int64_t{n} * a.height + y) * a.width;
  for (int dy = later_only ? 0 : greater(-r, -y); dy <= lesser(r, a.height - 1 - y); ++dy) {
    for (int dx = later_only && dy == 0 ? 1 : -r; dx <= r; ++dx) {
      if (dy == 0 && dx == 0) continue;
      const auto ends_at = [&](int x) {
        return int{census.interior(y, a.height) && census.interior(x, a.width)} +
               int{census.interior(y + dy, a.height) && census.interior(x + dx, a.width)};
      };
      const int last = lesser(a.width, a.width - dx);
      for (int x = greater(0, -dx); x < last;) {
        int next = last;  // The next column at which either end crosses the interior's edge.
        for (const int edge : {r, r - dx, a.width - r, a.width - r - dx}) next = edge > x ? lesser(next, edge) : next;
        if (const int ends = ends_at(x); ends > 0) {
          visit((row + x) * a.channels, (row + next) * a.channels, (int64_t{dy} * a.width + dx) * a.channels,
                static_cast<float>(ends));
        }
        x = next;
      }
    }
  }
}

void census(CpuStream& stream, const Loss<Census>& args) {
  const Census term = args.term;
  const int height = term.a.height;
  const double total = stream.sum_ranges(int64_t{term.a.batch} * height, 1, [&](int64_t row, int64_t) HWY_ATTR {
    double row_sum = 0;
    for_pairs(term, static_cast<int>(row / height), static_cast<int>(row % height), true,
              [&](int64_t begin, int64_t end, int64_t distance, float ends) HWY_ATTR {
                float sum = 0;
                KINET_SIMD(reduction(+ : sum))
                for (int64_t i = begin; i < end; ++i) sum += term.compare(i, i + distance).value;
                row_sum += ends * sum;
              });
    return row_sum;
  });
  *args.out = static_cast<float>(total * term.scale());
}

// The distance is symmetric, so b's gradient is a's with the images swapped.
void add_census_gradient(CpuStream& stream, const Census& term, float factor, float* d_a, bool fresh) {
  if (fresh) std::fill_n(d_a, term.a.count() * term.a.channels, 0.0F);
  for_rows(stream, term.a, int64_t{64} * term.a.channels, [&](int n, int y) HWY_ATTR {
    for_pairs(term, n, y, false, [=](int64_t begin, int64_t end, int64_t distance, float ends) HWY_ATTR {
      KINET_SIMD()
      for (int64_t i = begin; i < end; ++i) d_a[i] += factor * ends * term.compare(i, i + distance).slope_a;
    });
  });
}

void census_backward(CpuStream& stream, const LossBackward<Census>& args) {
  const float factor = *args.d_out * args.term.scale();
  Census swapped = args.term;
  std::swap(swapped.a.data, swapped.b);
  if (args.d_a != nullptr) add_census_gradient(stream, args.term, factor, args.d_a, args.fresh_a);
  if (args.d_b != nullptr) add_census_gradient(stream, swapped, factor, args.d_b, args.fresh_b);
}

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kinet::kernels {

KINET_DISPATCH(Loss<Charbonnier>, charbonnier)
KINET_DISPATCH(LossBackward<Charbonnier>, charbonnier_backward)
KINET_DISPATCH(Loss<FlowError>, flow_error)
KINET_DISPATCH(LossBackward<FlowError>, flow_error_backward)
KINET_DISPATCH(Loss<Distillation>, distillation)
KINET_DISPATCH(LossBackward<Distillation>, distillation_backward)
KINET_DISPATCH(Loss<CentreError>, centre_error)
KINET_DISPATCH(LossBackward<CentreError>, centre_error_backward)
KINET_DISPATCH(Loss<Census>, census)
KINET_DISPATCH(LossBackward<Census>, census_backward)

}  // namespace kinet::kernels
#endif
