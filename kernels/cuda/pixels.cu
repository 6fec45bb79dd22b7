#include <kinet/kernels/frames.h>
#include <kinet/kernels/interpolation.h>
#include <kinet/kernels/pixels.h>
#include <kinet/kernels/planes.h>
#include <kinet/kernels/variational.h>

#include <kinet/kernels/cuda/packets.cuh>

namespace kinet::kernels {
namespace packets {
// clang-format off
#include <kinet/kernels/packets/sampling-inl.h>
#include <kinet/kernels/packets/frame_pair-inl.h>
#include <kinet/kernels/packets/stillness-inl.h>
#include <kinet/kernels/packets/compose-inl.h>
#include <kinet/kernels/packets/variational-inl.h>
// clang-format on
}  // namespace packets

KINET_RUN_LONG_ROWS(UnpackPixels, args.from.bytes(args.out.count()) + args.out.bytes())
KINET_RUN_LONG_ROWS(PackPixels, args.x.bytes() + args.to.bytes(args.x.count()))
KINET_RUN_LONG_ROWS(UnpackPlanes, bytes_of(args.from, args.out))
KINET_RUN_LONG_ROWS(PackPlanes, bytes_of(args.x, args.to))
KINET_RUN_PACKETS(CompareFrames, bytes_of(args.frames[0], args.frames[1], args.frames[2], args.frames[3], args.out))
KINET_RUN_PACKETS(CheckFlow, bytes_of(args.pair.first, args.pair.last, args.pair.flow, args.out))
KINET_RUN_LONG_ROWS(CountFastPixels, args.flow.bytes())
KINET_RUN_LONG_ROWS(FitFrame, bytes_of(args.frame, args.out))
KINET_RUN_PACKETS(ComposeFrame,
                  bytes_of(args.pair.first, args.pair.last, args.pair.flow, args.mask, args.shown.first,
                           args.shown.last, args.shown.predicted, args.corrections.values, args.still.pixels, args.out))
KINET_RUN_PACKETS(WarpSmoothly, bytes_of(args.image, args.flow, args.out))
KINET_RUN_PACKETS(LineariseFlow, bytes_of(args.first, args.warped, args.flow, args.out))
KINET_RUN_LONG_ROWS(RelaxFlow, bytes_of(args.equations, args.flow))

void run(CudaStream& stream, const Shrink& args) {
  const KernelCost cost("Shrink", bytes_of(args.x, args.out));
  if (args.factor < 8) return launch_rows<2>(stream, cost, args);
  if (args.factor <= warp_size / 2) return launch_rows<8>(stream, cost, args);
  launch_rows(stream, cost, args);
}

}  // namespace kinet::kernels
