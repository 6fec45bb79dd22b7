#include <kinet/kernels/select.h>

#include <kinet/kernels/cuda/rows.cuh>

namespace kinet::kernels {

KINET_RUN_ROWS(MaxPool)
KINET_RUN_ROWS(PickPixels)

}  // namespace kinet::kernels
