#include <kinet/kernels/cpu/support/dispatch.h>
#include <kinet/kernels/epilogue.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kinet/kernels/cpu/epilogue.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <kinet/kernels/cpu/support/epilogue-inl.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

void apply_epilogue(CpuStream& stream, const ApplyEpilogue& args) {
  stream.for_ranges(args.x.count(), grain_for(args.x.channels), [&](int64_t begin, int64_t end) HWY_ATTR {
    Finisher{args.epilogue, args.out}(args.x.at(begin), args.x.pitch,
                                      {begin, static_cast<int>(end - begin), 0, args.x.channels});
  });
}

HWY_NOINLINE void find_smooth_slopes(ActivationKind kind, const float* inputs, int count, float* slopes) {
  if (kind == ActivationKind::gelu) return write_gelu_gradient(inputs, nullptr, count, slopes, false);
  Nonlinearity{kind}.with_smooth([&](const auto& /*function*/, const auto& derivative) HWY_ATTR {
    KINET_SIMD()
    for (int i = 0; i < count; ++i) slopes[i] = derivative(inputs[i]);
  });
}

// Takes a copy, so that no store can change its fields. `sums` has the bias's row, the slope's, and a spare one.
HWY_NOINLINE void pass_pixels_back(const EpilogueBackward args, int64_t begin, int64_t end, float* sums,
                                   int64_t padded) {
  const bool rectifies = args.activation.rectifies();
  const bool smooth = args.activation && !rectifies;
  const bool is_relu = args.activation.is_relu();
  float* slope_sums = sums + padded;
  float* slopes = slope_sums + padded;
  std::fill_n(sums, 2 * padded, 0.0F);
  for (int64_t pixel = begin; pixel < end; ++pixel) {
    const float* d_out = args.d_out.at(pixel);
    const float* before = args.activation ? args.before.at(pixel) : nullptr;
    float* d_before = args.d_before ? args.d_before.at(pixel) : nullptr;
    float* d_residual = args.d_residual ? args.d_residual.at(pixel) : nullptr;
    if (smooth) find_smooth_slopes(args.activation.kind, before, args.d_out.channels, slopes);
    for_vectors(args.d_out.channels, [&](int c, int left) KINET_VECTOR_BODY {
      Vector gradient = load(d_out + c, left);
      if (rectifies) {
        const Vector input = load(before + c, left);
        const auto positive = hn::Gt(input, hn::Zero(Floats()));
        if (args.d_slope != nullptr)
          store(hn::MulAdd(hn::IfThenZeroElse(positive, input), gradient, load(slope_sums + c)), slope_sums + c);
        gradient = is_relu ? hn::IfThenElseZero(positive, gradient)
                           : hn::IfThenElse(positive, gradient, gradient * leaks_of(args.activation, c, left));
      }
      if (smooth) gradient = gradient * load(slopes + c, left);
      store(load(sums + c) + gradient, sums + c);
      if (d_before != nullptr) store(gradient, d_before + c, left);
      if (d_residual != nullptr) store(load(d_residual + c, left) + gradient, d_residual + c, left);
    });
  }
}

void epilogue_backward(CpuStream& stream, const EpilogueBackward& args) {
  const int channels = args.d_out.channels;
  const int64_t padded = round_up(channels, lanes);
  const int64_t grain = std::clamp<int64_t>(args.d_out.count() / 64, std::min<int64_t>(grain_for(channels), 512), 512);
  const int64_t pieces = ceil_div(args.d_out.count(), grain);
  const Scratch<float> sums(stream.pool(), pieces * 3 * padded);
  stream.for_ranges(args.d_out.count(), grain, [&](int64_t begin, int64_t end) {
    pass_pixels_back(args, begin, end, sums.data() + begin / grain * 3 * padded, padded);
  });
  const auto add_up = [&](float* to, int64_t offset) {
    for (int c = 0; to != nullptr && c < channels; ++c) {
      double total = 0;
      for (int64_t piece = 0; piece < pieces; ++piece) total += sums[piece * 3 * padded + offset + c];
      to[c] += static_cast<float>(total);
    }
  };
  add_up(args.d_bias, 0);
  add_up(args.d_slope, padded);
}

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kinet::kernels {

KINET_DISPATCH(ApplyEpilogue, apply_epilogue)
KINET_DISPATCH(EpilogueBackward, epilogue_backward)

}  // namespace kinet::kernels
#endif
