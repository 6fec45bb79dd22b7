#include <kinet/kernels/deform.h>
#include <kinet/kernels/matmul.h>

#include <kinet/kernels/cuda/rows.cuh>

namespace kinet::kernels {

KINET_RUN_ROWS(SampleColumns)
KINET_RUN_ROWS(SpreadColumns)
KINET_RUN_ROWS(DeformationBackward)

void run(CudaStream& stream, const DeformConv& args) {
  const int depth = args.deformation.depth();
  const int filters = args.out.channels;
  const Scratch<float> columns(stream.pool(), lesser(args.most_columns, args.out.count()) * depth);
  for_column_runs(args.out, args.most_columns, [&](int64_t first, int64_t count) {
    const auto rows = static_cast<int>(count);
    run(stream, SampleColumns{args.deformation, {columns.data(), first, count}});
    run(stream, Matmul{.batch = 1,
                       .a = {columns.data(), rows, depth, depth},
                       .b = Matrices<const float>{args.weight, filters, depth, depth}.transpose(),
                       .out = {args.out.at(first), rows, filters, args.out.pitch}});
  });
  run(stream, ApplyEpilogue{.x = args.out.readable(), .epilogue = args.epilogue, .out = args.out});
}

}  // namespace kinet::kernels
