#include <kinet/data/formats/flow.h>
#include <kinet/data/sets/pairs/augmentation.h>
#include <kinet/data/sets/pairs/colour_jitter.h>
#include <kinet/data/sets/taps.h>

#include <algorithm>
#include <span>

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

// Calls `visit(index in the crop, column, row)`.
template <class Visit>
void for_crop(const PairGeometry& g, Size size, const Visit& visit) {
  const auto along = [&](int count, int start, bool flip, int resized, int length) {
    const bool aligned = g.aligned_corners && resized > 1 && length > 1;
    const double scale = aligned ? (resized - 1.0) / (length - 1) : 1.0 * resized / length;
    return taps_along(count, start, flip, scale, length, aligned ? 0 : 0.5);
  };
  const std::vector<Tap> columns = along(g.crop.width, g.left, g.flip_columns, g.resized.width, size.width);
  int64_t index = 0;
  for (const Tap& row : along(g.crop.height, g.top, g.flip_rows, g.resized.height, size.height)) {
    for (const Tap& column : columns) visit(index++, column, row);
  }
}

std::array<float, 2> gains_of(const PairGeometry& g, Size size) {
  return {static_cast<float>((g.flip_columns ? -1.0 : 1.0) * g.resized.width / size.width),
          static_cast<float>((g.flip_rows ? -1.0 : 1.0) * g.resized.height / size.height)};
}

// From and to [H, W, 3].
void move_colours(const PairGeometry& g, std::span<const float> colours, Size size, float* out) {
  for_crop(g, size, [&](int64_t i, const Tap& column, const Tap& row) {
    for (int c = 0; c < 3; ++c)
      out[3 * i + c] = blend(column, row, [&](int x, int y) { return colours[(int64_t{y} * size.width + x) * 3 + c]; });
  });
}

// Dense flow is interpolated between its valid pixels, and is valid where the nearest one is.
void move_dense(const PairGeometry& g, const FlowField& flow, float* vectors, float* valid) {
  const std::array<float, 2> gains = gains_of(g, flow.size);
  const auto known = [&](int x, int y) { return flow.valid[int64_t{y} * flow.size.width + x] != 0 ? 1.0F : 0.0F; };
  for_crop(g, flow.size, [&](int64_t i, const Tap& column, const Tap& row) {
    valid[i] = known(column.nearest(), row.nearest());
    const float weight = valid[i] != 0 ? 1 / blend(column, row, known) : 0;
    for (int c = 0; c < 2; ++c) {
      const auto at = [&](int x, int y) { return flow.vectors[(int64_t{y} * flow.size.width + x) * 2 + c]; };
      vectors[2 * i + c] = gains.at(c) * weight * blend(column, row, at);
    }
  });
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

using Colours = std::span<float>;

std::vector<float> colours_of(const Image& image) {
  std::vector<float> colours(Shape{image.size().height, image.size().width, 3}.numel());
  copy_colours(image, colours.data());
  return colours;
}

// Of the logarithm of the scale, to base 2.
std::pair<double, double> scale_range(const std::string& key, const std::string& stage) {
  if (key == "chairs" || key == "autoflow") return {-0.1, 1};
  if (key == "things" && stage != "sintel") return {-0.4, 0.8};
  if (key == "kitti") return stage == "kitti" ? std::pair{-0.2, 0.4} : std::pair{-0.3, 0.5};
  return key == "hd1k" ? std::pair{-0.5, 0.2} : std::pair{-0.2, 0.6};
}

void jitter(Random& random, Colours first, Colours last, bool gentle, bool swapped) {
  const auto draw = [&] {
    return ColourJitter::draw(random, gentle ? 0.3F : 0.4F, (gentle ? 0.3F : 0.5F) / 3.14F, swapped);
  };
  if (gentle || !random.chance(0.2)) return draw().apply({first, last});
  draw().apply({first});
  draw().apply({last});
}

// Hides parts of the last frame under its mean colour, as an occluder would.
void erase(Random& random, Colours frame, Size size, int most_rectangles, int longest) {
  if (!random.chance(0.5)) return;
  std::array<double, 3> mean{};
  for (size_t i = 0; i < frame.size(); ++i) mean.at(i % 3) += frame[i] * 3.0 / static_cast<double>(frame.size());
  for (int64_t count = 1 + random.below(most_rectangles); count > 0; --count) {
    const auto span = [&](int length) {
      const int64_t begin = random.below(length);
      return std::pair(begin, std::min<int64_t>(begin + 50 + random.below(longest - 49), length));
    };
    const auto [left, right] = span(size.width);
    const auto [top, bottom] = span(size.height);
    for (int64_t y = top; y < bottom; ++y) {
      for (int64_t x = left; x < right; ++x) std::copy(mean.begin(), mean.end(), &frame[(y * size.width + x) * 3]);
    }
  }
}

class PairSamples final : public Dataset {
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

  void draw(int64_t index, Random random, const SampleBuffers& out) const override {
    const FlowPair pair = set_.read(index, random.fork(0));
    const bool photometric = style_ != "none" && set_.files;  // Synthetic scenes vary enough as they are.
    const Size size = pair.flow.size;
    std::array colours{colours_of(pair.frames[0]), colours_of(pair.frames[1])};
    if (photometric && raft_) {
      jitter(random, colours[0], colours[1], pair.sparse, false);
      if (style_ == "raft") erase(random, colours[1], size, 2, 99);
    }

    const PairGeometry geometry = draw_geometry(random, size, pair.sparse);
    move_colours(geometry, colours[0], size, out.at("first"));
    move_colours(geometry, colours[1], size, out.at("last"));
    if (pair.sparse) {
      move_sparse(geometry, pair.flow, out.at("flow"), out.at("valid"));
    } else {
      move_dense(geometry, pair.flow, out.at("flow"), out.at("valid"));
    }
    if (!photometric || raft_) return;

    const size_t count = shapes().at("first").numel();
    const std::array frames{Colours(out.at("first"), count), Colours(out.at("last"), count)};
    jitter(random, frames[0], frames[1], false, true);  // PTLFlow takes its BGR for RGB.
    const float deviation = random.uniform(0, 0.02);
    for (const Colours frame : frames) {
      for (float& value : frame) value = std::clamp(value + deviation * random.normal(), 0.0F, 1.0F);
    }
    erase(random, frames[1], crop_, 3, 100);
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
