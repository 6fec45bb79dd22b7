#include <kinet/data/formats/video/ffmpeg/cadence.h>
#include <kinet/data/formats/video/ffmpeg/pixel_formats.h>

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
  /// How badly a frame's two fields fit each other, against how they fit those of the next frame: about 1 if it is
  /// interlaced, and mostly under 0.3 if it is whole.
  double combing() const {
    return static_cast<double>(within) / static_cast<double>(std::min(across[0], across[1]) + 1);
  }

  std::array<int64_t, 2> change{};
  int64_t within = 0;               // The combing of the frames themselves.
  std::array<int64_t, 2> across{};  // That of this field of the last frame, woven with the other of the first.
  bool moves = false;
};

/// Counts over the pairs of frames that move.
struct FieldTally {
  FieldTally(std::span<const TimedFrame> frames, double most_combing) {
    std::array<int64_t, 2> last_repeat{};
    Rows first(*frames[0].frame);
    for (int64_t i = 1; i < std::ssize(frames); ++i) {
      Rows last(*frames[i].frame);
      const FieldChange pair(first, last);
      first = std::move(last);
      if (!pair.moves) continue;
      ++moving;
      const bool is_combed = pair.combing() > most_combing;
      combed += is_combed ? 1 : 0;
      for (const int field : {0, 1}) {
        if (is_combed && 3 * pair.across[field] < 2 * pair.across[1 - field]) ++comes_first[field];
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
  const auto was = [&](Cadence::Kind kind) { return before && before->kind == kind; };
  const FieldTally tally(frames, was(Cadence::interlaced) ? 0.3 : 0.6);
  if (tally.moving < std::max<int64_t>(count / 4, 2)) return std::nullopt;

  const bool stated =
      was(Cadence::telecine) || was(Cadence::interlaced) ? before->top_first : is_top_first(*frames[0].frame);
  const bool top_first =
      tally.comes_first[stated ? 1 : 0] > 2 * tally.comes_first[stated ? 0 : 1] + 1 ? !stated : stated;
  // `fieldmatch` would drop alpha.
  if (!has_alpha(static_cast<AVPixelFormat>(frames[0].frame->format)) && tally.repeats >= 2 &&
      5 * tally.repeats >= tally.moving) {
    // 24 frames a second become 30 in cycles of five, and 25 in cycles of six.
    const int cycle = tally.gaps_that_fit(6) > tally.gaps_that_fit(5) ? 6 : 5;
    const int64_t fit = tally.gaps_that_fit(cycle);
    const int64_t enough = !marked ? 3 : before ? 2 : count > 10 ? 1 : 0;
    if (fit >= enough && 2 * fit >= std::ssize(tally.gaps)) return Cadence{Cadence::telecine, top_first, cycle};
    if (was(Cadence::telecine)) return before;  // An edit has broken the cycle.
    // Drawings that are held hide the cycle, which is then the usual one of 30 frames a second.
    if (marked && tally.repeats >= 4 && 2 * tally.repeats >= tally.moving &&
        std::abs(1 / frames[0].moment.duration - 30) < 1)
      return Cadence{Cadence::telecine, top_first, 5};
  }
  return marked && 3 * tally.combed >= tally.moving ? Cadence{Cadence::interlaced, top_first} : Cadence();
}

}  // namespace kinet::libav
