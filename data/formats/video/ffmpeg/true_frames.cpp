#include <fmt/format.h>
#include <kinet/data/formats/video/ffmpeg/pixel_formats.h>
#include <kinet/data/formats/video/ffmpeg/true_frames.h>

#include <algorithm>
#include <utility>

namespace kinet::libav {
namespace {

constexpr size_t run_frames = 30;

bool has_field_flags(const TimedFrame& each) { return is_interlaced(*each.frame) || each.frame->repeat_pict > 0; }

void fill(std::vector<TimedFrame>& frames, size_t count, Decoder& decoder) {
  while (frames.size() < count) {
    TimedFrame next = decoder.read();
    if (!next.frame) return;
    frames.push_back(std::move(next));
  }
}

// A decoder may begin long before the excerpt. The last frame before that may still be shown in it.
void skip_to(double start, std::vector<TimedFrame>& frames, Decoder& decoder) {
  for (fill(frames, 2, decoder); frames.size() == 2 && frames[1].moment.time < start - 1; fill(frames, 2, decoder))
    frames.erase(frames.begin());
}

// The first frames, as far as they are of one size and pixel format.
std::span<TimedFrame> next_run(std::vector<TimedFrame>& frames, Decoder& decoder) {
  fill(frames, run_frames, decoder);
  return {frames.begin(), std::find_if(frames.begin(), frames.end(), [&](const TimedFrame& each) {
            const AVFrame& first = *frames[0].frame;
            return each.frame->width != first.width || each.frame->height != first.height ||
                   each.frame->format != first.format;
          })};
}

Cadence as_flagged(std::span<const TimedFrame> run) {
  for (const TimedFrame& each : run) {
    if (is_interlaced(*each.frame)) return {Cadence::interlaced, is_top_first(*each.frame)};
  }
  return {};
}

}  // namespace

TrueFrames::TrueFrames(Decoder& decoder, const Path& path, const VideoDecoding& decoding)
    : decoder_(decoder), path_(path), decoding_(decoding), first_rate_(decoder.rate()) {
  skip_to(decoding.start, waiting_, decoder);
  if (waiting_.empty()) return;
  watches_ = is_marked(waiting_) || std::any_of(waiting_.begin(), waiting_.end(), has_field_flags);
  // A copy of a DVD often has its fields and not its flags.
  if (watches_ || (std::abs(first_rate_.value() - 30) < 0.05 && waiting_[0].frame->height <= 576)) survey();
}

bool TrueFrames::is_marked(Run run) const {
  return decoder_.input().video().codecpar->field_order > AV_FIELD_PROGRESSIVE ||
         as_flagged(run).kind == Cadence::interlaced;
}

// The rate is needed at once, and a film may begin with seconds of black. Another decoder looks beyond those.
void TrueFrames::survey() {
  const Run first = next_run(waiting_, decoder_);
  cadence_ = cadence_of(first, is_marked(first), {});
  first_rate_ = rate_of(cadence_.value_or(as_flagged(first)), first);
  if (!cadence_ && waiting_.size() == run_frames) {
    Decoder scout(path_, decoding_);
    std::vector<TimedFrame> frames;
    skip_to(decoding_.start, frames, scout);
    for (int runs = 0; runs < 20 && !cadence_ && !frames.empty(); ++runs) {
      const Run run = next_run(frames, scout);
      cadence_ = cadence_of(run, is_marked(run), {});
      if (cadence_) first_rate_ = rate_of(*cadence_, run);
      frames.erase(frames.begin(), frames.begin() + std::ssize(run));
      fill(frames, 1, scout);
    }
  }
  watches_ = watches_ || (cadence_ && cadence_->kind != Cadence::progressive);
  if (!watches_) cadence_.reset();
}

// A container's rate may be that of another part of the file. The codec's counts, if the times bear it out.
Ratio TrueFrames::rate_of(const Cadence& cadence, Run run) const {
  if (cadence.kind == Cadence::progressive) return decoder_.rate();
  AVRational share{1, 1};  // Of the codec's rate, which counts pairs of fields.
  if (cadence.kind == Cadence::pulldown) {
    const int64_t frames = std::max<int64_t>(std::ssize(run) / 2 * 2, 1);
    int64_t fields = 0;
    for (const TimedFrame& each : run.first(frames)) fields += 2 + each.frame->repeat_pict;
    av_reduce(&share.num, &share.den, 2 * frames, fields, 6);
  }
  const Ratio coded = decoder_.coded_rate().value_or(decoder_.rate()).times({std::max(share.num, 1), share.den});
  const double periods = (run.back().moment.time - run.front().moment.time) * coded.value();
  const auto gaps = static_cast<double>(run.size() - 1);
  const Ratio stored = std::abs(periods - gaps) < 0.5 + gaps / 10 ? coded : decoder_.rate();
  if (!decoding_.true_frames || cadence.kind == Cadence::pulldown) return stored;
  return stored.times(cadence.kind == Cadence::telecine ? Ratio{cadence.cycle - 1, cadence.cycle} : Ratio{2, 1});
}

std::string TrueFrames::filters_for(const Cadence& cadence, const AVFrame& model) const {
  const char* order = cadence.top_first ? "tff" : "bff";
  std::string where_flagged = "bwdif=mode=send_frame:deint=interlaced";
  if (cadence.kind == Cadence::progressive) return "null";
  if (cadence.kind == Cadence::pulldown) return where_flagged;
  if (cadence.kind == Cadence::interlaced)
    return text("bwdif=deint=all:parity=", order, ":mode=send_", decoding_.true_frames ? "field" : "frame");
  // `fieldmatch` compares YUV of 8 bits, and can weave deeper YUV from a second input, whose last frame it may then
  // lose. It flags the frames that stay combed.
  const auto pixels = static_cast<AVPixelFormat>(model.format);
  const AVPixFmtDescriptor& kind = *av_pix_fmt_desc_get(pixels);
  const bool yuv = kind.nb_components == 3 && !is_rgb(pixels);
  const std::string match =
      yuv && kind.comp[0].depth == 8
          ? "fieldmatch="
          : text("tpad=stop=1:stop_mode=clone,split[a][b];[a]format=yuv420p[c];[b]",
                 yuv ? "null" : "scale=flags=accurate_rnd,format=yuv444p16", "[d];[c][d]fieldmatch=ppsrc=1:");
  return text(match, "order=", order, ",", where_flagged,
              decoding_.true_frames ? text(",decimate=dupthresh=100:cycle=", cadence.cycle) : "",
              yuv ? "" : text(",scale=flags=accurate_rnd,format=", kind.name));
}

void TrueFrames::announce(Cadence::Kind kind) {
  if (kind == Cadence::progressive || !announced_.insert(kind).second) return;
  const std::string rate = fmt::format("{:.5g} frames a second", rate_.value());
  const bool stay = !decoding_.true_frames && kind != Cadence::pulldown;
  decoding_.notice(text(path_.string(),
                        kind == Cadence::interlaced
                            ? " has interlaced frames, which are deinterlaced"
                            : " has film that was spread over interlaced fields, which is undone",
                        stay ? ". The frames keep their numbers." : text(". That gives ", rate, ".")));
}

TimedFrame TrueFrames::read() {
  while (ready_.empty()) {
    fill(waiting_, 1, decoder_);
    if (waiting_.empty()) {
      flush();
      if (ready_.empty()) return {};
    } else if (watches_ = watches_ || has_field_flags(waiting_[0]); watches_) {
      restore_run();
    } else {
      ready_.push_back(std::move(waiting_[0]));
      waiting_.erase(waiting_.begin());
    }
  }
  TimedFrame next = std::move(ready_.front());
  ready_.pop_front();
  return next;
}

void TrueFrames::restore_run() {
  const std::span<TimedFrame> run = next_run(waiting_, decoder_);
  const bool can_tell = !filters_ || run.size() >= run_frames / 3;  // A few last frames are like those before them.
  if (can_tell) {
    const std::optional<Cadence> found = cadence_of(run, is_marked(run), cadence_);
    if (found || (cadence_ && cadence_->kind == Cadence::pulldown)) cadence_ = found;
  }
  const Cadence cadence = cadence_.value_or(as_flagged(run));
  const AVFrame& first = *run[0].frame;
  const Setup setup{cadence, first.width, first.height, first.format};
  if (setup != setup_) flush();
  if (can_tell) rate_ = rate_of(cadence, run);
  if (!filters_) filters_.emplace(first, AVRational{1, 1}, filters_for(cadence, first));
  setup_ = setup;
  announce(cadence.kind);
  for (const TimedFrame& each : run) {
    // Filters change `pts`, and copy the other.
    each.frame->best_effort_timestamp = each.frame->pts = count_++;
    moments_[each.frame->pts] = each.moment;
    filters_->push(each.frame.get());
    collect();
  }
  waiting_.erase(waiting_.begin(), waiting_.begin() + std::ssize(run));
}

// Times follow those of the stored frames, so that gaps stay where they are, and the sound stays in step.
void TrueFrames::collect() {
  const Cadence::Kind kind = std::get<Cadence>(setup_).kind;
  const double period = 1 / rate_.value();
  while (Owned<AVFrame> frame = filters_->pull()) {
    const int64_t number = frame->best_effort_timestamp;
    moments_.erase(moments_.begin(), moments_.lower_bound(number));
    const bool again = std::exchange(last_number_, number) == number;
    if (again && kind == Cadence::telecine) continue;  // It is `tpad`'s.
    Moment moment = moments_.at(number);
    if (kind == Cadence::pulldown || (kind == Cadence::telecine && decoding_.true_frames)) {
      const bool follows = last_ && std::abs(last_->time + period - moment.time) < period;
      moment = {follows ? last_->time + period : moment.time, period};
    } else if (kind == Cadence::interlaced && decoding_.true_frames) {
      const auto next = moments_.upper_bound(number);
      moment.duration = next == moments_.end() ? period : std::min((next->second.time - moment.time) / 2, period);
      if (again) moment.time += moment.duration;
    }
    if (last_ && moment.time <= last_->time) moment.time = last_->time + period / 2;
    ready_.push_back({std::move(frame), last_.emplace(moment)});
  }
}

void TrueFrames::flush() {
  if (!filters_) return;
  filters_->push(nullptr);
  collect();
  filters_.reset();
}

}  // namespace kinet::libav
