#pragma once

#include <kinet/core/cpu_stream.h>
#include <kinet/core/weight_cache.h>
#include <kinet/kernels/conv.h>
#include <kinet/kernels/cpu/support/operands.h>

// How the CPU divides a convolution's work, and the two methods that can do it.
namespace kinet::kernels {

/// One ordinary convolution. A transposed one is stride^2 of them, each making one phase of the output's pixels.
struct Pass {
  Window window;
  const float* weight;             // Of tap (0, 0), from input channel 0 to output channel 0.
  std::array<int64_t, 4> strides;  // Between output channels, tap rows, tap columns and input channels.
  int out_step = 1;                // Position (y, x) makes output pixel (out_y, out_x) + out_step * (y, x).
  int out_y = 0;
  int out_x = 0;
  bool transposed = false;  // For a window that is not regular, which has no phases: see `Patches`.

  static Pass plain(const Window& window, const float* weight, int64_t in_channels) {
    const int64_t row = window.width * in_channels;
    return {window, weight, {window.height * row, row, in_channels, 1}};
  }
};

struct Passes {
  Sources x;
  std::vector<Pass> passes;
  Epilogue epilogue;
  Pixels<float> out;
  Packing packing;
};

struct DirectConv : Passes {};
void run(CpuStream& stream, const DirectConv& args);

/// All the passes as one convolution with a small square window and a stride of 1. Its output channels are those of the
/// phases of the result, in a row, and a strided convolution's input channels are those of the phases of the input.
struct SharedWindow {
  int taps;  ///< Along each axis.
  int in_step, out_step;
  int pad_y, pad_x;   ///< The largest of the passes'. One with less makes its results so many positions late.
  int height, width;  ///< Of the positions.
};

/// It makes square tiles of positions: of 2 or 4 a side with three taps, and of 5 with two. For each pair of channels,
/// a tile takes (tile + taps - 1)^2 products.
struct WinogradConv : Passes {
  SharedWindow window;
  int tile;
};
void run(CpuStream& stream, const WinogradConv& args);

struct DirectWeightGradient : ConvWeightGradient {};
void run(CpuStream& stream, const DirectWeightGradient& args);

struct WinogradWeightGradient : ConvWeightGradient {
  int tile;
};
void run(CpuStream& stream, const WinogradWeightGradient& args);

/// A weight as a method wants it.
struct PackedWeight {
  std::shared_ptr<MemoryPool> pool;
  Scratch<float> values;

  PackedWeight(std::shared_ptr<MemoryPool> from, int64_t count) : pool(std::move(from)), values(*pool, count) {}
};

/// The `count` floats that `fill` makes from a pass's weight, now or at an earlier call. `form` tells apart the ways to
/// pack one weight.
template <class Fill>
std::shared_ptr<PackedWeight> packed_weight(CpuStream& stream, const Packing& packing, const Pass& pass,
                                            std::array<int64_t, 4> form, int64_t count, const Fill& fill) {
  const auto [out, row, column, in] = pass.strides;
  const WeightCache::Key key{WeightCache::Form::packed,
                             {reinterpret_cast<intptr_t>(pass.weight), out, row, column, in, pass.window.height,
                              pass.window.width, count, form[0], form[1], form[2], form[3]}};
  // In training a form lasts one step, so a large one is kept only once it proves to be in a loop.
  const bool keeps =
      packing.cache != nullptr && (packing.lasting || count <= 1 << 16 || packing.cache->count_use(key) > 2);
  const auto make = [&] {
    auto made = std::make_shared<PackedWeight>(keeps ? stream.lasting_pool() : stream.shared_pool(), count);
    fill(made->values.data());
    return made;
  };
  return keeps ? packing.cache->get(key, make) : make();
}

}  // namespace kinet::kernels
