// Vector helpers. The guard toggles, so that the file is read once per instruction set.
#if defined(KINET_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KINET_SIMD_INL_H
#undef KINET_SIMD_INL_H
#else
#define KINET_SIMD_INL_H
#endif

#include <hwy/highway.h>
#include <kinet/kernels/epilogue.h>

#include <algorithm>
#include <array>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
/// A constant, because the build leaves out instruction sets whose vectors have no fixed size.
constexpr int lanes = static_cast<int>(hn::MaxLanes(Floats()));

/// The first `count` floats, or a whole vector if there are more. Touches nothing beyond them.
HWY_INLINE Vector load(const float* from, int count = lanes) {
  if (count >= lanes) return hn::LoadU(Floats(), from);
#if HWY_MEM_OPS_MIGHT_FAULT
  std::array<float, lanes> part{};
  std::copy_n(from, count, part.data());
  return hn::LoadU(Floats(), part.data());
#else
  return hn::MaskedLoad(hn::FirstN(Floats(), count), Floats(), from);
#endif
}

HWY_INLINE void store(Vector value, float* to, int count = lanes) {
  if (count >= lanes) return hn::StoreU(value, Floats(), to);
#if HWY_MEM_OPS_MIGHT_FAULT
  std::array<float, lanes> part;
  hn::StoreU(value, Floats(), part.data());
  std::copy_n(part.data(), count, to);
#else
  hn::BlendedStore(value, hn::FirstN(Floats(), count), Floats(), to);
#endif
}

/// Passes `count` values through the epilogue into `out`, from channel `first` of `pixel` on.
HWY_INLINE void finish_pixel(const float* values, const Epilogue& epilogue, const Pixels<float>& out, int64_t pixel,
                             int first, int count) {
  for (int done = 0; done < count; done += lanes) {
    const int c = first + done;
    const int left = count - done;
    Vector value = load(values + done, left);
    if (epilogue.bias != nullptr) value = hn::Add(value, load(epilogue.bias + c, left));
    if (epilogue.residual) value = hn::Add(value, load(epilogue.residual.at(pixel) + c, left));
    if (epilogue.before) store(value, epilogue.before.at(pixel) + c, left);
    if (epilogue.slope != nullptr) {
      value = hn::IfThenElse(hn::Gt(value, hn::Zero(Floats())), value, hn::Mul(value, load(epilogue.slope + c, left)));
    }
    store(value, out.at(pixel) + c, left);
  }
}

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
