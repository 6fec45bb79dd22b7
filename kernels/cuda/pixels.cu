#include <kinet/kernels/pixels.h>

#include <kinet/kernels/cuda/rows.cuh>

namespace kinet::kernels {

KINET_RUN_ROWS(UnpackPixels)
KINET_RUN_ROWS(PackPixels)

}  // namespace kinet::kernels
