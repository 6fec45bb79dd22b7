#include <kinet/kernels/losses.h>

#include <kinet/kernels/cuda/sum.cuh>

namespace kinet::kernels {
namespace {

template <class Term>
struct DifferenceSeries {
  Loss<Term> loss;

  __device__ float term(int64_t /*output*/, int64_t i) const { return loss.term.value(i); }
  __device__ void finish(int64_t /*output*/, float sum) const { *loss.out = sum * loss.term.scale(); }
};

template <class Term>
__global__ void __launch_bounds__(block_size, resident_blocks) difference_backward_kernel(LossBackward<Term> args) {
  for (const int64_t i : grid_stride_x(args.term.count)) add_difference_gradient(args, i);
}

// Calls `visit(pair, this end is interior, the other is)` for element i and each neighbour inside the image.
template <class Visit>
__device__ void for_neighbours(const Census& census, int64_t i, const Visit& visit) {
  const Pixels<const float>& a = census.a;
  const auto at = a.place(i / a.channels);
  const bool here = census.interior(at.y, a.height) && census.interior(at.x, a.width);
  for (int y = greater(at.y - census.radius, 0); y <= lesser(at.y + census.radius, a.height - 1); ++y) {
    for (int x = greater(at.x - census.radius, 0); x <= lesser(at.x + census.radius, a.width - 1); ++x) {
      const int64_t j = i + (int64_t{y - at.y} * a.width + x - at.x) * a.channels;
      visit(census.compare(i, j), here, census.interior(y, a.height) && census.interior(x, a.width));
    }
  }
}

struct CensusSeries {
  Loss<Census> loss;

  __device__ float term(int64_t /*output*/, int64_t i) const {
    float sum = 0;
    for_neighbours(loss.term, i, [&](Census::Pair pair, bool here, bool) { sum += here ? pair.value : 0; });
    return sum;
  }
  __device__ void finish(int64_t /*output*/, float sum) const { *loss.out = sum * loss.term.scale(); }
};

__global__ void __launch_bounds__(block_size, resident_blocks) census_backward_kernel(LossBackward<Census> args) {
  const float factor = *args.d_out * args.term.scale();
  for (const int64_t i : grid_stride_x(args.term.a.count() * args.term.a.channels)) {
    float for_a = 0;
    float for_b = 0;
    for_neighbours(args.term, i, [&](Census::Pair pair, bool here, bool there) {
      const auto ends = static_cast<float>(int{here} + int{there});
      for_a += ends * pair.slope_a;
      for_b += ends * pair.slope_b;
    });
    if (args.d_a != nullptr) args.d_a[i] += factor * for_a;
    if (args.d_b != nullptr) args.d_b[i] += factor * for_b;
  }
}

}  // namespace

void run(CudaStream& stream, const Loss<Charbonnier>& args) {
  sum_series(stream, "charbonnier", DifferenceSeries<Charbonnier>{args}, 1, args.term.count);
}

void run(CudaStream& stream, const LossBackward<Charbonnier>& args) {
  launch(stream, "charbonnier_backward", difference_backward_kernel<Charbonnier>, Grid::over(args.term.count), args);
}

void run(CudaStream& stream, const Loss<FlowError>& args) {
  sum_series(stream, "flow_error", DifferenceSeries<FlowError>{args}, 1, args.term.count);
}

void run(CudaStream& stream, const LossBackward<FlowError>& args) {
  launch(stream, "flow_error_backward", difference_backward_kernel<FlowError>, Grid::over(args.term.count), args);
}

void run(CudaStream& stream, const Loss<Distillation>& args) {
  sum_series(stream, "distillation", DifferenceSeries<Distillation>{args}, 1, args.term.count);
}

void run(CudaStream& stream, const LossBackward<Distillation>& args) {
  launch(stream, "distillation_backward", difference_backward_kernel<Distillation>, Grid::over(args.term.count), args);
}

void run(CudaStream& stream, const Loss<CentreError>& args) {
  sum_series(stream, "centre_error", DifferenceSeries<CentreError>{args}, 1, args.term.count);
}

void run(CudaStream& stream, const LossBackward<CentreError>& args) {
  launch(stream, "centre_error_backward", difference_backward_kernel<CentreError>, Grid::over(args.term.count), args);
}

void run(CudaStream& stream, const Loss<Census>& args) {
  sum_series(stream, "census", CensusSeries{args}, 1, args.term.a.count() * args.term.a.channels);
}

void run(CudaStream& stream, const LossBackward<Census>& args) {
  launch(stream, "census_backward", census_backward_kernel, Grid::over(args.term.a.count() * args.term.a.channels),
         args);
}

}  // namespace kinet::kernels
