#include <kinet/kernels/splat.h>

#include <kinet/kernels/cuda/rows.cuh>

namespace kinet::kernels {

KINET_RUN_ROWS(Peaks)
KINET_RUN_ROWS(Spread)
KINET_RUN_ROWS(Collect)
KINET_RUN_ROWS(LandingBackward)
KINET_RUN_ROWS(Divisors)

}  // namespace kinet::kernels
