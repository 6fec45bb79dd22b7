#pragma once

// A CPU kernel's source is compiled once per instruction set: it defines HWY_TARGET_INCLUDE as its own path, includes
// <hwy/foreach_target.h>, and puts its code in HWY_NAMESPACE. Loops over the maths shared with CUDA are vectorised
// there by the compiler (KINET_SIMD); the others use Highway's vectors (simd-inl.h).

#include <kinet/core/cpu_stream.h>

/// Defines `run` for a kernel as the best version of `function` that this processor can execute.
#define KINET_DISPATCH(Kernel, function) \
  HWY_EXPORT(function);                  \
  void run(CpuStream& stream, const Kernel& args) { HWY_DYNAMIC_DISPATCH(function)(stream, args); }

namespace kinet::kernels {

/// Calls `body(n, y)` for each row of `image`, on the stream's threads. One pixel costs about `work` operations.
template <class Image, class Body>
void for_rows(CpuStream& stream, const Image& image, int64_t work, const Body& body) {
  stream.for_ranges(int64_t{image.batch} * image.height, grain_for(image.width * work),
                    [&](int64_t begin, int64_t end) {
                      for (int64_t row = begin; row < end; ++row)
                        body(static_cast<int>(row / image.height), static_cast<int>(row % image.height));
                    });
}

/// For a kernel in which any pixel may add to any other of its image: calls `body(n, begin, end)` for each image, and
/// for as many groups of its channels as the threads need.
template <class Body>
void for_channel_groups(CpuStream& stream, int64_t images, int channels, const Body& body) {
  constexpr int line = 16;
  const auto wanted = static_cast<int>(ceil_div<int64_t>(stream.threads().threads(), images));
  const int group = line * ceil_div(ceil_div(channels, line), wanted);
  const int groups = ceil_div(channels, group);
  stream.threads().run(images * groups, [&](int64_t task, int) {
    const int begin = static_cast<int>(task % groups) * group;
    body(task / groups, begin, lesser(begin + group, channels));
  });
}

}  // namespace kinet::kernels
