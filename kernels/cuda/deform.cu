#include <kinet/kernels/deform.h>
#include <kinet/kernels/matmul.h>

#include <kinet/kernels/cuda/rows.cuh>
#include <kinet/kernels/cuda/vec8.cuh>

namespace kinet::kernels {
namespace {

/// Numbers the vec8s of the columns: by pixel, tap row, tap column, group and vec8 of the group.
struct ColumnVectors {
  int64_t count;
  int group_size;
  Divisor vec8s, groups, width, height;
  Places place;
};

__global__ void __launch_bounds__(block_size, resident_blocks)
    sample_columns_kernel(SampleColumns args, ColumnVectors all) {
  const Deformation& deformation = args.deformation;
  for (int64_t index : grid_stride_x(all.count)) {
    const int c = vec8_size * static_cast<int>(all.vec8s.split(index));
    const auto group = static_cast<int>(all.groups.split(index));
    const auto j = static_cast<int>(all.width.split(index));
    const auto i = static_cast<int>(all.height.split(index));
    const int64_t pixel = args.columns.first + index;
    const Deformation::Sample s = deformation.sample(pixel, all.place(pixel), group, all.group_size, i, j);
    // In 16 bits, an offset that is not finite comes from an overflow, which must reach the result to be noticed.
    const float spoiled = is_half(deformation.x.type) ? 0 * deformation.offset(pixel, 2 * s.entry) +
                                                            0 * deformation.offset(pixel, 2 * s.entry + 1)
                                                      : 0;
    Vec8 sum = Vec8::from([&](int /*e*/) { return spoiled; });
    if (s.inside()) {
      RawVec8 corners[4];
      KINET_UNROLL
      for (int k = 0; k < 4; ++k) corners[k] = fetch(s.corner(elements(deformation.x), k) + c, all.group_size - c);
      KINET_UNROLL
      for (int k = 0; k < 4; ++k) {
        const Vec8 values = corners[k].widen(deformation.x.type);
        sum = Vec8::from([&](int e) { return sum[e] + s.weight(k) * values[e]; });
      }
    }
    store(sum, elements(deformation.as_pixels(args.columns)).at(index) + (s.column + c), all.group_size - c);
  }
}

template <class T>
int64_t column_bytes(const Deformation& deformation, const Columns<T>& columns) {
  return deformation.bytes(columns.count) + deformation.as_pixels(columns).bytes();
}

template <class T>
Activations<T> run_of(const Activations<T>& image, int64_t first, int count) {
  if (!image) return {};
  return {{advance(image.data, image.type, first * image.pitch), 1, 1, count, image.channels, image.pitch}, image.type};
}

}  // namespace

KINET_RUN_ROWS(SpreadColumns, column_bytes(args.deformation, args.d_columns) + 2 * args.d_x.bytes())
KINET_RUN_ROWS(DeformationBackward,
               column_bytes(args.deformation, args.d_columns) + 2 * bytes_of(args.d_offset, args.d_mask))

void run(CudaStream& stream, const SampleColumns& args) {
  const auto& [x, offset, mask, window, dilation, groups] = args.deformation;
  const int size = args.deformation.group_size();
  const ColumnVectors all{args.columns.count * window.height * window.width * groups * vec8s_in(size),
                          size,
                          Divisor(vec8s_in(size)),
                          Divisor(groups),
                          Divisor(window.width),
                          Divisor(window.height),
                          Places(mask)};
  launch(stream, {"sample_columns", column_bytes(args.deformation, args.columns)}, sample_columns_kernel,
         Grid::over(all.count), args, all);
}

void run(CudaStream& stream, const DeformConv& args) {
  const int depth = args.deformation.depth();
  const int filters = args.out.channels;
  const Scratch<std::byte> scratch(
      stream.pool(), lesser(args.most_columns, args.out.count()) * depth * size_of(args.deformation.x.type));
  // cuBLAS writes the type that it reads.
  const bool in_place = args.weight_16bit || args.out.type == DType::float32;
  const Scratch<float> wider(stream.pool(), in_place ? 0 : args.out.count() * filters);
  const Activations<float> sums =
      in_place ? args.out
               : Activations<float>{{wider.data(), args.out.batch, args.out.height, args.out.width, filters, filters}};
  for_column_runs(args.out, args.most_columns, [&](int64_t first, int64_t count) {
    const auto rows = static_cast<int>(count);
    const Columns<float> columns{reinterpret_cast<float*>(scratch.data()), first, count};
    run(stream, SampleColumns{args.deformation, columns});
    if (args.weight_16bit) {
      const Epilogue& epilogue = args.epilogue;
      return run(
          stream,
          Conv{{.x = args.deformation.as_pixels(columns).readable(),
                .window = {1, 1, 1, 0, 0},
                .epilogue = {epilogue.bias, run_of(epilogue.residual, first, rows), epilogue.activation,
                             run_of(epilogue.before, first, rows)},
                .out = run_of(args.out, first, rows),
                .weight_16bit = {{args.weight_16bit.data, filters, 1, 1, depth, depth}, args.weight_16bit.type}}});
    }
    run(stream, Matmul{.batch = 1,
                       .a = {columns.data, rows, depth, depth},
                       .b = Matrices<const float>{args.weight, filters, depth, depth}.transpose(),
                       .out = {sums.at(first), rows, filters, sums.pitch}});
  });
  if (!args.weight_16bit) run(stream, ApplyEpilogue{.x = sums.readable(), .epilogue = args.epilogue, .out = args.out});
}

}  // namespace kinet::kernels
