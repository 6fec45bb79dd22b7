#include <kinet/data/formats/flow.h>
#include <kinet/data/sets/pairs/augmentation.h>
#include <kinet/data/sets/sample_writer.h>

#include <algorithm>

namespace kinet {
namespace {

/// A pair is resized, cropped and mirrored, in that order. Its flow and its mask follow.
struct PairGeometry {
  Size resized;
  bool aligned_corners = false;
  int left = 0;
  int top = 0;
  Size crop;
  bool flip_columns = false;
  bool flip_rows = false;
};

CropTaps taps_of(const PairGeometry& g, Size size) {
  const auto along = [&](int count, int start, bool flip, int resized, int length) {
    const bool aligned = g.aligned_corners && resized > 1 && length > 1;
    const double scale = aligned ? (resized - 1.0) / (length - 1) : 1.0 * resized / length;
    return taps_along(count, start, flip, scale, length, aligned ? 0 : 0.5);
  };
  return {along(g.crop.width, g.left, g.flip_columns, g.resized.width, size.width),
          along(g.crop.height, g.top, g.flip_rows, g.resized.height, size.height)};
}

std::array<float, 2> gains_of(const PairGeometry& g, Size size) {
  return {static_cast<float>((g.flip_columns ? -1.0 : 1.0) * g.resized.width / size.width),
          static_cast<float>((g.flip_rows ? -1.0 : 1.0) * g.resized.height / size.height)};
}

// Each valid point goes to the nearest pixel. As in the published recipes, those that land in the first row or column
// of a resized frame are dropped.
void move_sparse(const PairGeometry& g, const FlowField& flow, float* vectors, float* valid) {
  const int64_t pixels = int64_t{g.crop.width} * g.crop.height;
  std::fill_n(vectors, 2 * pixels, 0.0F);
  std::fill_n(valid, pixels, 0.0F);
  const std::array<float, 2> gains = gains_of(g, flow.size);
  const int first = g.resized == flow.size ? 0 : 1;
  for (int64_t i = 0; i < std::ssize(flow.valid); ++i) {
    if (flow.valid[i] == 0) continue;
    const int64_t row = i / flow.size.width;
    const int64_t x = std::lrint(static_cast<float>(i % flow.size.width) * std::abs(gains[0]));
    const int64_t y = std::lrint(static_cast<float>(row) * std::abs(gains[1]));
    if (x < std::max(g.left, first) || x >= g.left + g.crop.width || y < std::max(g.top, first) ||
        y >= g.top + g.crop.height)
      continue;
    const int64_t to = (g.flip_rows ? g.top + g.crop.height - 1 - y : y - g.top) * g.crop.width +
                       (g.flip_columns ? g.left + g.crop.width - 1 - x : x - g.left);
    valid[to] = 1;
    for (int c = 0; c < 2; ++c) vectors[2 * to + c] = gains.at(c) * flow.vectors[2 * i + c];
  }
}

// Of the logarithm of the scale, to base 2.
std::pair<double, double> scale_range(const std::string& key, const std::string& stage) {
  if (key == "chairs" || key == "autoflow") return {-0.1, 1};
  if (key == "things" && stage != "sintel") return {-0.4, 0.8};
  if (key == "kitti") return stage == "kitti" ? std::pair{-0.2, 0.4} : std::pair{-0.3, 0.5};
  return key == "hd1k" ? std::pair{-0.5, 0.2} : std::pair{-0.2, 0.6};
}

using kernels::ColourChanges;
using kernels::ColourJitter;

// The factors are within 1 ± `spread`.
ColourJitter draw_jitter(Random& random, float spread, float hue_spread, bool swapped) {
  const auto factor = [&] { return random.uniform(1 - spread, 1 + spread); };
  ColourJitter jitter{.amounts = {factor(), factor(), factor(), random.uniform(-hue_spread, hue_spread)},
                      .swapped = swapped};
  for (int i = 3; i > 0; --i) std::swap(jitter.order[i], jitter.order[random.below(i + 1)]);
  return jitter;
}

// The frames share the mean that contrast is measured from. `region` is where that is taken.
ColourJitter jitter_for(ColourJitter jitter, const std::vector<const Image*>& frames, const CropTaps& region) {
  jitter.count = static_cast<int>(std::find(jitter.order, jitter.order + 4, ColourJitter::contrast) - jitter.order);
  float total = 0;
  for (const Image* frame : frames) total += jitter.grey(mean_colour(*frame, region, {.jitter = jitter}));
  jitter.mean_grey = total / static_cast<float>(frames.size());
  jitter.count = 4;
  return jitter;
}

void jitter(Random& random, const FlowPair& pair, const CropTaps& region, bool gentle, bool swapped,
            std::array<ColourChanges, 2>& changes) {
  const auto draw = [&](const std::vector<const Image*>& frames) {
    return jitter_for(draw_jitter(random, gentle ? 0.3F : 0.4F, (gentle ? 0.3F : 0.5F) / 3.14F, swapped), frames,
                      region);
  };
  const auto& [first, last] = pair.frames;
  const bool together = gentle || !random.chance(0.2);
  changes[0].jitter = together ? draw({&first, &last}) : draw({&first});
  changes[1].jitter = together ? changes[0].jitter : draw({&last});
}

// Hides parts of a frame under the mean colour of `region`, in which they lie.
void erase(Random& random, const Image& frame, const CropTaps& region, int most_patches, int longest,
           ColourChanges& changes) {
  if (!random.chance(0.5)) return;
  changes.patch_colour = mean_colour(frame, region, changes);
  const auto span = [&](const Taps& axis) {
    const auto begin = static_cast<int>(random.below(std::ssize(axis)));
    return std::pair(begin, begin + 50 + static_cast<int>(random.below(longest - 49)));
  };
  for (int64_t i = random.below(most_patches); i >= 0; --i) {
    const auto [left, right] = span(region.columns);
    const auto [top, bottom] = span(region.rows);
    changes.patches[i] = {left, right, top, bottom};
  }
}

class PairSamples final : public AugmentedSet {
 public:
  PairSamples(PairSet set, Size crop, std::string style, std::string stage)
      : set_(std::move(set)),
        crop_(crop),
        style_(std::move(style)),
        stage_(std::move(stage)),
        raft_(style_.starts_with("raft")) {}

  int64_t size() const override { return set_.size; }
  std::string describe(int64_t index) const override { return set_.describe(index); }

  SampleShapes shapes() const override {
    const Shape frame{crop_.height, crop_.width, 3};
    return {{"first", frame}, {"last", frame}, {"flow", frame.with_channels(2)}, {"valid", frame.with_channels(1)}};
  }

  void write(int64_t index, Random random, SampleWriter& out) const override {
    const auto read = [&] { return set_.read(index, random.fork(0)); };
    const auto decoded = set_.is_generated ? std::make_shared<const FlowPair>(read()) : out.decoded(this, index, read);
    const FlowPair& pair = *decoded;
    const bool photometric = style_ != "none" && !set_.keeps_colours;
    const Size size = pair.flow.size;
    std::array<ColourChanges, 2> changes{};
    if (photometric && raft_) {  // It goes by the whole frames.
      const CropTaps whole = CropTaps::whole(size);
      jitter(random, pair, whole, pair.sparse, false, changes);
      changes[1].patches_in_source = true;
      if (style_ == "raft") erase(random, pair.frames[1], whole, 2, 99, changes[1]);
    }
    const PairGeometry geometry = draw_geometry(random, size, pair.sparse);
    const CropTaps taps = taps_of(geometry, size);
    if (photometric && !raft_) {
      jitter(random, pair, taps, false, true, changes);  // PTLFlow takes its BGR for RGB.
      const float deviation = random.uniform(0, 0.02);
      for (ColourChanges& each : changes) each.noise = deviation, each.noise_key = static_cast<uint32_t>(random.next());
      erase(random, pair.frames[1], taps, ColourChanges::most_patches, 100, changes[1]);
    }

    out.colours("first", pair.frames[0], taps, changes[0]);
    out.colours("last", pair.frames[1], taps, changes[1]);
    if (pair.sparse) return move_sparse(geometry, pair.flow, out.rest().at("flow"), out.rest().at("valid"));
    out.valid("valid", pair.flow, taps);
    out.flow("flow", 0, 2, pair.flow, false, taps, gains_of(geometry, size));
  }

 private:
  Size draw_size(Random& random, Size size, bool sparse) const {
    const bool varies = style_ != "none" && !set_.is_generated && (!raft_ || random.chance(0.8));
    const auto [low, high] = scale_range(set_.key, stage_);
    const double scale = varies ? random.uniform(low, high) : 0;
    const bool stretched = varies && (!raft_ || (!sparse && random.chance(0.8)));
    // RAFT keeps both axes above one bound, with a margin. Frames that are too small are enlarged in any case.
    const int margin = varies && raft_ ? (sparse ? 1 : 8) : 0;
    const double least = varies && !raft_ ? 0
                                          : std::max(1.0 * (crop_.width + margin) / size.width,
                                                     1.0 * (crop_.height + margin) / size.height);
    const auto side = [&](int length, int wanted) {
      const double factor = std::max(std::exp2(scale + (stretched ? random.uniform(-0.2, 0.2) : 0)), least);
      return std::max(static_cast<int>(length * factor + (raft_ ? 0.5 : 0)), wanted);
    };
    return {side(size.width, crop_.width), side(size.height, crop_.height)};
  }

  PairGeometry draw_geometry(Random& random, Size size, bool sparse) const {
    const Size resized = draw_size(random, size, sparse);
    // RAFT's crops of sparse data favour the sides and the bottom.
    const int widening = raft_ && sparse ? 1 : 0;
    const auto start = [&](int room, int before, int after) {
      return std::clamp(static_cast<int>(random.below(room + 1 + widening * (before + after))) - widening * before, 0,
                        room);
    };
    const bool mirrors = style_ != "none" && !set_.is_generated && stage_ != "kitti" && (raft_ || set_.key != "kitti");
    return {.resized = resized,
            .aligned_corners = !raft_,
            .left = start(resized.width - crop_.width, 50, 50),
            .top = start(resized.height - crop_.height, 0, 20),
            .crop = crop_,
            .flip_columns = mirrors && random.chance(0.5),
            .flip_rows = mirrors && widening == 0 && random.chance(0.1)};
  }

  PairSet set_;
  Size crop_;
  std::string style_;
  std::string stage_;
  bool raft_;
};

}  // namespace

std::shared_ptr<const Dataset> training_samples(PairSet set, Size crop, const std::string& style,
                                                const std::string& stage) {
  return std::make_shared<PairSamples>(std::move(set), crop, style, stage);
}

}  // namespace kinet
