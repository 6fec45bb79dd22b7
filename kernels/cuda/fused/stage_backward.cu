#include <kinet/kernels/cuda/fused/stage_tile.cuh>

namespace kinet::kernels {
namespace {

// Puts the gradient that the pass's first product takes into the tile.
template <StageBackwardPass::Start Start, class Tile>
__device__ void convolve_back(const Tile& tile, const StageBackwardPass& args) {
  if constexpr (Start == StageBackwardPass::feed) {
    tile.template convolve_wide<true>(args.maps, args.taps, [&](const auto& unit, const Vec8& values) {
      unit.share(round_vec8(values, Tile::type));
      unit.write(round_vec8(values, Tile::type), args.d_maps);
    });
  } else if constexpr (Start == StageBackwardPass::attend) {
    tile.template spread<true, true>(args.maps, args.taps, [&](const auto& unit, float2 pair) {
      const float2 added = widen_pair(unit.template read<uint32_t>(args.d_entering), Tile::type);
      const float2 before = widen_pair(unit.template read<uint32_t>(args.before_gelu), Tile::type);
      const uint32_t gradient =
          round_pair((pair.x + added.x) * gelu_slope(before.x), (pair.y + added.y) * gelu_slope(before.y), Tile::type);
      unit.share(gradient);
      unit.write(gradient, args.d_maps);
    });
  }
}

template <StageBackwardPass::Start Start, class Tile>
__device__ LaneValues gradient_of_x(const Tile& tile, const StageBackwardPass& args) {
  convolve_back<Start>(tile, args);
  const LaneValues x = tile.read(args.x);
  tile.note_moments(x, 0);
  if constexpr (Start == StageBackwardPass::leave) {
    __syncthreads();
    return tile.pass_back(tile.read(args.d_x), tile.normalise(x, 0), 1);
  } else {
    const auto filters = Tile::fetch_filters(args.to_norm);
    __syncthreads();
    const LaneValues d_norm = Start == StageBackwardPass::feed
                                  ? Tile::multiply_wide(Vec8{}, filters, args.to_norm)
                                  : Tile::multiply(tile.read(args.d_attended), filters, 0, Tile::narrow_pitch);
    const auto norm = tile.normalise(x, 0);
    const LaneValues d_x =
        tile.read(args.d_x) + tile.pass_back(d_norm, args.normalises_x ? tile.normalise_again(norm) : norm, 1);
    return args.normalises_x ? tile.pass_back(d_x, norm, 2) : d_x;
  }
}

template <StageBackwardPass::Start Start, class Tile>
__device__ void run_backward_pass(const Tile& tile, const StageBackwardPass& args) {
  const LaneValues d_x = gradient_of_x<Start>(tile, args);
  tile.write(d_x, args.next_d_x);
  if (args.scale == nullptr) return;
  if (args.d_scale != nullptr) {
    const LaneValues change = tile.read(args.change);
    tile.add_to_channels(Vec8::from([&](int i) { return d_x[i] * change[i]; }), args.d_scale);
  }
  const LaneValues scale = Tile::per_channel(args.scale);
  const LaneValues d_change = Vec8::from([&](int i) { return scale[i] * d_x[i]; });
  tile.write(d_change, args.d_change);
  Tile::apply(args.first, d_change, [&](const LaneValues& values, int first) {
    if constexpr (Start == StageBackwardPass::feed) {
      tile.write(values, args.d_first);
      Tile::share(values, 0);
    } else {
      const LaneValues before = tile.read(args.wide_before_gelu, first);
      tile.write(Vec8::from([&](int i) { return values[i] * gelu_slope(before[i]); }), args.d_first, first);
    }
  });
  if constexpr (Start == StageBackwardPass::feed) {
    const auto filters = Tile::fetch_filters(args.second);
    __syncthreads();
    tile.write(Tile::multiply(Vec8{}, filters, 0, Tile::narrow_pitch), args.d_second);
  }
}

template <DType Type, int Channels, StageBackwardPass::Start Start>
__global__ void __launch_bounds__(4 * Channels, Channels > 64 && Start != StageBackwardPass::spread ? 1 : 2)
    stage_backward_kernel(KINET_IN_PLACE StageBackwardPass args, ShortDivisor across) {
  if constexpr (has_fused_kernels) {
    const Pixels<const float> no_groups;
    const StageTile<Type, Channels> tile(args.x, no_groups, args.epsilon, across);
    if constexpr (Start == StageBackwardPass::spread) {
      tile.template spread<false, true>(args.x, args.taps, [&](const auto& unit, float2 pair) {
        unit.write(round_pair(pair.x, pair.y, Type), args.d_maps);
      });
    } else {
      run_backward_pass<Start>(tile, args);
    }
  }
}

struct BackwardPassLauncher {
  CudaStream& stream;
  const KernelCost& cost;
  const StageBackwardPass& args;

  template <DType Type, int Channels>
  void operator()(const Grid& grid, ShortDivisor across) const {
    const std::array kernels{stage_backward_kernel<Type, Channels, StageBackwardPass::leave>,
                             stage_backward_kernel<Type, Channels, StageBackwardPass::spread>,
                             stage_backward_kernel<Type, Channels, StageBackwardPass::feed>,
                             stage_backward_kernel<Type, Channels, StageBackwardPass::attend>};
    launch(stream, cost, kernels.at(args.start), grid, args, across);
  }
};

}  // namespace

void run(CudaStream& stream, const StageBackwardPass& args) {
  const KernelCost cost(
      "stage_backward",
      bytes_of(args.x, args.d_x, args.maps, args.d_entering, args.before_gelu, args.d_attended, args.taps.weight,
               args.to_norm.weight, args.d_maps, args.next_d_x, args.change, args.d_change, args.first.weight,
               args.second.weight, args.wide_before_gelu, args.d_first, args.d_second));
  with_stage_tile(stream, args.x, 1, BackwardPassLauncher{stream, cost, args});
}

}  // namespace kinet::kernels
