// A warp takes 16 pixels. Lane 4 g + q has pixels g and g + 8, and vec8 q of each span of their channels. The rows of
// a weight are taken in an order that leaves a product's sums so too, so one product feeds the next with no exchange.

#include <kinet/kernels/fused/stage.h>

#include <kinet/kernels/cuda/epilogue.cuh>
#include <kinet/kernels/cuda/sum.cuh>
#include <kinet/kernels/cuda/tensor_cores/vec8_products.cuh>

namespace kinet::kernels {
namespace {

/// One span of a lane's two pixels.
struct SpanValues {
  Vec8 rows[2];

  /// Element i of row r is `value(r, i)`.
  template <class Value>
  __device__ static SpanValues from(const Value& value) {
    return {{Vec8::from([&](int i) { return value(0, i); }), Vec8::from([&](int i) { return value(1, i); })}};
  }
  __device__ SpanValues operator+(const SpanValues& other) const {
    return {{rows[0] + other.rows[0], rows[1] + other.rows[1]}};
  }
};

/// A span's values, rounded to 16 bits for a product.
struct SpanOperand {
  uint4 rows[2];
};

using SpanSums = float[1][4][4];

template <DType Type, int Spans>
class WarpPixels {
 public:
  using Values = SpanValues[Spans];
  using Operands = SpanOperand[Spans];

  // Pixels beyond the image's end repeat its last, and are not stored.
  __device__ WarpPixels(const StagePass::Branch& branch, float epsilon, int tile) : branch_(branch), epsilon_(epsilon) {
    const auto count = static_cast<int>(branch.x.per_image());
    KINET_UNROLL
    for (int r = 0; r < 2; ++r) {
      const int own = tile * StagePass::tile_pixels + 8 * r + lane() / 4;
      const int within = lesser(own, count - 1);
      exists_[r] = own < count;
      y_[r] = within / branch.x.width;
      x_[r] = within % branch.x.width;
      pixels_[r] = int64_t{count} * blockIdx.y + within;
    }
  }

  __device__ SpanValues read(const Activations<const float>& map, int span) const {
    return {{widen_vec8(read_vec8(address(map, 0, span)), Type), widen_vec8(read_vec8(address(map, 1, span)), Type)}};
  }
  __device__ void write(const SpanValues& values, const Activations<float>& map, int span) const {
    KINET_UNROLL
    for (int r = 0; r < 2; ++r) {
      auto* to =
          reinterpret_cast<uint4*>(reinterpret_cast<uint16_t*>(map.data) + pixels_[r] * map.pitch + channel(span));
      note_access(exists_[r] ? to : nullptr);
      if (exists_[r]) *to = round_vec8(values.rows[r], Type);
    }
  }
  __device__ static SpanOperand round(const SpanValues& values) {
    return {{round_vec8(values.rows[0], Type), round_vec8(values.rows[1], Type)}};
  }

  /// The depthwise convolution of a span.
  __device__ SpanValues convolve(const Activations<const float>& map, int span) const {
    constexpr int batch = 3;  // Taps whose loads are in flight together.
    const Pixels<const float>& weight = branch_.taps.weight;
    const Vec8 bias = floats(branch_.taps.bias, span);
    SpanValues sum{{bias, bias}};
    KINET_NO_UNROLL
    for (int i = 0, j = 0; i < weight.height;) {
      SpanOperand values[batch];
      Vec8 taps[batch];
      KINET_UNROLL
      for (int k = 0; k < batch; ++k) {
        const int down = i - weight.height / 2;
        const int right = j - weight.width / 2;
        taps[k] = floats(weight.at(0, lesser(i, weight.height - 1), j), span);
        KINET_UNROLL
        for (int r = 0; r < 2; ++r) {
          const bool inside = i < weight.height &&
                              static_cast<unsigned>(y_[r] + down) < static_cast<unsigned>(map.height) &&
                              static_cast<unsigned>(x_[r] + right) < static_cast<unsigned>(map.width);
          values[k].rows[r] =
              read_vec8(address(map, r, span) + (inside ? (down * map.width + right) * map.pitch : 0), inside);
        }
        if (++j == weight.width) j = 0, ++i;
      }
      KINET_UNROLL
      for (int k = 0; k < batch; ++k) {
        const SpanValues seen{{widen_vec8(values[k].rows[0], Type), widen_vec8(values[k].rows[1], Type)}};
        sum = SpanValues::from([&](int r, int e) { return sum.rows[r][e] + taps[k][e] * seen.rows[r][e]; });
      }
    }
    return sum;
  }

  /// Adds what span `from` of a layer's input gives to span `to` of its result.
  __device__ static void multiply(SpanSums& sums, const SpanOperand& in, const Pointwise& layer, int from, int to) {
    const int g = lane() / 4;
    uint4 columns[4];
    KINET_UNROLL
    for (int t = 0; t < 4; ++t) {
      const int filter = to * span_size + g / 2 * vec8_size + 2 * t + g % 2;
      columns[t] =
          read_vec8(halves_of(layer.weight.data) + (filter * static_cast<int>(layer.weight.pitch) + channel(from)));
    }
    multiply_span<Type>(sums, in.rows[0], in.rows[1], columns);
  }
  __device__ static SpanValues with_bias(const SpanSums& sums, const Pointwise& layer, int span) {
    const Vec8 bias = floats(layer.bias, span);
    return SpanValues::from([&](int r, int i) { return sums[0][i / 2][2 * r + i % 2] + bias[i]; });
  }
  /// One span of a layer's result.
  __device__ static SpanValues apply(const Pointwise& layer, const Operands& in, int span) {
    SpanSums sums = {};
    KINET_UNROLL
    for (int from = 0; from < Spans; ++from) multiply(sums, in[from], layer, from, span);
    return with_bias(sums, layer, span);
  }

  /// Normalises x. With `twice`, it first stands for its own norm, and becomes that.
  __device__ void normalise(Values& x, Values& normalised, bool twice) const {
    float means[2] = {};
    float gains[2] = {};
    KINET_UNROLL
    for (int r = 0; r < 2 && !branch_.moments; ++r) {
      means[r] = mean_of(x, r, [](float value) { return value; });
      gains[r] =
          inverse_root(mean_of(x, r, [&](float value) { return (value - means[r]) * (value - means[r]); }) + epsilon_);
    }
    KINET_UNROLL
    for (int span = 0; span < Spans; ++span) {
      const float4 group = branch_.moments
                               ? *reinterpret_cast<const float4*>(branch_.moments.at(blockIdx.y) + channel(span) / 2)
                               : float4{};
      const auto mean = [&](int r, int i) { return !branch_.moments ? means[r] : i < 4 ? group.x : group.z; };
      const auto gain = [&](int r, int i) { return !branch_.moments ? gains[r] : i < 4 ? group.y : group.w; };
      normalised[span] = SpanValues::from([&](int r, int i) { return (x[span].rows[r][i] - mean(r, i)) * gain(r, i); });
      if (!twice) continue;
      // A norm's result has the mean 0 and the variance 1 - epsilon gain^2.
      x[span] = normalised[span];
      normalised[span] = SpanValues::from([&](int r, int i) {
        return x[span].rows[r][i] * inverse_root(greater(1 - epsilon_ * gain(r, i) * gain(r, i), 0.0F) + epsilon_);
      });
    }
  }

  __device__ void add_scaled(SpanValues& x, const SpanValues& change, int span) const {
    const Vec8 scale = floats(branch_.scale, span);
    x = SpanValues::from([&](int r, int i) { return x.rows[r][i] + scale[i] * change.rows[r][i]; });
  }

  __device__ void write_sums(const SpanValues& x, int tile, int span) const {
    float sums[4] = {};
    KINET_UNROLL
    for (int i = 0; i < 2 * vec8_size; ++i) {
      const float value = exists_[i / vec8_size] ? x.rows[i / vec8_size][i % vec8_size] : 0;
      sums[i % vec8_size / 4 * 2] += value;
      sums[i % vec8_size / 4 * 2 + 1] += value * value;
    }
    KINET_UNROLL
    for (int i = 0; i < 12; ++i) sums[i % 4] += __shfl_xor_sync(0xFFFFFFFFU, sums[i % 4], 4 << i / 4);
    if (lane() < 4)
      *reinterpret_cast<float4*>(branch_.sums.at(blockIdx.y, tile, 0) + channel(span) / 2) = {sums[0], sums[1], sums[2],
                                                                                              sums[3]};
  }

  __device__ void finish(SpanValues values, int span) const {
    const int channels = branch_.out.channels;
    KINET_UNROLL
    for (int r = 0; r < 2; ++r) {
      values.rows[r] = activate(values.rows[r], branch_.activation, channel(span), channels);
      if (branch_.gate) {
        const Vec8 previous = load(branch_.previous, pixels_[r], channel(span));
        const Vec8 gate = load(branch_.gate, pixels_[r], channel(span));
        values.rows[r] = Vec8::from([&](int i) { return previous[i] + gate[i] * (values.rows[r][i] - previous[i]); });
      }
    }
    write(values, branch_.out, span);
  }

 private:
  __device__ static int lane() { return static_cast<int>(threadIdx.x % warp_size); }
  __device__ static int channel(int span) { return span * span_size + lane() % 4 * vec8_size; }
  __device__ static Vec8 floats(const float* values, int span) {
    return fetch<true>(ElementPointer<const float>{values + channel(span)}, vec8_size).widen(DType::float32);
  }
  __device__ const uint16_t* address(const Activations<const float>& map, int r, int span) const {
    return halves_of(map.data) + pixels_[r] * map.pitch + channel(span);
  }

  template <class Term>
  __device__ static float mean_of(const Values& x, int r, const Term& term) {
    float sum = 0;
    KINET_UNROLL
    for (int i = 0; i < Spans * vec8_size; ++i) sum += term(x[i / vec8_size].rows[r][i % vec8_size]);
    sum += __shfl_xor_sync(0xFFFFFFFFU, sum, 1);
    return (sum + __shfl_xor_sync(0xFFFFFFFFU, sum, 2)) * (1.0F / (Spans * span_size));
  }

  const StagePass::Branch& branch_;
  float epsilon_;
  bool exists_[2];
  int y_[2], x_[2];
  int64_t pixels_[2];
};

/// Calls `body(span)` with constants, so that what it indexes stays in registers.
template <int Spans, class Body>
__device__ void for_spans(const Body& body) {
  KINET_UNROLL
  for (int span = 0; span < Spans; ++span) body(span);
}

template <DType Type, int Spans>
__device__ void run_pass(const StagePass& args, const StagePass::Branch& branch, int tile) {
  using Warp = WarpPixels<Type, Spans>;
  const Warp warp(branch, args.epsilon, tile);
  typename Warp::Values x;
  typename Warp::Values normalised;
  typename Warp::Operands operands;

  // Each start but the first has a depthwise convolution, and the last two multiply each span of it at once.
  SpanSums sums[Spans] = {};
  const bool attends = args.start == StagePass::attend;
  const Activations<const float>& maps = args.start == StagePass::spread ? branch.x : branch.maps;
  KINET_NO_UNROLL
  for (int from = 0; from * span_size < maps.channels; ++from) {
    SpanValues values = warp.convolve(maps, from);
    values = args.start == StagePass::feed ? SpanValues::from([&](int r, int i) { return gelu(values.rows[r][i]); })
                                           : values + warp.read(maps, from);
    if (args.start == StagePass::spread) {
      warp.write(values, branch.next_x, from);
      continue;
    }
    const SpanOperand operand = Warp::round(values);
    for_spans<Spans>(
        [&](int to) { Warp::multiply(sums[to], operand, attends ? branch.first : branch.second, from, to); });
  }
  if (args.start == StagePass::spread) return;

  for_spans<Spans>([&](int span) { x[span] = warp.read(branch.x, span); });
  if (attends) {
    for_spans<Spans>([&](int span) {
      operands[span] = Warp::round(Warp::with_bias(sums[span], branch.first, span) + warp.read(branch.entering, span));
    });
    warp.normalise(x, normalised, args.normalises_x);
    for_spans<Spans>([&](int span) {
      warp.add_scaled(x[span], Warp::apply(branch.second, operands, span) + normalised[span], span);
    });
  } else if (args.start == StagePass::feed) {
    for_spans<Spans>(
        [&](int span) { warp.add_scaled(x[span], Warp::with_bias(sums[span], branch.second, span), span); });
  }
  if (branch.next_x) for_spans<Spans>([&](int span) { warp.write(x[span], branch.next_x, span); });
  if (branch.sums) return for_spans<Spans>([&](int span) { warp.write_sums(x[span], tile, span); });

  warp.normalise(x, normalised, args.normalises_x && !attends);
  for_spans<Spans>([&](int span) { operands[span] = Warp::round(normalised[span]); });
  KINET_NO_UNROLL
  for (int span = 0; span * span_size < branch.out.channels; ++span) {
    SpanValues values = normalised[0];
    for_spans<Spans>([&](int each) {
      values = SpanValues::from(
          [&](int r, int i) { return each == span ? normalised[each].rows[r][i] : values.rows[r][i]; });
    });
    warp.finish(branch.last.weight ? Warp::apply(branch.last, operands, span) : values, span);
  }
}

// Asking for few blocks lets the compiler load far ahead. For Blackwell it then spills, so there it is not asked.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 1000
constexpr int least_stage_blocks = 0;
#else
[[maybe_unused]] constexpr int least_stage_blocks = 4;
#endif

// A block is one warp, since the maps are small and must still reach every multiprocessor.
template <DType Type, int Spans>
__global__ void __launch_bounds__(warp_size, least_stage_blocks) stage_kernel(KINET_IN_PLACE StagePass args) {
  if constexpr (has_fused_kernels) run_pass<Type, Spans>(args, args.branches[blockIdx.z], static_cast<int>(blockIdx.x));
}

// A block takes a group of an image.
__global__ void __launch_bounds__(block_size, resident_blocks) stage_moments_kernel(StageMoments args, float share) {
  const int size = args.sums.channels / args.groups;
  const int first = static_cast<int>(blockIdx.x) * size;
  float sum = 0;
  float squares = 0;
  for (auto tile = static_cast<int>(threadIdx.x); tile < args.sums.height; tile += block_size) {
    for (int c = first; c < first + size; c += 2) {
      const float2 pair = *reinterpret_cast<const float2*>(args.sums.at(blockIdx.y, tile, 0) + c);
      sum += pair.x;
      squares += pair.y;
    }
  }
  const float mean = share * block_sum(sum);
  const float gain = inverse_root(greater(share * block_sum(squares) - mean * mean, 0.0F) + args.epsilon);
  for (int c = first; c < first + size && threadIdx.x == 0; c += 2)
    *reinterpret_cast<float2*>(args.moments.at(blockIdx.y) + c) = {mean, gain};
}

}  // namespace

void run(CudaStream& stream, const StagePass& args) {
  const Activations<const float>& x = args.branches[0].x;
  Grid grid{dim3(ceil_div<int64_t>(x.per_image(), StagePass::tile_pixels), x.batch, 0), {warp_size}};
  KernelCost cost("stage");
  for (const StagePass::Branch& b : args.branches) {
    grid.blocks.z += b.x ? 1 : 0;
    cost.bytes += bytes_of(b.x, b.moments, b.maps, b.entering, b.taps.weight, b.first.weight, b.second.weight, b.next_x,
                           b.sums, b.last.weight, b.gate, b.previous, b.out);
  }
  with_half_type(stream, x.type, [&]<DType Type>() {
    launch(stream, cost, x.channels == 2 * span_size ? stage_kernel<Type, 2> : stage_kernel<Type, 3>, grid, args);
  });
}

void run(CudaStream& stream, const StageMoments& args) {
  const int64_t values = args.pixels * 2 * args.sums.channels / args.groups;
  launch(stream, {"stage_moments", bytes_of(args.sums, args.moments)}, stage_moments_kernel,
         Grid{dim3(args.groups, args.sums.batch)}, args, 1 / static_cast<float>(values));
}

}  // namespace kinet::kernels
