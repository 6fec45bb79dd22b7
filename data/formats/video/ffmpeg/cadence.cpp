#include <kinet/data/formats/video/ffmpeg/cadence.h>

#include <algorithm>
#include <array>

// FFmpeg's `idet` weighs all pixels alike. It therefore takes sharp progressive graphics for interlaced, and loses the
// cadence of drawings in the noise of compression. Here only what moves counts.
namespace kinet::libav {
namespace {

constexpr int noise = 8;  // In levels of 8 bits.

/// Every row of a frame's first component in 8 bits, with a few hundred of its columns.
struct Rows {
  explicit Rows(const AVFrame& frame) : width(ceil_div(frame.width, ceil_div(frame.width, 360))) {
    const AVPixFmtDescriptor& kind = *av_pix_fmt_desc_get(static_cast<AVPixelFormat>(frame.format));
    std::array<const uint8_t*, 4> planes{frame.data[0], frame.data[1], frame.data[2], frame.data[3]};
    const int step = ceil_div(frame.width, 360);
    const int shift = std::max(kind.comp[0].depth - 8, 0);
    std::vector<uint32_t> row(frame.width);
    for (int y = 0; y < frame.height; ++y) {
      av_read_image_line2(row.data(), planes.data(), frame.linesize, &kind, 0, y, 0, frame.width, 0, sizeof(uint32_t));
      for (int x = 0; x < frame.width; x += step) levels.push_back(static_cast<uint8_t>(row[x] >> shift));
    }
  }

  int64_t width;
  std::vector<uint8_t> levels;
};

/// What happens from one frame to the next. Index 0 is the top field.
struct FieldChange {
  FieldChange(const Rows& first, const Rows& last) {
    const int64_t width = first.width;
    const auto moved = [&](int64_t i) { return std::max(std::abs(last.levels[i] - first.levels[i]) - noise, 0); };
    // Above 0 where a row is lighter or darker than both its neighbours.
    const auto comb = [&](const Rows& middle, const Rows& around, int64_t i) {
      return std::max((middle.levels[i] - around.levels[i - width]) * (middle.levels[i] - around.levels[i + width]), 0);
    };
    for (int64_t y = 1; (y + 1) * width < std::ssize(first.levels); ++y) {
      for (int64_t i = y * width; i < (y + 1) * width; ++i) {
        if (moved(i - width) + moved(i) + moved(i + width) == 0) continue;
        change[y % 2] += int64_t{moved(i)} * moved(i);
        within += (comb(first, first, i) + comb(last, last, i)) / 2;
        across[y % 2] += comb(last, first, i);
        across[1 - y % 2] += comb(first, last, i);
      }
    }
    moves = 25 * std::max(change[0], change[1]) > std::ssize(first.levels);
  }

  bool repeats(int field) const { return change[1 - field] > 6 * change[field]; }
  /// A frame's two fields fit each other about as badly as they fit those of the next frame.
  bool is_combed() const { return 5 * within > 3 * std::min(across[0], across[1]); }

  std::array<int64_t, 2> change{};
  int64_t within = 0;               // The combing of the frames themselves.
  std::array<int64_t, 2> across{};  // That of this field of the last frame, woven with the other of the first.
  bool moves = false;
};

/// Counts over the pairs of frames that move.
struct FieldTally {
  explicit FieldTally(std::span<const TimedFrame> frames) {
    std::array<int64_t, 2> last_repeat{};
    Rows first(*frames[0].frame);
    for (int64_t i = 1; i < std::ssize(frames); ++i) {
      Rows last(*frames[i].frame);
      const FieldChange pair(first, last);
      first = std::move(last);
      if (!pair.moves) continue;
      ++moving;
      combed += pair.is_combed() ? 1 : 0;
      for (const int field : {0, 1}) {
        if (pair.is_combed() && 3 * pair.across[field] < 2 * pair.across[1 - field]) ++comes_first[field];
        if (!pair.repeats(field)) continue;
        ++repeats;
        if (last_repeat[field] > 0) gaps.push_back(i - last_repeat[field]);
        last_repeat[field] = i;
      }
    }
  }

  int64_t gaps_that_fit(int cycle) const {
    return std::count_if(gaps.begin(), gaps.end(), [&](int64_t gap) { return gap % cycle == 0; });
  }

  int64_t moving = 0;
  int64_t combed = 0;
  int64_t repeats = 0;
  std::array<int64_t, 2> comes_first{};
  std::vector<int64_t> gaps;  // Between two repeats of the same field.
};

}  // namespace

std::optional<Cadence> cadence_of(std::span<const TimedFrame> frames, bool marked,
                                  const std::optional<Cadence>& before) {
  const int64_t count = std::ssize(frames);
  const auto is_held = [](const TimedFrame& each) { return each.frame->repeat_pict > 0; };
  if (4 * std::count_if(frames.begin(), frames.end(), is_held) >= count) return Cadence{Cadence::pulldown};
  const FieldTally tally(frames);
  if (tally.moving < std::max<int64_t>(count / 4, 2)) return std::nullopt;

  const bool stated = before && before->kind > Cadence::pulldown ? before->top_first : is_top_first(*frames[0].frame);
  const bool top_first =
      tally.comes_first[stated ? 1 : 0] > 2 * tally.comes_first[stated ? 0 : 1] + 1 ? !stated : stated;
  if (tally.repeats >= 2 && 5 * tally.repeats >= tally.moving) {
    // 24 frames a second become 30 in cycles of five, and 25 in cycles of six.
    const int cycle = tally.gaps_that_fit(6) > tally.gaps_that_fit(5) ? 6 : 5;
    const int64_t fit = tally.gaps_that_fit(cycle);
    if (2 * fit >= std::ssize(tally.gaps) && (marked || fit >= 3)) return Cadence{Cadence::telecine, top_first, cycle};
    if (before && before->kind == Cadence::telecine) return before;  // An edit has broken the cycle.
  }
  return marked && 3 * tally.combed >= tally.moving ? Cadence{Cadence::interlaced, top_first} : Cadence();
}

}  // namespace kinet::libav
