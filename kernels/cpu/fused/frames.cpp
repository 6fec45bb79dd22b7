#include <kinet/kernels/cpu/support/dispatch.h>
#include <kinet/kernels/fused/frames.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kinet/kernels/cpu/fused/frames.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <kinet/kernels/cpu/support/packets-inl.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {
namespace packets {
#include <kinet/kernels/packets/sampling-inl.h>

struct BlendFrames : kernels::BlendFrames {
  KINET_PACKET Quad warped(int n, Real x, Real y) const {
    return bilinear<3>(blend.frames, n, between(x, out.width), between(y, out.height));
  }

  KINET_PACKET void make(int n, Int x, Int y) const {
    const Quad flow = fetch<4>(blend.flow, n, x, y);
    const Quad first = warped(n, to_real(x) + flow.of[0], to_real(y) + flow.of[1]);
    const Quad last = warped(n + out.batch, to_real(x) + flow.of[2], to_real(y) + flow.of[3]);
    const Real mask = fetch<1>(blend.mask, n, x, y).of[0];
    Quad colour = fetch<3>(blend.residual, n, x, y);
    for (int c = 0; c < 3; ++c) {
      const Real value = mask * first.of[c] + (1 - mask) * last.of[c] + blend.means[n] + colour.of[c];
      colour.of[c] = lesser(greater(value, 0.0F), 1.0F);
    }
    put(out, n, x, y, colour.of[0], colour.of[1], colour.of[2]);
  }
};

}  // namespace packets

void blend_frames(CpuStream& stream, const BlendFrames& args) { run_packets(stream, packets::BlendFrames{args}); }

/// Calls `visit(x, pixel)` along a row of a padded frame.
template <class Visit>
HWY_INLINE void for_padded_row(const PaddedFrames& frames, int n, int y, const Visit& visit) {
  const float* row = frames.at(n, y, 0);
  const int64_t pitch = n < frames.first.batch ? frames.first.pitch : frames.last.pitch;
  for (int x = 0, left = frames.left, last = frames.first.width - 1, width = frames.width; x < width; ++x)
    visit(x, row + std::clamp(x - left, 0, last) * pitch);
}

void mean_of_pairs(CpuStream& stream, const MeanOfPairs& args) {
  const PaddedFrames& frames = args.frames;
  for (int pair = 0; pair < frames.first.batch; ++pair) {
    const double total = stream.sum_ranges(int64_t{2} * frames.height, 1, [&](int64_t row, int64_t) HWY_ATTR {
      double sum = 0;
      for_padded_row(frames, static_cast<int>(row / frames.height) * frames.first.batch + pair,
                     static_cast<int>(row % frames.height),
                     [&](int /*x*/, const float* pixel) HWY_ATTR { sum += pixel[0] + pixel[1] + pixel[2]; });
      return sum;
    });
    args.out[pair] = static_cast<float>(total / (6.0 * frames.height * frames.width));
  }
}

void read_frames(CpuStream& stream, const ReadFrames& args) {
  for_rows(stream, args.out, 8, [&](int n, int y) HWY_ATTR {
    const ReadFrames local = args;  // So that no store can change its fields.
    const PaddedFrames& frames = local.frames;
    const float mean = local.mean_of(n);
    float* to = local.out.at(n, y, 0);
    const auto write = [&](int x, const auto& source) KINET_VECTOR_BODY {
      for (int c = 0; c < 3; ++c) to[3 * x + c] = local.scaled(source(local.reversed ? 2 - c : c), c) - mean;
    };
    if (!local.resizes()) {
      return for_padded_row(frames, n, y, [&](int x, const float* pixel) KINET_VECTOR_BODY {
        write(x, [&](int c) KINET_VECTOR_BODY { return pixel[c]; });
      });
    }
    for (int x = 0; x < local.out.width; ++x) {
      const auto around = local.around(n, y, x);
      write(x, [&](int c) KINET_VECTOR_BODY { return around.value(c); });
    }
  });
}

void warp_and_concat(CpuStream& stream, const WarpAndConcat& args) {
  for_rows(stream, args.out, args.out.channels, [&](int n, int y) HWY_ATTR {
    const Pixels<float> out = args.out;
    for (const WarpAndConcat::Part& part : args.parts) {
      const Pixels<const float> image = part.x;  // Copies, so that no store can change them.
      const Pixels<const float> flow = part.flow;
      float* to = out.at(n, y, 0) + part.first_channel;
      const auto row = static_cast<float>(args.top + y);
      for (int x = 0; x < out.width; ++x, to += out.pitch) {
        if (!flow) {
          copy_floats(image.at(n, y, x), image.channels, to);
          continue;
        }
        const float* shift = flow.at(n, y, x);
        const auto source = corners_of(image, n, Between(row + shift[1], image.height),
                                       Between(static_cast<float>(x) + shift[0], image.width));
        for_vectors(image.channels, [&](int c, int left) KINET_VECTOR_BODY {
          const auto mix = [&](const Between& at, Vector low, Vector high) KINET_VECTOR_BODY {
            return hn::MulAdd(hn::Set(Floats(), at.fraction), high, hn::Set(Floats(), 1 - at.fraction) * low);
          };
          store(mix(source.y, mix(source.x, load(source.top_left + c, left), load(source.top_right + c, left)),
                    mix(source.x, load(source.bottom_left + c, left), load(source.bottom_right + c, left))),
                to + c, left);
        });
      }
    }
  });
}

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kinet::kernels {

KINET_DISPATCH(MeanOfPairs, mean_of_pairs)
KINET_DISPATCH(ReadFrames, read_frames)
KINET_DISPATCH(WarpAndConcat, warp_and_concat)
KINET_DISPATCH(BlendFrames, blend_frames)

}  // namespace kinet::kernels
#endif
