#include <kinet/kernels/deform.h>
#include <kinet/kernels/matmul.h>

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

constexpr int sample_lanes = 8;

// Eight lanes take a sample. They read its gradient and its corners once, for all three results.
__global__ void __launch_bounds__(block_size, resident_blocks)
    deformation_backward_kernel(DeformationBackward args, ColumnVectors all) {
  const Deformation& deformation = args.deformation;
  for (const int64_t sample : grid_stride_y(round_up<int64_t>(all.count, block_size / sample_lanes))) {
    int64_t index = lesser(sample, all.count - 1);  // Idle lanes still join the shuffles.
    const auto group = static_cast<int>(all.groups.split(index));
    const auto j = static_cast<int>(all.width.split(index));
    const auto i = static_cast<int>(all.height.split(index));
    const int64_t pixel = args.d_columns.first + index;
    const Deformation::Sample s = deformation.sample(pixel, all.place(pixel), group, all.group_size, i, j);
    const int channels = sample < all.count && s.inside() ? all.group_size : 0;
    float products[4] = {};
    for (auto c = static_cast<int>(threadIdx.x * vec8_size); c < channels; c += sample_lanes * vec8_size) {
      RawVec8 corners[4];
      KINET_UNROLL
      for (int k = 0; k < 4; ++k) corners[k] = fetch(s.corner(elements(deformation.x), k) + c, channels - c);
      const Vec8 gradient =
          load(elements(deformation.as_pixels(args.d_columns)).at(index) + (s.column + c), channels - c);
      KINET_UNROLL
      for (int k = 0; k < 4; ++k) {
        const Vec8 values = corners[k].widen(deformation.x.type);
        KINET_UNROLL
        for (int e = 0; e < vec8_size; ++e) products[k] += gradient[e] * values[e];
        if (args.d_x && s.weight(k) != 0)
          add_atomically(Vec8::from([&](int e) { return s.weight(k) * gradient[e]; }), s.corner(args.d_x, k) + c,
                         channels - c);
      }
    }
    KINET_UNROLL
    for (int k = 0; k < 12; ++k) products[k % 4] += __shfl_xor_sync(0xFFFFFFFFU, products[k % 4], 1 << k / 4);
    if (threadIdx.x == 0 && channels > 0) args.add_to_deformation(pixel, s, products);
  }
}

ColumnVectors vectors_of(const Deformation& deformation, int64_t columns, int vec8s) {
  const auto& [x, offset, mask, window, dilation, groups] = deformation;
  return {columns * window.height * window.width * groups * vec8s,
          deformation.group_size(),
          Divisor(vec8s),
          Divisor(groups),
          Divisor(window.width),
          Divisor(window.height),
          Places(mask)};
}

template <class T>
int64_t column_bytes(const Deformation& deformation, const Columns<T>& columns) {
  return deformation.bytes(columns.count) + deformation.as_pixels(columns).bytes();
}

}  // namespace

void run(CudaStream& stream, const DeformationBackward& args) {
  const ColumnVectors all = vectors_of(args.deformation, args.d_columns.count, 1);
  const int64_t gradients =
      bytes_of(args.d_x, args.d_offset, args.d_mask) / args.deformation.mask.count() * args.d_columns.count;
  launch(stream, {"deformation_backward", column_bytes(args.deformation, args.d_columns) + 2 * gradients},
         deformation_backward_kernel, Grid::over(sample_lanes, all.count), args, all);
}

void run(CudaStream& stream, const SampleColumns& args) {
  const ColumnVectors all = vectors_of(args.deformation, args.columns.count, vec8s_in(args.deformation.group_size()));
  launch(stream, {"sample_columns", column_bytes(args.deformation, args.columns)}, sample_columns_kernel,
         Grid::over(all.count), args, all);
}

void run(CudaStream& stream, const DeformConv& args) {
  const int depth = args.deformation.depth();
  const int filters = args.out.channels;
  const Scratch<std::byte> scratch(
      stream.pool(), lesser(args.most_columns, args.out.count()) * depth * size_of(args.deformation.x.type));
  const DType type = args.deformation.x.type;
  const bool in_place = args.out.type == DType::float32;  // The epilogue comes before any rounding.
  const Scratch<float> wider(stream.pool(), in_place ? 0 : args.out.count() * filters);
  const Activations<float> sums =
      in_place ? args.out
               : Activations<float>{{wider.data(), args.out.batch, args.out.height, args.out.width, filters, filters}};
  for_column_runs(args.out, args.most_columns, [&](int64_t first, int64_t count) {
    const auto rows = static_cast<int>(count);
    const Columns<float> columns{reinterpret_cast<float*>(scratch.data()), first, count};
    run(stream, SampleColumns{args.deformation, columns});
    const auto matrix = [&](const float* data, int height) {
      return Matrices<const float>{.data = data, .rows = height, .columns = depth, .pitch = depth, .type = type};
    };
    run(stream, Matmul{.batch = 1,
                       .a = matrix(columns.data, rows),
                       .b = matrix(args.filters.data, filters).transpose(),
                       .out = {sums.at(first), rows, filters, sums.pitch}});
  });
  run(stream, ApplyEpilogue{.x = sums.readable(), .epilogue = args.epilogue, .out = args.out});
}

}  // namespace kinet::kernels
