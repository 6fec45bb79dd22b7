#include <kinet/kernels/cpu/conv/pass.h>
#include <kinet/kernels/cpu/support/dispatch.h>
#include <kinet/kernels/deform.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kinet/kernels/cpu/conv/deform.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <kinet/kernels/cpu/conv/filters-inl.h>
#include <kinet/kernels/cpu/support/rows-inl.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

HWY_NOINLINE __attribute__((flatten)) void fill_columns(const SampleColumns& args) {
  const SampleColumns local = args;  // So that no store can change its fields.
  for (int64_t row = 0; row < local.columns.count; ++row) local.row(row, VectorLanes());
}

// Each thread samples a few columns, and multiplies them while they are in its cache.
void deform_conv(CpuStream& stream, const DeformConv& args) {
  const Deformation& deformation = args.deformation;
  const int64_t depth = deformation.depth();
  const Filters filters(stream, args.packing, Pass::plain({1, 1, 1}, args.weight, depth), static_cast<int>(depth),
                        args.out.channels);
  const int64_t bands = stream.grain_to_share(ceil_div<int64_t>(args.out.count(), whole_rows), depth <= 1024 ? 2 : 1);
  const int64_t tile = std::min<int64_t>(bands * whole_rows, args.most_columns);
  const Scratch<float> scratch(stream.pool(), tile * depth * stream.threads().threads());
  stream.threads().run(ceil_div(args.out.count(), tile), [&](int64_t index, int worker) HWY_ATTR {
    const Columns<float> columns{scratch.data() + worker * tile * depth, index * tile,
                                 std::min(tile, args.out.count() - index * tile)};
    // A column is rounded at once, and the next one begins behind its pairs.
    for (int64_t i = 0; i < columns.count; ++i) {
      float* column = columns.data + i * filters.depth();
      fill_columns({deformation, {column, columns.first + i, 1}});
      if (filters.is_paired()) make_pairs(column, static_cast<int>(depth), column);
    }
    filters.multiply_operands({columns.data, filters.depth(), static_cast<int>(columns.count)},
                              {args.epilogue, args.out}, columns.first);
  });
}

void sample_columns(CpuStream& stream, const SampleColumns& args) {
  run_rows(stream, args, grain_for(args.deformation.depth()));
}
void spread_columns(CpuStream& stream, const DeformationBackward& args) {
  const int64_t pixels = std::min(args.deformation.mask.per_image(), args.d_columns.count);
  for_channel_groups(
      stream, args.d_columns.count / pixels,
      args.deformation.group_size(), [&](int64_t n, int begin, int end) HWY_ATTR __attribute__((flatten)) {
        const DeformationBackward local = args;  // So that no store can change its fields.
        for (int64_t index = n * pixels; index < (n + 1) * pixels; ++index) {
          local.deformation.for_samples(local.d_columns.first + index, [&](const Deformation::Sample& s) HWY_ATTR {
            const float* from = local.d_columns.data + index * local.deformation.depth() + s.column + begin;
            for (int i = 0; i < 4 && s.inside(); ++i) {
              const float weight = s.weight(i);
              float* to = s.corner(local.d_x, i) + begin;
              for_vectors(weight != 0 ? end - begin : 0, [&](int c, int left) KINET_VECTOR_BODY {
                store(hn::MulAdd(hn::Set(Floats(), weight), load(from + c, left), load(to + c, left)), to + c, left);
              });
            }
          });
        }
      });
}
void deformation_backward(CpuStream& stream, const DeformationBackward& args) {
  if (args.d_x) spread_columns(stream, args);
  if (args.d_offset || args.d_mask) run_rows(stream, args, grain_for(args.deformation.depth()));
}

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kinet::kernels {

KINET_DISPATCH(DeformConv, deform_conv)
KINET_DISPATCH(SampleColumns, sample_columns)
KINET_DISPATCH(DeformationBackward, deformation_backward)

}  // namespace kinet::kernels
#endif
