#include <kinet/kernels/norm.h>

#include <kinet/kernels/cuda/rows.cuh>

namespace kinet::kernels {

KINET_RUN_ROWS(Softmax)
KINET_RUN_ROWS(SoftmaxBackward)
KINET_RUN_ROWS(LayerNorm)
KINET_RUN_ROWS(ChannelSums)
KINET_RUN_ROWS(GroupMoments)
KINET_RUN_ROWS(GroupMomentsBackward)
KINET_RUN_ROWS(ApplyMoments)

}  // namespace kinet::kernels
