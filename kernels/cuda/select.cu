#include <kinet/kernels/indexing.h>
#include <kinet/kernels/select.h>

#include <kinet/kernels/cuda/rows.cuh>
#include <kinet/kernels/cuda/vec8.cuh>

namespace kinet::kernels {
namespace {

__global__ void __launch_bounds__(block_size, streaming_blocks) max_pool_kernel(MaxPool args, Vec8Grid vec8s) {
  vec8s.for_each([&](int64_t pixel, int c) {
    const auto at = vec8s.place(pixel);
    const auto best_of_row = [&](int y) {
      const int64_t left = (int64_t{at.n} * args.input.height + y) * args.input.width + 2 * at.x;
      const RawVec8 raw = fetch(args.input, left + 1, c);
      const Vec8 first = load(args.input, left, c);
      const Vec8 second = raw.widen(args.input.type);
      return Vec8::from([&](int i) { return MaxPool::better(first[i], second[i]); });
    };
    const Vec8 top = best_of_row(2 * at.y);
    const Vec8 bottom = best_of_row(2 * at.y + 1);
    store(Vec8::from([&](int i) { return MaxPool::better(top[i], bottom[i]); }), args.output, pixel, c);
  });
}

}  // namespace

void run(CudaStream& stream, const MaxPool& args) {
  const int64_t bytes = bytes_of(args.input, args.output, args.d_output) + args.d_input.bytes_to_add();
  if (!args.output) return launch_rows(stream, {"max_pool_backward", bytes}, args);
  const Vec8Grid vec8s(args.output);
  launch(stream, {"max_pool", bytes}, max_pool_kernel, vec8s.grid(), args, vec8s);
}

KINET_RUN_ROWS(Pool, bytes_of(args.from, args.winners, args.to))
KINET_RUN_ROWS(Gather, args.out ? 2 * args.out.bytes() : 3 * args.from.bytes())
KINET_RUN_ROWS(RankChannels, args.x.bytes())
KINET_RUN_ROWS(LogSoftmax, bytes_of(args.x, args.d_out, args.out))
KINET_RUN_ROWS(Generate, 4 * args.count)
KINET_RUN_ROWS(PickPixels, args.places.bytes() + 2 * args.out.bytes() + 3 * args.d_out.bytes())

}  // namespace kinet::kernels
