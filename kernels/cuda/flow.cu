#include <kinet/kernels/flow.h>

#include <kinet/kernels/cuda/rows.cuh>

namespace kinet::kernels {

KINET_RUN_ROWS(PixelGrid)
KINET_RUN_ROWS(ConvexUpsample)
KINET_RUN_ROWS(ConvexUpsampleBackward)

}  // namespace kinet::kernels
