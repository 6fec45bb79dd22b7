#include <kinet/kernels/cuda/fused/stage_tile.cuh>
#include <kinet/kernels/cuda/sum.cuh>

namespace kinet::kernels {
namespace {

// What a block's attention adds to x, before its scale. A layer's weights are fetched ahead of the barrier that its
// operand waits for.
template <class Tile>
__device__ LaneValues attend(const Tile& tile, const StagePass::Branch& branch, bool normalises_x, LaneValues& x) {
  tile.template spread<false, false>(branch.maps, branch.taps, [&](const auto& unit, float2 pair) {
    unit.share(round_pair(pair.x, pair.y, Tile::type));
    unit.write(round_pair(pair.x, pair.y, Tile::type), branch.kept.operand);
  });
  x = tile.read(branch.x);
  LaneValues values = Tile::per_channel(branch.first.bias) + tile.read(branch.entering);
  auto filters = Tile::fetch_filters(branch.first);
  tile.note_moments(x, 0);
  __syncthreads();
  values = Tile::multiply(values, filters, 0, Tile::narrow_pitch);
  Tile::share(values, Tile::second_operand);
  tile.write(values, branch.kept.mixed);
  auto norm = tile.normalise(x, 0);
  if (normalises_x) x = norm.values, norm = tile.normalise_again(norm);
  values = Tile::per_channel(branch.second.bias) + norm.values;
  filters = Tile::fetch_filters(branch.second);
  __syncthreads();
  return Tile::multiply(values, filters, Tile::second_operand, Tile::narrow_pitch);
}

// The same for its feed-forward network.
template <class Tile>
__device__ LaneValues feed(const Tile& tile, const StagePass::Branch& branch, LaneValues& x) {
  tile.template convolve_wide<false>(branch.maps, branch.taps, [&](const auto& unit, const Vec8& values) {
    const uint4 activated = round_vec8(Vec8::from([&](int i) { return gelu(values[i]); }), Tile::type);
    unit.share(activated);
    unit.write(activated, branch.kept.operand);
    if (branch.kept.mixed) unit.write(round_vec8(values, Tile::type), branch.kept.mixed);
  });
  x = tile.read(branch.x);
  const auto filters = Tile::fetch_filters(branch.second);
  __syncthreads();
  return Tile::multiply_wide(Tile::per_channel(branch.second.bias), filters, branch.second);
}

template <StagePass::Start Start, class Tile>
__device__ void run_pass(const Tile& tile, const StagePass::Branch& branch, bool normalises_x) {
  LaneValues x;
  if constexpr (Start == StagePass::keep) {
    x = tile.read(branch.x);
  } else {
    const LaneValues change =
        Start == StagePass::attend ? attend(tile, branch, normalises_x, x) : feed(tile, branch, x);
    tile.write(change, branch.kept.change);
    const LaneValues scale = Tile::per_channel(branch.scale);
    x = Vec8::from([&](int i) { return x[i] + scale[i] * change[i]; });
  }
  tile.write(x, branch.next_x);
  if (branch.sums) return tile.write_sums(x, branch.sums);

  tile.note_moments(x, 1);
  __syncthreads();
  auto norm = tile.normalise(x, 1);
  if (normalises_x && Start != StagePass::attend) norm = tile.normalise_again(norm);
  if (!branch.last.weight) {
    LaneValues values = activate(norm.values, branch.activation, Vec8{});
    if (branch.gate) {
      const LaneValues previous = branch.previous ? tile.read(branch.previous) : Vec8{};
      const LaneValues gate = tile.read(branch.gate);
      values = Vec8::from([&](int i) { return previous[i] + gate[i] * (values[i] - previous[i]); });
    }
    return tile.write(values, branch.out);
  }
  tile.write(norm.values, branch.kept.normalised);
  Tile::apply(branch.last, norm.values, [&](const LaneValues& values, int first) {
    tile.write(values, branch.kept.before_gelu);
    tile.write(branch.activation ? Vec8::from([&](int i) { return gelu(values[i]); }) : values, branch.out, first);
  });
}

template <DType Type, int Channels, StagePass::Start Start>
__global__ void __launch_bounds__(4 * Channels, Channels > 64 ? 1 : 2)
    stage_kernel(KINET_IN_PLACE StagePass args, ShortDivisor across) {
  if constexpr (has_fused_kernels) {
    const StagePass::Branch& branch = args.branches[blockIdx.z];
    const StageTile<Type, Channels> tile(branch.x, branch.moments, args.epsilon, across);
    if constexpr (Start == StagePass::spread) {
      tile.template spread<true, false>(branch.x, branch.taps, [&](const auto& unit, float2 pair) {
        unit.write(round_pair(pair.x, pair.y, Type), branch.next_x);
      });
    } else {
      run_pass<Start>(tile, branch, args.normalises_x);
    }
  }
}

struct PassLauncher {
  CudaStream& stream;
  const KernelCost& cost;
  const StagePass& args;

  template <DType Type, int Channels>
  void operator()(const Grid& grid, ShortDivisor across) const {
    const std::array kernels{
        stage_kernel<Type, Channels, StagePass::keep>, stage_kernel<Type, Channels, StagePass::spread>,
        stage_kernel<Type, Channels, StagePass::attend>, stage_kernel<Type, Channels, StagePass::feed>};
    launch(stream, cost, kernels.at(args.start), grid, args, across);
  }
};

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
  unsigned branches = 0;
  KernelCost cost("stage");
  for (const StagePass::Branch& b : args.branches) {
    branches += b.x ? 1 : 0;
    cost.bytes += bytes_of(b.x, b.moments, b.maps, b.entering, b.taps.weight, b.first.weight, b.second.weight, b.next_x,
                           b.sums, b.last.weight, b.gate, b.previous, b.out, b.kept.operand, b.kept.mixed,
                           b.kept.change, b.kept.normalised, b.kept.before_gelu);
  }
  with_stage_tile(stream, args.branches[0].x, branches, PassLauncher{stream, cost, args});
}

void run(CudaStream& stream, const StageMoments& args) {
  const int64_t values = args.pixels * 2 * args.sums.channels / args.groups;
  launch(stream, {"stage_moments", bytes_of(args.sums, args.moments)}, stage_moments_kernel,
         Grid{dim3(args.groups, args.sums.batch)}, args, 1 / static_cast<float>(values));
}

}  // namespace kinet::kernels
