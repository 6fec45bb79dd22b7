
#include <kinet/kernels/cpu/support/dispatch.h>
#include <kinet/kernels/depthwise.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kinet/kernels/cpu/depthwise.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <kinet/kernels/cpu/support/depthwise-inl.h>
#include <kinet/kernels/cpu/support/rows-inl.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

HWY_INLINE void copy_pixels(const float* from, int64_t from_step, float* to, int64_t to_step, int count, int channels) {
  for (int i = 0; i < count; ++i, from += from_step, to += to_step) copy_floats(from, channels, to);
}

// The pixels of a column would all fight over a few sets of the cache, so each column is first copied to a row.
void filter_columns(CpuStream& stream, const Depthwise& args, const ChannelFilter& filter) {
  const Pixels<float>& out = args.out;
  const int channels = out.channels;
  const int64_t column = round_up<int64_t>(int64_t{out.height} * channels, cache_line);
  const Scratch<float> scratch(stream.pool(), 2 * column * stream.threads().threads());
  const int64_t count = int64_t{out.batch} * out.width;
  const int64_t grain = grain_for(column);
  stream.threads().run(ceil_div(count, grain), [&](int64_t task, int worker) HWY_ATTR {
    float* input = scratch.data() + 2 * column * worker;
    float* result = input + column;
    for (int64_t i = task * grain; i < std::min((task + 1) * grain, count); ++i) {
      const int64_t top = i / out.width * out.per_image() + i % out.width;
      const auto fetch = [&](const Pixels<const float>& image, float* to) KINET_VECTOR_BODY {
        copy_pixels(image.at(top), image.width * image.pitch, to, channels, out.height, channels);
        return to;
      };
      fetch(args.x, input);
      const bool adds_input = args.residual.data == args.x.data && args.residual.pitch == args.x.pitch;
      const float* residual = adds_input ? input : args.residual ? fetch(args.residual, result) : nullptr;
      filter({input, 1, out.height, 0, channels}, {0, 0, out.height, residual, channels, result, channels});
      copy_pixels(result, channels, out.at(top), out.width * out.pitch, out.height, channels);
    }
  });
}

void depthwise(CpuStream& stream, const Depthwise& args) {
  const ChannelFilter filter(args.weight, args.flipped, args.bias, args.gelu);
  if (args.weight.width == 1) return filter_columns(stream, args, filter);
  for_rows(stream, args.out, args.out.channels, [&](int n, int y) HWY_ATTR {
    filter(Plane::of(args.x, n), {y, 0, args.out.width, args.residual ? args.residual.at(n, y, 0) : nullptr,
                                  args.residual.pitch, args.out.at(n, y, 0), args.out.pitch});
  });
}

void depthwise_transposed(CpuStream& stream, const DepthwiseTransposed& args) {
  run_rows(stream, args, grain_for(args.x.channels));
}
void depthwise_strided(CpuStream& stream, const DepthwiseStrided& args) {
  run_rows(stream, args, grain_for(16 * args.d_x.channels));
}

/// The gradients of the taps and of the bias, as rows of whole vectors. A window that is a column goes down the image.
class TapGradients {
 public:
  explicit TapGradients(const DepthwiseWeightGradient& args)
      : args_(args),
        down_(args.d_weight.shape[2] == 1),
        rows_(static_cast<int>(args.d_weight.shape[down_ ? 2 : 1])),
        columns_(static_cast<int>(args.d_weight.shape[down_ ? 1 : 2])),
        span_((run - 1) * args.stride + columns_),
        pitch_(round_up(args.input.channels, lanes)),
        zeros_(pitch_) {}

  int64_t lines() const { return int64_t{args_.output.batch} * (down_ ? args_.output.width : args_.output.height); }
  int64_t size() const { return (int64_t{rows_} * columns_ + 1) * pitch_; }

  void sum_lines(int64_t begin, int64_t end, float* sums) const {
    std::fill_n(sums, size(), 0.0F);
    std::vector<const float*> pixels(run + rows_ * span_);
    const int64_t per_image = lines() / args_.output.batch;
    for (int64_t line = begin; line < end; ++line) {
      const auto plane = [&](const Pixels<const float>& image) {
        const Plane upright = Plane::of(image, static_cast<int>(line / per_image));
        return down_ ? upright.transposed() : upright;
      };
      const Plane output = plane(args_.output);
      const Plane input = plane(args_.input);
      const auto y = static_cast<int>(line % per_image);
      for (int x = 0; x < output.width; x += run) {
        output.list(y, x, 1, run, zeros_.data(), pixels.data());
        input.list(y * args_.stride - (down_ ? args_.pad_x : args_.pad_y),
                   x * args_.stride - (down_ ? args_.pad_y : args_.pad_x), rows_, span_, zeros_.data(),
                   pixels.data() + run);
        add_run(pixels.data(), sums);
      }
    }
  }

  void deliver(const float* sums) const {
    const auto& [data, shape, strides, type] = args_.d_weight;
    for (int tap = 0; tap < rows_ * columns_; ++tap, sums += pitch_) {
      float* to = data + tap / shape[2] * strides[1] + tap % shape[2] * strides[2];
      for (int c = 0; c < args_.input.channels; ++c) to[c * strides[3]] += sums[c];
    }
    for (int c = 0; args_.d_bias != nullptr && c < args_.input.channels; ++c) args_.d_bias[c] += sums[c];
  }

 private:
  static constexpr int run = 8;

  // `pixels` has a run of the output image, and then the rectangle of the input one that it meets.
  HWY_NOINLINE void add_run(const float* const* pixels, float* HWY_RESTRICT sums) const {
    const ptrdiff_t stride = args_.stride;
    for_vectors(args_.input.channels, [&](int c, int left) KINET_VECTOR_BODY {
      Vector output[run];
#pragma GCC unroll 8
      for (int m = 0; m < run; ++m) output[m] = load(pixels[m] + c, left);
      float* to = sums + c;
      const auto add = [&](const auto& term) KINET_VECTOR_BODY {
        Vector even = hn::Zero(Floats());
        Vector odd = even;
#pragma GCC unroll 4
        for (int m = 0; m < run; m += 2) even = term(m, even), odd = term(m + 1, odd);
        store(load(to) + (even + odd), to);
        to += pitch_;
      };
      for (ptrdiff_t i = 0; i < rows_; ++i) {
        const float* const* input = pixels + run + i * span_;
        for (int j = 0; j < columns_; ++j, ++input)
          add([&](int m, Vector sum)
                  KINET_VECTOR_BODY { return hn::MulAdd(output[m], load(input[m * stride] + c, left), sum); });
      }
      add([&](int m, Vector sum) KINET_VECTOR_BODY { return sum + output[m]; });
    });
  }

  const DepthwiseWeightGradient& args_;
  bool down_;
  int rows_, columns_, span_, pitch_;
  std::vector<float> zeros_;
};

// The pieces do not depend on the number of threads, and so neither does the result.
void depthwise_weight_gradient(CpuStream& stream, const DepthwiseWeightGradient& args) {
  const TapGradients gradients(args);
  const int64_t grain = ceil_div(gradients.lines(), std::clamp<int64_t>(args.output.count() / 128, 2, 64));
  const int64_t pieces = ceil_div(gradients.lines(), grain);
  const int64_t size = gradients.size();
  const Scratch<float> sums(stream.pool(), pieces * size);
  stream.for_ranges(gradients.lines(), grain, [&](int64_t begin, int64_t end) {
    gradients.sum_lines(begin, end, sums.data() + begin / grain * size);
  });
  for (int64_t piece = 1; piece < pieces; ++piece) {
    for (int64_t i = 0; i < size; i += lanes) store(load(&sums[i]) + load(&sums[piece * size + i]), &sums[i]);
  }
  gradients.deliver(sums.data());
}

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kinet::kernels {

KINET_DISPATCH(Depthwise, depthwise)
KINET_DISPATCH(DepthwiseTransposed, depthwise_transposed)
KINET_DISPATCH(DepthwiseStrided, depthwise_strided)
KINET_DISPATCH(DepthwiseWeightGradient, depthwise_weight_gradient)

}  // namespace kinet::kernels
#endif
