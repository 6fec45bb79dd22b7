#include <kinet/kernels/correlation.h>

#include <kinet/kernels/cuda/rows.cuh>

namespace kinet::kernels {

KINET_RUN_ROWS(WindowProducts)
KINET_RUN_ROWS(WindowProductsBackward)
KINET_RUN_ROWS(PickProducts)
KINET_RUN_ROWS(BlendWindow)
KINET_RUN_ROWS(BlendWindowBackward)

}  // namespace kinet::kernels
