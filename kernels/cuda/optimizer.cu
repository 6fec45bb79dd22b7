#include <kinet/kernels/optimizer.h>

#include <kinet/kernels/cuda/rows.cuh>
#include <kinet/kernels/cuda/sum.cuh>

namespace kinet::kernels {
namespace {

struct SquaresSeries {
  static constexpr int terms_each = 16;

  PlanUpdate args;

  __device__ float term(int64_t /*output*/, int64_t i) const { return args.gradients[i] * args.gradients[i]; }
  __device__ void finish(int64_t /*output*/, float sum) const { args.finish(sum); }
};

template <bool Adaptive>
__global__ void __launch_bounds__(block_size, resident_blocks) update_kernel(Update args) {
  const Update::Factors factors = args.factors();
  for (const int64_t i : grid_stride_x(args.count)) {
    const int owner = args.owner(i);
    if (args.changes(owner)) args.apply<Adaptive>(factors, args.counts[owner], i);
  }
}

}  // namespace

void run(CudaStream& stream, const PlanUpdate& args) {
  sum_series(stream, {"plan_update", 4 * args.count}, SquaresSeries{args}, 1, args.count);
}

void run(CudaStream& stream, const Update& args) {
  // Sixteen elements a thread pay for its factors.
  launch(stream, {"update", (args.rule.adaptive ? 28 : 20) * args.count},
         args.rule.adaptive ? update_kernel<true> : update_kernel<false>, Grid::over(ceil_div<int64_t>(args.count, 16)),
         args);
}

KINET_RUN_ROWS(CountUpdates, 36 * args.parameters)
KINET_RUN_ROWS(MuonPass, 16 * args.update.count)
KINET_RUN_ROWS(QuinticFactor, 12 * args.rows() * args.side)

}  // namespace kinet::kernels
