#include <kinet/kernels/reduce.h>

#include <kinet/kernels/cuda/sum.cuh>

namespace kinet::kernels {
namespace {

struct AxisSeries {
  const float* x;
  Walk<2> outputs;
  Walk<1> terms;
  float scale;
  float* out;
  bool accumulate;

  __device__ float term(int64_t output, int64_t i) const { return x[outputs.at(output).of[0] + terms.at(i).of[0]]; }
  __device__ void finish(int64_t output, float sum) const {
    float& result = out[outputs.at(output).of[1]];
    result = sum * scale + (accumulate ? result : 0);
  }
};

__global__ void __launch_bounds__(block_size, resident_blocks) short_sums_kernel(AxisSeries series) {
  for (const int64_t output : grid_stride_x(series.outputs.count)) {
    float sum = 0;
    for (int64_t i = 0; i < series.terms.count; ++i) sum += series.term(output, i);
    series.finish(output, sum);
  }
}

}  // namespace

void run(CudaStream& stream, const Sum& args) {
  const AxisSeries series{args.x.data, args.kept(), args.summed(), args.scale, args.out.data, args.accumulate};
  if (series.terms.count < block_size) {
    launch(stream, "sum", short_sums_kernel, Grid::over(series.outputs.count), series);
  } else {
    sum_series(stream, "sum", series, series.outputs.count, series.terms.count);
  }
}

}  // namespace kinet::kernels
