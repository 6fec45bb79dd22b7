#include <fmt/format.h>
#include <kinet/data/files/limits.h>
#include <kinet/data/formats/video/ffmpeg/decoder.h>
#include <kinet/data/formats/video/ffmpeg/metadata.h>
#include <kinet/data/formats/video/ffmpeg/pixel_formats.h>

#include <algorithm>
#include <numeric>

namespace kinet::libav {
namespace {

std::optional<Ratio> as_ratio(AVRational rate) {
  return rate.num > 0 && rate.den > 0 ? std::optional(Ratio{rate.num, rate.den}.times({})) : std::nullopt;
}

// The mean of the gaps that are like the shorter ones, which leaves out pauses. 0 if there are none.
double usual_gap(std::vector<double> times) {
  std::sort(times.begin(), times.end());
  if (times.size() < 3) return 0;
  std::adjacent_difference(times.begin(), times.end(), times.begin());
  std::vector<double> gaps(times.begin() + 1, times.end());
  std::sort(gaps.begin(), gaps.end());
  std::erase_if(gaps, [typical = gaps[gaps.size() / 4]](double gap) { return std::abs(gap - typical) > typical / 2; });
  return std::accumulate(gaps.begin(), gaps.end(), 0.0) / static_cast<double>(gaps.size());
}

}  // namespace

Decoder::Decoder(const Path& path, const VideoDecoding& decoding)
    : input_(path), stream_(input_.video()), metadata_(metadata_of(input_)), rate_is_given_(decoding.rate) {
  limits::require_image(stream_.codecpar->width, stream_.codecpar->height);
  stream_.discard = AVDISCARD_DEFAULT;
  context_ = open_decoder(stream_, decoding.threads, &complaints_);
  input_.seek(decoding.start);
  rate_ = decoding.rate ? *decoding.rate : usual_rate();
}

// Of uneven frames, FFmpeg gives the rate of the grid that they lie on. For a browser's recording that is 1000.
Ratio Decoder::usual_rate() {
  const Ratio stated = as_ratio(av_guess_frame_rate(&input_.file(), &stream_, nullptr)).value_or(Ratio{25, 1});
  std::vector<double> times;
  for (int64_t bytes = 0; ahead_.size() < 64 && bytes < 32 << 20;) {
    Owned<AVPacket> content = input_.read();
    const AVPacket* packet = ahead_.emplace_back(Packet{std::move(content), input_.damage()}).content.get();
    if (packet == nullptr) break;
    bytes += packet->size;
    if (packet->pts != AV_NOPTS_VALUE && packet->size > 0) times.push_back(in_seconds(packet->pts, stream_.time_base));
  }
  const double gap = usual_gap(times);
  const int64_t steps = std::llround(std::min(gap, 1.0) * stated.value());
  // Fewer than ten a second may be a screen recording that begins at rest.
  if (steps > 1 && gap < 0.1) return steps < 10 ? stated.times({1, steps}) : Ratio{std::llround(1 / gap), 1};
  return stated.value() >= 1000 && steps != 1 && av_cmp_q(stream_.avg_frame_rate, rational(stated)) != 0 ? Ratio{30, 1}
                                                                                                         : stated;
}

std::optional<Ratio> Decoder::coded_rate() const { return as_ratio(context_->framerate); }

double Decoder::seconds() const {
  return rate_is_given_ ? 0 : std::max(in_seconds(input_.file().duration, {1, AV_TIME_BASE}), 0.0);
}

TimedFrame Decoder::read() {
  while (Owned<AVFrame> frame = decode()) {
    const Moment moment = moment_of(*frame);
    if (moment.time < -moment.duration / 2) continue;  // The file hides what lies before its start.
    add_metadata(metadata_, *frame);
    relabel_jpeg_format(*frame);
    return {std::move(frame), moment};
  }
  return {};
}

Decoder::Packet Decoder::next_packet() {
  if (ahead_.empty()) return {input_.read(), input_.damage()};
  Packet packet = std::move(ahead_.front());
  ahead_.pop_front();
  return packet;
}

void Decoder::note_damage(const std::string& why) {
  if (why.empty() || !damage_.empty()) return;
  damage_time_ = last_ ? last_->time : -INFINITY;
  damage_ = fmt::format("it is damaged near {:.2f} s ({})", last_ ? last_->time + last_->duration : 0, why);
}

// Null at the end. A recording may begin between two key frames, so a decoder's errors count only once it has given a
// frame.
Owned<AVFrame> Decoder::decode() {
  Owned<AVFrame> frame = own(av_frame_alloc());
  for (int errors = 0; errors < 1000;) {
    int status = avcodec_receive_frame(context_.get(), frame.get());
    if (status == AVERROR(EAGAIN)) {
      const auto [packet, damage] = next_packet();
      input_damage_ = damage;
      if (!packet) note_damage(damage);
      if (packet && last_ && (packet->flags & AV_PKT_FLAG_CORRUPT) != 0) note_damage("a packet is incomplete");
      if (packet && packet->size == 0) continue;  // The picture stays as it is.
      status = avcodec_send_packet(context_.get(), packet.get());
      if (status >= 0) continue;
    }
    if (status == AVERROR_EOF) break;
    if (status == AVERROR(ENOMEM)) throw std::bad_alloc();
    if (status < 0) {
      errors += last_ ? 1 : 0;
      if (last_) note_damage(reason(status));
      continue;
    }
    if (!last_) complaints_.clear();
    note_damage(input_damage_);
    note_damage(frame->decode_error_flags != 0 ? "part of a picture is missing" : complaints_.first());
    return frame;
  }
  return nullptr;
}

// A time that the container has rounded goes back onto the even rate.
Moment Decoder::moment_of(const AVFrame& frame) {
  const double period = 1 / rate_.value();
  const double tick = std::min(av_q2d(stream_.time_base), 0.001);
  const auto snapped = [&](double value, double origin) {
    const double even = origin + std::round((value - origin) / period) * period;
    return std::abs(even - value) < tick ? even : value;
  };
  const double expected = last_ ? last_->time + last_->duration : 0;
  double time = rate_is_given_ || frame.best_effort_timestamp == AV_NOPTS_VALUE
                    ? expected
                    : in_seconds(frame.best_effort_timestamp, stream_.time_base);
  if (!last_) origin_ = time;
  time = snapped(time, origin_);
  if (last_ && time <= last_->time) time = last_->time + std::min(period / 2, 0.002);
  const double duration = rate_is_given_ ? 0 : snapped(in_seconds(duration_of(frame), stream_.time_base), 0);
  return last_.emplace(Moment{time, duration > std::max(tick, period / 3) ? duration : period});
}

}  // namespace kinet::libav
