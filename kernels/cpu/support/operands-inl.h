// Images as the products take them. The guard toggles, as in simd-inl.h.
#if defined(KINET_OPERANDS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KINET_OPERANDS_INL_H
#undef KINET_OPERANDS_INL_H
#else
#define KINET_OPERANDS_INL_H
#endif

#include <kinet/kernels/cpu/support/operands.h>
#include <kinet/kernels/cpu/support/pairs-inl.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

/// Joins the channels of `count` pixels from `first` on, as dense rows of floats or of pairs.
HWY_NOINLINE inline void write_operands(const Sources& sources, Operands kind, int64_t first, int64_t count,
                                        float* to) {
  const int64_t depth = depth_of(sources.channels(), kind);
  int offset = 0;
  for (const Pixels<const float> part :
       sources.parts) {  // NOLINT(performance-for-range-copy): no store changes a copy.
    for (int64_t i = 0; i < count; ++i) {
      if (kind == Operands::float32) {
        copy_floats(part.at(first + i), part.channels, to + i * depth + offset);
      } else {
        copy_floats(part.at(first + i), part.channels, reinterpret_cast<Rounded*>(to + i * depth) + offset);
      }
    }
    offset += part.channels;
  }
  for (int64_t i = 0; i < count && kind != Operands::float32; ++i) close_pairs(to + i * depth, offset);
}

/// A whole image of those rows. It is the source itself if that will do.
class OperandImage {
 public:
  OperandImage(CpuStream& stream, const Sources& sources, Operands kind)
      : pixels_(sources.parts[0]),
        copy_(stream.pool(), sources.are_operands(kind) ? 0 : pixels_.count() * depth_of(sources.channels(), kind)) {
    if (sources.are_operands(kind)) return;
    const int depth = depth_of(sources.channels(), kind);
    pixels_ = {copy_.data(), pixels_.batch, pixels_.height, pixels_.width, depth, depth};
    stream.for_ranges(pixels_.count(), grain_for(sources.channels()), [&](int64_t begin, int64_t end) {
      write_operands(sources, kind, begin, end - begin, copy_.data() + begin * depth);
    });
  }

  const Pixels<const float>& pixels() const { return pixels_; }

 private:
  Pixels<const float> pixels_;
  Scratch<float> copy_;
};

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
