#include <kinet/kernels/compose.h>
#include <kinet/kernels/frames.h>
#include <kinet/kernels/pixels.h>
#include <kinet/kernels/planes.h>
#include <kinet/kernels/variational.h>

#include <kinet/kernels/cuda/rows.cuh>

namespace kinet::kernels {

KINET_RUN_ROWS(UnpackPixels, args.from.bytes(args.out.count()) + args.out.bytes())
KINET_RUN_ROWS(PackPixels, args.x.bytes() + args.to.bytes(args.x.count()))
KINET_RUN_ROWS(UnpackPlanes, bytes_of(args.from, args.out))
KINET_RUN_ROWS(PackPlanes, bytes_of(args.x, args.to))
KINET_RUN_ROWS(Shrink, bytes_of(args.x, args.out))
KINET_RUN_ROWS(MatchBlocks, bytes_of(args.first, args.last))
KINET_RUN_ROWS(CountFastPixels, args.flow.bytes())
KINET_RUN_ROWS(FitFrame, bytes_of(args.frame, args.out))
// A frame has too few rows for a warp each to fill a card.
void run(CudaStream& stream, const ComposeFrame& args) {
  launch_rows<block_size>(stream,
                          {"ComposeFrame", bytes_of(args.pair.first, args.pair.last, args.pair.flow, args.mask,
                                                    args.made, args.bends.values, args.out)},
                          args);
}
void run(CudaStream& stream, const WarpSmoothly& args) {
  launch_rows<block_size>(stream, {"WarpSmoothly", bytes_of(args.image, args.flow, args.out)}, args);
}
void run(CudaStream& stream, const LineariseFlow& args) {
  launch_rows<block_size>(stream, {"LineariseFlow", bytes_of(args.first, args.warped, args.flow, args.equations)},
                          args);
}
void run(CudaStream& stream, const RelaxFlow& args) {
  launch_rows<block_size>(stream, {"RelaxFlow", bytes_of(args.equations, args.flow)}, args);
}

}  // namespace kinet::kernels
