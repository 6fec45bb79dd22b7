#include <kinet/kernels/reduce.h>

#include <kinet/kernels/cuda/sum.cuh>
#include <kinet/kernels/cuda/vec8.cuh>

namespace kinet::kernels {
namespace {

__global__ void __launch_bounds__(block_size, resident_blocks) clear_arrivals_kernel(unsigned* counters) {
  counters[threadIdx.x] = 0;
}

/// `Walk::at` without a division.
template <int N>
struct QuickWalk {
  Walk<N> walk;
  Divisor sizes[max_rank];

  explicit QuickWalk(const Walk<N>& steps) : walk(steps) {
    for (int axis = 0; axis < walk.rank; ++axis) sizes[axis] = Divisor(walk.size[axis]);
  }
  __device__ int64_t at(int64_t index, int view) const {
    int64_t offset = 0;
    KINET_UNROLL
    for (int axis = 0; axis < max_rank; ++axis) {
      if (axis < walk.rank)
        offset += (axis == walk.rank - 1 ? index : sizes[axis].split(index)) * walk.stride[axis][view];
    }
    return offset;
  }
};

struct AxisSeries {
  static constexpr int terms_each = 16;

  ElementPointer<const float> x;
  QuickWalk<2> outputs;
  QuickWalk<1> terms;
  float scale;
  ElementPointer<float> out;
  bool accumulate;

  __device__ float term(int64_t output, int64_t i) const { return x[outputs.at(output, 0) + terms.at(i, 0)]; }
  __device__ void finish(int64_t output, float sum) const {
    const Element<float> result = out[outputs.at(output, 1)];
    result = sum * scale + (accumulate ? result : 0.0F);
  }
};

__global__ void __launch_bounds__(block_size, resident_blocks) short_sums_kernel(AxisSeries series) {
  for (const int64_t output : grid_stride_x(series.outputs.walk.count)) {
    float sum = 0;
    for (int64_t i = 0; i < series.terms.walk.count; ++i) sum += series.term(output, i);
    series.finish(output, sum);
  }
}

__global__ void __launch_bounds__(block_size, resident_blocks) channel_products_kernel(ChannelProducts args) {
  const int channels = args.a.channels;
  for_columns(channels, [&](int c) {
    Vec8 sum{};
    for (const int64_t pixel : grid_stride_y(c < channels ? args.a.count() : 0)) {
      const RawVec8 raw = fetch(args.b, pixel, c);
      const Vec8 a = load(args.a, pixel, c);
      const Vec8 b = raw.widen(args.b.type);
      sum = Vec8::from([&](int i) { return sum[i] + a[i] * b[i]; });
    }
    finish_columns(sum, c, channels, [&](int channel, float total) { atomicAdd(args.out + channel, total); });
  });
}

}  // namespace

Arrivals::Arrivals(CudaStream& stream) : device_(stream.device()) {
  const OnDevice on(device_);
  void* memory = nullptr;
  check(cudaMalloc(&memory, count * sizeof(unsigned)), "cudaMalloc");
  counters_ = static_cast<unsigned*>(memory);
  check(try_launch(stream.handle(), clear_arrivals_kernel, {.threads = {count}}, counters_), "clearing counters");
}

Arrivals::~Arrivals() {
  const OnDevice on(device_, std::nothrow);
  discard(cudaFree(counters_));
}

void run(CudaStream& stream, const ChannelProducts& args) {
  launch(stream, {"channel_products", bytes_of(args.a, args.b)}, channel_products_kernel,
         column_grid(args.a.channels, args.a.count()), args);
}

void run(CudaStream& stream, const Sum& args) {
  const AxisSeries series{{args.x.data, args.x.type},     QuickWalk(args.kept()), QuickWalk(args.summed()), args.scale,
                          {args.out.data, args.out.type}, args.accumulate};
  const KernelCost cost("sum", args.x.bytes() + (args.accumulate ? 2 : 1) * args.out.bytes());
  if (series.terms.walk.count < block_size) {
    launch(stream, cost, short_sums_kernel, Grid::over(series.outputs.walk.count), series);
  } else {
    sum_series(stream, cost, series, series.outputs.walk.count, series.terms.walk.count);
  }
}

}  // namespace kinet::kernels
