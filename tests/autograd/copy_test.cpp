#include <kinet/tests/autograd/op_harness.h>

#include <algorithm>
#include <cmath>

namespace kinet::testing {
namespace {

TEST(Ops, ConcatChannels) {
  check_op(
      {{{2, 3, 5, 4}}, {{2, 3, 5, 3}}},
      [](const Tensors& in) {
        return concat({in[0], in[1], in[0]});
      },
      [](const Arrays& in) {
        return Array::of({2, 3, 5, 11}, [&](int64_t n, int64_t y, int64_t x, int64_t c) {
          return c % 7 < 4 ? in[0](n, y, x, c % 7) : in[1](n, y, x, c - 4);
        });
      });
}

TEST(Ops, ConcatSamples) {
  check_op(
      {{{1, 3, 5, 2}}, {{2, 3, 5, 2}}}, [](const Tensors& in) { return concat(in, 0); },
      [](const Arrays& in) {
        return Array::of({3, 3, 5, 2},
                         [&](int64_t n, auto... rest) { return n < 1 ? in[0](n, rest...) : in[1](n - 1, rest...); });
      });
}

TEST(Ops, SliceAssignment) {
  check_op(
      {{{2, 3, 5, 7}}, {{2, 1, 5, 2}}, {{2}}},
      [](const Tensors& in) {
        Tensor out = clone(in[0]);
        assign(out.channels(1, 3), in[1]);
        accumulate(out.channels(2, 4), in[2]);
        fill(out.last_channels(1), 5);
        return out;
      },
      [](const Arrays& in) {
        return Array::of(in[0].shape, [&](int64_t n, int64_t y, int64_t x, int64_t c) {
          const double written = c == 1 || c == 2 ? in[1](n, y, x, c - 1) : c == 6 ? 5 : in[0](n, y, x, c);
          return written + (c == 2 || c == 3 ? in[2](0, 0, 0, c - 2) : 0);
        });
      });
}

TEST(Ops, AssignmentFromAnOverlappingView) {
  check_op(
      {{{1, 2, 3, 6}}},
      [](const Tensors& in) {
        Tensor out = clone(in[0]);
        assign(out.channels(1, 6), out.channels(0, 5));
        return out;
      },
      [](const Arrays& in) {
        return Array::of(in[0].shape, [&](int64_t n, int64_t y, int64_t x, int64_t c) {
          return in[0](n, y, x, std::max<int64_t>(c - 1, 0));
        });
      });
}

TEST(Ops, Pad) {
  for (const Border border : {Border::zeros, Border::replicate}) {
    check_op(
        {{{2, 3, 5, 2}}},
        [&](const Tensors& in) {
          return pad(in[0], {1, 2, 0, 3, border});
        },
        [&](const Arrays& in) {
          return Array::of({2, 6, 8, 2}, [&](int64_t n, int64_t y, int64_t x, int64_t c) {
            const int64_t row = std::clamp<int64_t>(y - 1, 0, 2);
            const int64_t column = std::min<int64_t>(x, 4);
            return border == Border::replicate || (row == y - 1 && column == x) ? in[0](n, row, column, c) : 0;
          });
        });
  }
}

TEST(Ops, CastRoundsToNearestAndSaturates) {
  const auto through = [](DType type, const std::vector<float>& values) {
    return cast(cast(Tensor::from(values, {std::ssize(values)}, tested()), type), DType::float32).to_vector();
  };
  using Floats = std::vector<float>;
  EXPECT_EQ(through(DType::uint8, {-3, 0.5F, 1.5F, 254.6F, 300, NAN}), (Floats{0, 0, 2, 255, 255, 0}));
  EXPECT_EQ(through(DType::float16, {2049, 2051, 65519, 65520, -0x1p-24F, 0x1p-25F}),
            (Floats{2048, 2052, 65504, INFINITY, -0x1p-24F, 0}));
  EXPECT_EQ(through(DType::bfloat16, {257, 259, -1.5F}), (Floats{256, 260, -1.5F}));
  EXPECT_EQ(through(DType::int32, {-2.5F, 1e20F}), (Floats{-2, 0x1p31F}));
}

}  // namespace
}  // namespace kinet::testing
