// Activations, and what else follows a convolution. The guard toggles, as in simd-inl.h.
#if defined(KINET_EPILOGUE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KINET_EPILOGUE_INL_H
#undef KINET_EPILOGUE_INL_H
#else
#define KINET_EPILOGUE_INL_H
#endif

#include <kinet/kernels/cpu/support/gelu-inl.h>
#include <kinet/kernels/epilogue.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

/// Applies an activation that is no rectifier, in place.
HWY_NOINLINE inline void apply_smooth(ActivationKind kind, float* values, int64_t count) {
  if (kind == ActivationKind::gelu) return write_gelu(values, count, values);
  Nonlinearity{kind}.with_smooth([&](const auto& function, const auto& /*derivative*/) HWY_ATTR {
    KINET_SIMD()
    for (int64_t i = 0; i < count; ++i) values[i] = function(values[i]);
  });
}

/// What a rectifier multiplies negative values by, from channel c on.
HWY_INLINE Vector leaks_of(const Nonlinearity& activation, int c, int count) {
  return activation.slope != nullptr ? load(activation.slope + c, count) : hn::Set(Floats(), activation.leak);
}

/// Some channels of evenly spaced pixels.
struct PixelRun {
  int64_t pixel;
  int count;
  int first_channel;
  int channels;
  int step = 1;
};

/// Passes values through an epilogue into an image.
struct Finisher {
  Epilogue epilogue;
  Pixels<float> out;

  /// The values of one pixel are `pitch` after those of the one before.
  HWY_INLINE void operator()(const float* values, int64_t pitch, const PixelRun& run) const {
    write(values, pitch, run);
    smooth(run);
  }

  /// All but a smooth activation, which is quicker on whole pixels.
  HWY_INLINE void write(const float* values, int64_t pitch, const PixelRun& run) const {
    if (epilogue.activation.is_relu()) return write_with<Rectifier::relu>(values, pitch, run);
    epilogue.activation.rectifies() ? write_with<Rectifier::leaky>(values, pitch, run)
                                    : write_with<Rectifier::none>(values, pitch, run);
  }

  HWY_INLINE void smooth(const PixelRun& run) const {
    const Nonlinearity& activation = epilogue.activation;
    if (!activation || activation.rectifies()) return;
    const bool dense = run.step * out.pitch == run.channels;
    for (int64_t i = 0; i < (dense ? 1 : run.count); ++i) {
      apply_smooth(activation.kind, out.at(run.pixel + i * run.step) + run.first_channel,
                   int64_t{run.channels} * (dense ? run.count : 1));
    }
  }

  enum class Rectifier : uint8_t { none, relu, leaky };

  template <Rectifier Kind>
  HWY_NOINLINE void write_with(const float* values, int64_t pitch, const PixelRun run) const {
    const int first = run.first_channel;
    const float* bias = epilogue.bias != nullptr ? epilogue.bias + first : nullptr;
    const Nonlinearity activation = epilogue.activation;  // A copy, so that no store can change its fields.
    for (int64_t i = 0, pixel = run.pixel; i < run.count; ++i, pixel += run.step, values += pitch) {
      const float* residual = epilogue.residual ? epilogue.residual.at(pixel) + first : nullptr;
      float* before = epilogue.before ? epilogue.before.at(pixel) + first : nullptr;
      float* to = out.at(pixel) + first;
      for_vectors(run.channels, [&](int c, int left) KINET_VECTOR_BODY {
        Vector value = load(values + c, left);
        if (bias != nullptr) value = value + load(bias + c, left);
        if (residual != nullptr) value = value + load(residual + c, left);
        if (before != nullptr) store(value, before + c, left);
        if (Kind == Rectifier::relu) value = hn::IfThenZeroElse(hn::Lt(value, hn::Zero(Floats())), value);
        if (Kind == Rectifier::leaky)
          value =
              hn::IfThenElse(hn::Gt(value, hn::Zero(Floats())), value, value * leaks_of(activation, first + c, left));
        store(value, to + c, left);
      });
    }
  }
};

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
