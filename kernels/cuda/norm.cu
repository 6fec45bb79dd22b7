#include <kinet/kernels/norm.h>

#include <kinet/kernels/cuda/rows.cuh>
#include <kinet/kernels/cuda/vec8.cuh>

namespace kinet::kernels {
namespace {

/// A pixel whose vec8s the threads of one row of the block share out.
struct SharedPixel {
  int64_t pixel;
  int channels;

  static Grid grid(const Activations<const float>& x) {
    return Grid::over(lesser(vec8s_in(x.channels), warp_size), x.count());
  }
  /// Threads beyond the last pixel get no channels, and so still join the shuffles.
  template <class Body>
  __device__ static void for_each(const Activations<const float>& x, const Body& body) {
    for (const int64_t pixel : grid_stride_y(round_up<int64_t>(x.count(), blockDim.y)))
      body(SharedPixel{pixel, pixel < x.count() ? x.channels : 0});
  }

  __device__ static int first() { return static_cast<int>(threadIdx.x * vec8_size); }
  template <class Body>
  __device__ void for_vec8s(const Body& body) const {
    for (int c = first(); c < channels; c += static_cast<int>(blockDim.x * vec8_size)) body(c);
  }
  /// Combines all channels of the vec8s that `terms(c)` gives. Every thread gets the result.
  template <class Combine, class Terms>
  __device__ float reduce(float neutral, const Combine& combine, const Terms& terms) const {
    float result = neutral;
    for_vec8s([&](int c) {
      const Vec8 values = terms(c);
      KINET_UNROLL
      for (int i = 0; i < vec8_size; ++i) result = combine(result, c + i < channels ? values[i] : neutral);
    });
    for (unsigned bit = blockDim.x / 2; bit > 0; bit /= 2)
      result = combine(result, __shfl_xor_sync(0xFFFFFFFFU, result, bit));
    return result;
  }
  template <class Terms>
  __device__ float sum(const Terms& terms) const {
    const auto plus = [](float a, float b) { return a + b; };
    return reduce(0, plus, terms);
  }
};

// The later passes find the pixel in the cache.
__global__ void __launch_bounds__(block_size, streaming_blocks) softmax_kernel(Softmax args) {
  SharedPixel::for_each(args.x, [&](const SharedPixel& own) {
    const auto x_at = [&](int c) { return load(args.x, own.pixel, c); };
    const auto larger = [](float a, float b) { return greater(a, b); };
    const float top = own.reduce(-INFINITY, larger, x_at);
    const auto powers = [&](int c, float factor) {
      const Vec8 x = x_at(c);
      return Vec8::from([&](int i) { return factor * quick_exponential(args.scale * (x[i] - top)); });
    };
    const float share = reciprocal(own.sum([&](int c) { return powers(c, 1); }));
    own.for_vec8s([&](int c) { store(powers(c, share), args.out, own.pixel, c); });
  });
}

__global__ void __launch_bounds__(block_size, streaming_blocks) softmax_backward_kernel(SoftmaxBackward args) {
  SharedPixel::for_each(args.out, [&](const SharedPixel& own) {
    const auto products = [&](int c, float level, float factor) {
      const RawVec8 raw = fetch(args.d_out, own.pixel, c);
      const Vec8 y = load(args.out, own.pixel, c);
      const Vec8 d_y = raw.widen(args.d_out.type);
      return Vec8::from([&](int i) { return factor * y[i] * (d_y[i] - level); });
    };
    const float dot = own.sum([&](int c) { return products(c, 0, 1); });
    own.for_vec8s([&](int c) { add(products(c, dot, args.scale), args.d_x, own.pixel, c); });
  });
}

// Each thread keeps its first vec8, which is mostly its only one.
__global__ void __launch_bounds__(block_size, streaming_blocks) layer_norm_kernel(LayerNorm args) {
  SharedPixel::for_each(args.x, [&](const SharedPixel& own) {
    const int64_t pixel = own.pixel;
    const int channels = own.channels;
    const int first = SharedPixel::first();
    const RawVec8 raw = first < channels ? fetch(args.d_out, pixel, first) : RawVec8{};
    const Vec8 first_x = first < channels ? load(args.x, pixel, first) : Vec8{};
    const Vec8 first_d = raw.widen(args.d_out.type);
    // Element i is `term(x[i], d_y[i])`.
    const auto terms = [&](int c, const auto& term) {
      const Vec8 x = c == first ? first_x : load(args.x, pixel, c);
      const Vec8 d_y = c == first ? first_d : load(args.d_out, pixel, c);
      return Vec8::from([&](int i) { return term(x[i], d_y[i]); });
    };
    const auto mean_of = [&](const auto& term) {
      return quotient(own.sum([&](int c) { return terms(c, term); }), static_cast<float>(args.x.channels));
    };
    const float mean = mean_of([](float x, float /*d_y*/) { return x; });
    const float gain =
        inverse_root(mean_of([&](float x, float /*d_y*/) { return (x - mean) * (x - mean); }) + args.epsilon);
    if (args.d_out) {
      const float level = mean_of([](float /*x*/, float d_y) { return d_y; });
      const float tilt = gain * gain * mean_of([&](float x, float d_y) { return d_y * (x - mean); });
      const auto gradient = [&](float x, float d_y) { return gain * (d_y - level - tilt * (x - mean)); };
      return own.for_vec8s([&](int c) { add(terms(c, gradient), args.out, pixel, c); });
    }
    own.for_vec8s([&](int c) {
      Vec8 y = terms(c, [&](float x, float /*d_y*/) { return (x - mean) * gain; });
      if (args.scale != nullptr) {
        const Vec8 scale = load(args.scale + c, channels - c);
        y = Vec8::from([&](int i) { return y[i] * scale[i]; }) + load(args.shift + c, channels - c);
      }
      store(y, args.out, pixel, c);
    });
  });
}

// A block takes a piece.
__global__ void __launch_bounds__(block_size, resident_blocks) channel_sums_kernel(ChannelSums args, Divisor pieces) {
  const int channels = args.x.channels;
  for (int64_t index = blockIdx.y; index < int64_t{args.sums.batch} * args.sums.height; index += gridDim.y) {
    int64_t n = index;
    const int64_t begin = pieces.split(n) * args.piece;
    const int64_t end = lesser<int64_t>(begin + args.piece, args.x.width);
    for_columns(channels, [&](int c) {
      const Vec8 middle = load(args.centre, n, c);
      Vec8 plain{};
      Vec8 weighted{};
      for (int64_t k = begin + threadIdx.y; k < end && c < channels; k += blockDim.y) {
        const RawVec8 raw = fetch(args.d_out, n * args.x.width + k, c);
        const Vec8 x = load(args.x, n * args.x.width + k, c);
        const Vec8 distance = Vec8::from([&](int i) { return x[i] - middle[i]; });
        const Vec8 a = args.d_out ? raw.widen(args.d_out.type) : distance;
        plain = plain + a;
        weighted = Vec8::from([&](int i) { return weighted[i] + a[i] * distance[i]; });
      }
      finish_columns(plain, c, channels, [&](int channel, float sum) { args.sums(2 * index, channel) = sum; });
      finish_columns(weighted, c, channels, [&](int channel, float sum) { args.sums(2 * index + 1, channel) = sum; });
    });
  }
}

__global__ void __launch_bounds__(block_size, streaming_blocks)
    apply_moments_kernel(ApplyMoments args, Vec8Grid vec8s) {
  vec8s.for_each([&](int64_t pixel, int c) {
    const RawVec8 raw = fetch(args.d_out, pixel, c);
    const Vec8 x = load(args.x, pixel, c);
    const auto row = [&, n = vec8s.place(pixel).n](Moment moment) {
      return load(args.table.at(n, 0, moment) + c, args.x.channels - c);
    };
    const Vec8 mean = row(mean_row);
    const Vec8 gain = row(gain_row);
    const Vec8 line = Vec8::from([&](int i) { return (x[i] - mean[i]) * gain[i]; }) + row(offset_row);
    if (!args.d_out) return store(line, args.out, pixel, c);
    const Vec8 factor = row(variance_row);
    const Vec8 d_out = raw.widen(args.d_out.type);
    add(Vec8::from([&](int i) { return line[i] + factor[i] * d_out[i]; }), args.out, pixel, c);
  });
}

// A block takes a group of an image. The sums are about a centre near the mean, so float32 is enough.
__global__ void __launch_bounds__(block_size, resident_blocks) group_moments_kernel(GroupMoments args, Divisor groups) {
  const ThreadLanes<block_size> lanes;
  int64_t n = blockIdx.x;
  const int size = args.sums.channels / args.norm.groups;
  const int first = static_cast<int>(groups.split(n)) * size;
  const auto pixels = static_cast<float>(args.norm.pixels);
  const float in_piece = quotient(pixels, static_cast<float>(args.sums.height));
  const auto centres = elements(args.centre).at(n) + first;
  // The mean of x - origin, or of its square.
  const auto mean_about = [&](float origin, bool squares) {
    const float total = lanes.sum(size * args.sums.height, [&](int i) {
      const float middle = centres[i % size] - origin;
      const float* piece = args.sums.at(n, i / size, 0) + first + i % size;
      const float sum = in_piece * middle + piece[0];
      return squares ? piece[args.sums.pitch] + middle * (sum + piece[0]) : sum;
    });
    return quotient(total, pixels * static_cast<float>(size));
  };
  const float rough = centres[0] + mean_about(centres[0], false);
  const float rest = mean_about(rough, false);
  const float variance = greater(mean_about(rough, true) - rest * rest, 0.0F);
  lanes.share(size, [&](int i) { args.write(n, first + i, rough + rest, variance); });
}

// Here too, and its warps share out the group's channels.
__global__ void __launch_bounds__(block_size, resident_blocks)
    group_moments_backward_kernel(GroupMomentsBackward args, Divisor groups) {
  int64_t n = blockIdx.x;
  const int size = args.sums.channels / args.norm.groups;
  const int first = static_cast<int>(groups.split(n)) * size;
  const float gain = inverse_root(args.moments.at(n, 0, variance_row)[first] + args.norm.epsilon);
  const ThreadLanes<warp_size> lanes;
  KINET_SHARED(float2, parts, block_size / warp_size);
  float2 part{};
  for (int c = first + static_cast<int>(threadIdx.y); c < first + size; c += block_size / warp_size) {
    const auto total = [&](int power) {
      return lanes.sum(args.sums.height, [&](int piece) { return args.sums.at(n, piece, power)[c]; });
    };
    const float plain = total(0);
    const float weighted = gain * total(1);
    part = {part.x + args.norm.scale_of(c) * plain, part.y + args.norm.scale_of(c) * weighted};
    if (args.d_scale != nullptr && lanes.leads()) atomicAdd(args.d_scale + c, weighted);
    if (args.d_shift != nullptr && lanes.leads()) atomicAdd(args.d_shift + c, plain);
  }
  if (lanes.leads()) parts[threadIdx.y] = part;
  __syncthreads();
  if (threadIdx.y > 0) return;
  const float level = lanes.sum(block_size / warp_size, [&](int i) { return parts[i].x; });
  const float tilt = lanes.sum(block_size / warp_size, [&](int i) { return parts[i].y; });
  const float weight = quotient(-gain, static_cast<float>(args.norm.pixels * size));
  lanes.share(size, [&](int i) { args.write(n, first + i, weight * gain * tilt, weight * level); });
}

template <class Kernel>
int64_t bytes_either_way(const Kernel& args) {
  return bytes_of(args.x, args.d_out) + (args.d_out ? args.out.bytes_to_add() : args.out.bytes());
}

}  // namespace

void run(CudaStream& stream, const Softmax& args) {
  launch(stream, {"softmax", bytes_of(args.x, args.out)}, softmax_kernel, SharedPixel::grid(args.x), args);
}

void run(CudaStream& stream, const SoftmaxBackward& args) {
  launch(stream, {"softmax_backward", bytes_of(args.out, args.d_out) + args.d_x.bytes_to_add()},
         softmax_backward_kernel, SharedPixel::grid(args.out), args);
}

void run(CudaStream& stream, const GroupMomentsBackward& args) {
  launch(stream, {"group_moments_backward", bytes_of(args.sums, args.moments, args.through)},
         group_moments_backward_kernel,
         Grid{dim3(args.sums.batch * args.norm.groups), {warp_size, block_size / warp_size}}, args,
         Divisor(args.norm.groups));
}

void run(CudaStream& stream, const GroupMoments& args) {
  launch(stream, {"group_moments", bytes_of(args.sums, args.centre, args.moments)}, group_moments_kernel,
         Grid{dim3(args.rows())}, args, Divisor(args.norm.groups));
}

void run(CudaStream& stream, const LayerNorm& args) {
  launch(stream, {"layer_norm", bytes_either_way(args)}, layer_norm_kernel, SharedPixel::grid(args.x), args);
}

void run(CudaStream& stream, const ChannelSums& args) {
  Grid grid = Grid::over(vec8s_in(args.x.channels), 1);
  grid.blocks.y = Grid::capped(args.rows());
  launch(stream, {"channel_sums", bytes_of(args.x, args.centre, args.d_out, args.sums)}, channel_sums_kernel, grid,
         args, Divisor(args.sums.height));
}

void run(CudaStream& stream, const ApplyMoments& args) {
  const Vec8Grid vec8s(args.x);
  launch(stream, {"apply_moments", bytes_either_way(args) + args.table.bytes()}, apply_moments_kernel, vec8s.grid(),
         args, vec8s);
}

}  // namespace kinet::kernels
