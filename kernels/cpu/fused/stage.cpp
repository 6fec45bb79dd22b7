#include <kinet/kernels/cpu/conv/pass.h>
#include <kinet/kernels/cpu/support/dispatch.h>
#include <kinet/kernels/depthwise.h>
#include <kinet/kernels/fused/stage.h>

#include <optional>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kinet/kernels/cpu/fused/stage.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <kinet/kernels/cpu/conv/filters-inl.h>
#include <kinet/kernels/cpu/support/depthwise-inl.h>

HWY_BEFORE_NAMESPACE();
namespace kinet::kernels::HWY_NAMESPACE {

/// One branch of a pass, a band of pixels at a time. Its widths are whole vectors.
class StageBranch {
 public:
  static constexpr int band = 48;
  static_assert(band % whole_rows == 0 && band % StagePass::tile_pixels == 0 && band % lanes == 0);

  /// The floats of scratch memory that a band needs.
  static int64_t scratch_for(int width) { return int64_t{band} * 8 * width; }

  StageBranch(CpuStream& stream, const StagePass& pass, const StagePass::Branch& branch)
      : pass_(pass),
        branch_(branch),
        width_(branch.x.channels),
        first_(packed(stream, branch.first)),
        second_(packed(stream, branch.second)),
        last_(packed(stream, branch.last)) {
    if (branch.maps) taps_.emplace(branch.taps.weight, false, branch.taps.bias, pass.start == StagePass::feed);
  }

  void run(int n, int64_t within, float* scratch) const {
    const int64_t size = int64_t{band} * width_;
    const Band at{n,
                  within,
                  n * branch_.x.per_image() + within,
                  static_cast<int>(std::min<int64_t>(band, branch_.x.per_image() - within)),
                  scratch,
                  scratch + size,
                  scratch + 2 * size,
                  scratch + 4 * size};
    Pixels<const float> x = from(branch_.x, at);
    if (taps_) x = advance(at, *taps_);
    if (branch_.sums) return write_sums(at, x);
    const Pixels<float> out = from(branch_.out, at);
    const Pixels<float> normalised = last_ ? rows(at.narrow, width_) : out;
    normalise(at, x, pass_.normalises_x && pass_.start != StagePass::attend, nullptr, normalised);
    const Finisher finisher{{.bias = branch_.last.bias, .activation = branch_.activation}, out};
    if (last_) last_->multiply({at.narrow, width_, at.count}, at.narrow, finisher, 0, {out.at(0), out.at(at.count)});
    if (!last_) finisher(out.data, out.pitch, {0, at.count, 0, width_});
    if (branch_.gate) apply_gate(at, out);
  }

 private:
  struct Band {
    int n;
    int64_t within;  // Its first pixel in the image, and in the batch.
    int64_t pixel;
    int count;
    float *x, *narrow, *spare, *wide;
  };

  static std::optional<Filters> packed(CpuStream& stream, const Pointwise& layer) {
    const Activations<const float>& weight = layer.weight;
    if (!weight) return {};
    return Filters(stream, layer.packing, {{1, 1, 1}, weight.data, {weight.pitch, 0, 0, 1}}, weight.channels,
                   weight.batch);
  }

  template <class T>
  static Pixels<T> from(const Pixels<T>& image, const Band& at) {
    return {image.at(at.pixel), 1, 1, at.count, image.channels, image.pitch};
  }
  static Pixels<float> rows(float* data, int channels) { return {data, 1, 1, band, channels, channels}; }

  // Gives the new x.
  Pixels<const float> advance(const Band& at, const ChannelFilter& taps) const {
    const bool attends = pass_.start == StagePass::attend;
    const Pixels<const float>& maps = branch_.maps;
    for (int done = 0; done < at.count;) {
      const auto x = static_cast<int>((at.within + done) % maps.width);
      const int count = std::min(maps.width - x, at.count - done);
      taps(Plane::of(maps, at.n),
           {static_cast<int>((at.within + done) / maps.width), x, count, attends ? maps.at(at.pixel + done) : nullptr,
            maps.pitch, at.wide + int64_t{done} * maps.channels, maps.channels});
      done += count;
    }
    InputRows input{at.wide, maps.channels, at.count};
    if (attends && first_) {
      first_->multiply(input, at.spare, {{branch_.first.bias, {from(branch_.entering, at)}}, rows(at.x, width_)}, 0);
      input.data = at.x;
    }
    if (second_) second_->multiply(input, at.spare, {{branch_.second.bias}, rows(at.narrow, width_)}, 0);
    const Pixels<float> next = branch_.next_x ? from(branch_.next_x, at) : rows(at.x, width_);
    Pixels<const float> x = from(branch_.x, at);
    const Pixels<float> normalised = rows(at.spare, width_);
    if (attends) {
      float* once = normalised.at(band);
      normalise(at, x, pass_.normalises_x, once, normalised);
      if (pass_.normalises_x) x = rows(once, width_).readable();
    }
    for (int64_t i = 0; i < at.count; ++i) {
      const float* change = at.narrow + i * width_;
      float* to = next.at(i);
      for (int c = 0; c < width_; c += lanes) {
        const Vector step = attends ? load(change + c) + load(normalised.at(i) + c) : load(change + c);
        store(hn::MulAdd(load(branch_.scale + c), step, load(x.at(i) + c)), to + c);
      }
    }
    return next.readable();
  }

  // A norm's result has the mean 0 and the variance 1 - epsilon gain^2. This is the gain of a second norm.
  HWY_INLINE Vector gain_again(Vector gain) const {
    const Vector epsilon = hn::Set(Floats(), pass_.epsilon);
    const Vector one = hn::Set(Floats(), 1);
    return one / hn::Sqrt(hn::Max(one - epsilon * gain * gain, hn::Zero(Floats())) + epsilon);
  }

  struct PixelMoments {
    std::array<float, band> means, gains, gains_again;
  };

  // A vector of pixels at a time, which share the shuffles and the root.
  HWY_NOINLINE void measure(const Pixels<const float> x, int count, PixelMoments& to) const {
    const int width = width_;
    const Vector share = hn::Set(Floats(), 1 / static_cast<float>(width));
    for (int first = 0; first < count; first += lanes) {
      const auto mean_of = [&](const auto& add) KINET_VECTOR_BODY {
        return share * sums_of_lanes([&](int lane) KINET_VECTOR_BODY {
                 const int i = std::min(first + lane, count - 1);
                 Vector sum = hn::Zero(Floats());
                 for (int c = 0; c < width; c += lanes) sum = add(sum, i, load(x.at(i) + c));
                 return sum;
               });
      };
      store(mean_of([](Vector sum, int /*i*/, Vector value) KINET_VECTOR_BODY { return sum + value; }),
            &to.means[first]);
      const Vector variance = mean_of([&](Vector sum, int i, Vector value) KINET_VECTOR_BODY {
        const Vector distance = value - hn::Set(Floats(), to.means[i]);
        return hn::MulAdd(distance, distance, sum);
      });
      const Vector gain = hn::Set(Floats(), 1) / hn::Sqrt(variance + hn::Set(Floats(), pass_.epsilon));
      store(gain, &to.gains[first]);
      store(gain_again(gain), &to.gains_again[first]);
    }
  }

  // With `twice`, x first stands for its own norm, which goes to the rows of `once` if that is given.
  void normalise(const Band& at, const Pixels<const float> x, bool twice, float* once, const Pixels<float> to) const {
    const int width = width_;
    const auto write = [&](int64_t i, int c, Vector mean, Vector gain, Vector again) KINET_VECTOR_BODY {
      const Vector value = (load(x.at(i) + c) - mean) * gain;
      if (twice && once != nullptr) store(value, once + i * width + c);
      store(twice ? value * again : value, to.at(i) + c);
    };
    if (branch_.moments) {
      for (int c = 0; c < width; c += lanes) {
        const Vector mean = load(branch_.moments.at(at.n) + c);
        const Vector gain = load(branch_.moments.at(at.n) + width + c);
        const Vector again = gain_again(gain);
        for (int i = 0; i < at.count; ++i) write(i, c, mean, gain, again);
      }
      return;
    }
    PixelMoments of;
    measure(x, at.count, of);
    for (int i = 0; i < at.count; ++i) {
      for (int c = 0; c < width; c += lanes)
        write(i, c, hn::Set(Floats(), of.means[i]), hn::Set(Floats(), of.gains[i]),
              hn::Set(Floats(), of.gains_again[i]));
    }
  }

  void write_sums(const Band& at, const Pixels<const float>& x) const {
    for (int first = 0; first < at.count; first += StagePass::tile_pixels) {
      float* to = branch_.sums.at(at.n, (at.within + first) / StagePass::tile_pixels, 0);
      const int count = std::min(StagePass::tile_pixels, at.count - first);
      for (int c = 0; c < width_; c += lanes) {
        Vector mean = hn::Zero(Floats());
        Vector squares = mean;
        for (int i = first; i < first + count; ++i) mean = mean + load(x.at(i) + c);
        mean = mean / hn::Set(Floats(), static_cast<float>(count));
        for (int i = first; i < first + count; ++i)
          squares = hn::MulAdd(load(x.at(i) + c) - mean, load(x.at(i) + c) - mean, squares);
        store(mean, to + c);
        store(squares, to + width_ + c);
      }
    }
  }

  void apply_gate(const Band& at, const Pixels<float>& out) const {
    for (int i = 0; i < at.count; ++i) {
      for (int c = 0; c < out.channels; c += lanes) {
        const Vector previous = branch_.previous ? load(branch_.previous.at(at.pixel + i) + c) : hn::Zero(Floats());
        store(hn::MulAdd(load(branch_.gate.at(at.pixel + i) + c), load(out.at(i) + c) - previous, previous),
              out.at(i) + c);
      }
    }
  }

  const StagePass& pass_;
  const StagePass::Branch& branch_;
  int width_;
  std::optional<Filters> first_, second_, last_;
  std::optional<ChannelFilter> taps_;
};

void stage_pass(CpuStream& stream, const StagePass& args) {
  std::vector<StageBranch> branches;
  for (const StagePass::Branch& branch : args.branches) {
    if (!branch.x) continue;
    if (args.start != StagePass::spread) branches.emplace_back(stream, args, branch);
    if (args.start == StagePass::spread)
      run(stream, Depthwise{branch.x, branch.taps.weight, false, branch.taps.bias, branch.x, branch.next_x});
  }
  const Pixels<const float>& x = args.branches[0].x;
  const int64_t bands = ceil_div<int64_t>(x.per_image(), StageBranch::band);
  const int64_t size = StageBranch::scratch_for(x.channels);
  const Scratch<float> scratch(stream.pool(), size * stream.threads().threads());
  stream.threads().run(std::ssize(branches) * x.batch * bands, [&](int64_t task, int worker) HWY_ATTR {
    branches[task / bands / x.batch].run(static_cast<int>(task / bands % x.batch), task % bands * StageBranch::band,
                                         scratch.data() + worker * size);
  });
}

}  // namespace kinet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kinet::kernels {

KINET_DISPATCH(StagePass, stage_pass)

void run(CpuStream& stream, const StageMoments& args) {
  const int width = args.sums.channels / 2;
  const int size = width / args.groups;
  stream.threads().run(int64_t{args.sums.batch} * args.groups, [&](int64_t task, int) {
    const int64_t n = task / args.groups;
    const int64_t first = task % args.groups * size;
    double sum = 0;
    double squares = 0;
    for (int64_t tile = 0; tile < args.sums.height; ++tile) {
      const auto count =
          static_cast<double>(std::min<int64_t>(StagePass::tile_pixels, args.pixels - tile * StagePass::tile_pixels));
      const float* means = args.sums.at(n, tile, 0) + first;
      for (int c = 0; c < size; ++c) {
        sum += count * means[c];
        squares += count * means[c] * means[c] + means[width + c];
      }
    }
    const auto values = static_cast<double>(args.pixels * size);
    const double mean = sum / values;
    const double gain = 1 / std::sqrt(std::max(squares / values - mean * mean, 0.0) + args.epsilon);
    std::fill_n(args.moments.at(n) + first, size, static_cast<float>(mean));
    std::fill_n(args.moments.at(n) + width + first, size, static_cast<float>(gain));
  });
}

}  // namespace kinet::kernels
#endif
