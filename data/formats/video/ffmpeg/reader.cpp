#include <fmt/format.h>
#include <kinet/data/files/limits.h>
#include <kinet/data/formats/video/containers.h>
#include <kinet/data/formats/video/ffmpeg/metadata.h>
#include <kinet/data/formats/video/ffmpeg/pixel_formats.h>

#include <cstring>
#include <deque>
#include <utility>

extern "C" {
#include <libavutil/imgutils.h>
}

namespace kinet::libav {
namespace {

/// The filters that turn a picture as its display matrix says, each with a comma behind it.
struct Upright {
  std::string filters;
  bool sideways = false;

  explicit Upright(std::string_view bytes) {
    std::array<int32_t, 9> matrix{};
    if (bytes.size() < sizeof(matrix)) return;
    std::memcpy(matrix.data(), bytes.data(), sizeof(matrix));
    sideways = std::abs(int64_t{matrix[1]}) > std::abs(int64_t{matrix[0]});
    filters = text(sideways ? "transpose=cclock_flip," : "", (sideways ? matrix[3] : matrix[0]) < 0 ? "hflip," : "",
                   (sideways ? matrix[1] : matrix[4]) < 0 ? "vflip," : "");
  }
};

class Reader final : public VideoReader {
 public:
  Reader(const Path& path, const VideoDecoding& decoding)
      : path_(path), decoding_(decoding), input_(path), stream_(input_.video()) {
    limits::require_image(stream_.codecpar->width, stream_.codecpar->height);
    stream_.discard = AVDISCARD_DEFAULT;
    decoder_ = open_decoder(stream_, decoding.threads, &complaints_);
    input_.seek(decoding.start);
    Owned<AVFrame> first = decode();
    if (!first) {
      fail(decoding.start > 0 ? "it has no frames from that time on" : "no frame of it can be decoded",
           damage_.empty() ? "" : "; " + damage_, ". Check that it is a video, and whole.");
    }
    learn_format(*first);
    filter(std::move(first));
    waiting_ = read();
    format_.transparent = waiting_ && !format_.is_opaque(waiting_->planes);
    is_playlist_ = input_.files().size() > 1;
  }

  std::vector<Path> files() const override {
    if (!is_playlist_) return {path_};
    Input whole(path_);
    for (AVStream* stream : whole.streams()) stream->discard = AVDISCARD_DEFAULT;
    while (whole.read()) continue;
    return {whole.files().begin(), whole.files().end()};
  }

  Metadata metadata() const override { return metadata_; }

  std::optional<VideoFrame> read() override {
    if (waiting_) return std::exchange(waiting_, std::nullopt);
    while (ready_.empty() && filters_) filter(decode());
    if (ready_.empty() || moments_.empty()) return std::nullopt;
    const AVFrame& frame = *ready_.front();
    VideoFrame made{Tensor::empty({format_.frame_bytes()}, decoding_.host, DType::uint8), moments_.front()};
    auto* to = static_cast<uint8_t*>(made.planes.write_bytes());
    for (int plane = 0; plane < format_.plane_count(); ++plane) {
      const auto bytes = static_cast<int>(format_.row_bytes(plane));
      av_image_copy_plane(to, bytes, frame.data[plane], frame.linesize[plane], bytes, format_.plane_size(plane).height);
      to += format_.row_bytes(plane) * format_.plane_size(plane).height;
    }
    ready_.pop_front();
    moments_.pop_front();
    return made;
  }

 private:
  void learn_format(AVFrame& first) {
    limits::require_image(first.width, first.height);
    upright_.emplace(side_data(stream_, AV_PKT_DATA_DISPLAYMATRIX, first, AV_FRAME_DATA_DISPLAYMATRIX));
    copy_description(*wanted_, first);
    wanted_->sample_aspect_ratio = av_guess_sample_aspect_ratio(&input_.file(), &stream_, &first);
    const AVPixelFormat planar = planar_format(static_cast<AVPixelFormat>(first.format), decoding_.yuv_only);
    if (planar != first.format) change_format(*wanted_, planar);
    format_ = format_of(*wanted_);
    crop_ = crop_filter(stream_, format_.size);
    if (upright_->sideways) {
      std::swap(format_.size.width, format_.size.height);
      if (format_.pixel_aspect) std::swap(format_.pixel_aspect->numerator, format_.pixel_aspect->denominator);
    }
    format_.side_data = lasting_side_data(stream_, first);
    format_.plays = plays_of(input_, path_);

    // A browser's recording has no rate, and FFmpeg then gives that of its clock.
    const AVRational rate = av_guess_frame_rate(&input_.file(), &stream_, nullptr);
    format_.rate = rate.num <= 0 || rate.den <= 0 ? Ratio{25, 1}
                   : av_cmp_q(rate, {1000, 1}) == 0 && av_cmp_q(stream_.avg_frame_rate, rate) != 0
                       ? Ratio{30, 1}
                       : Ratio{rate.num, rate.den};
    seconds_ = std::max(in_seconds(input_.file().duration, {1, AV_TIME_BASE}), 0.0);
  }

  void note_damage(const std::string& why) {
    if (why.empty() || !damage_.empty()) return;
    damage_ = fmt::format("it is damaged near {:.2f} s ({})", last_ ? last_->time + last_->duration : 0, why);
  }

  // Null at the end. A recording may begin between two key frames, so a decoder's errors count only once it has given
  // a frame.
  Owned<AVFrame> decode() {
    Owned<AVFrame> frame = own(av_frame_alloc());
    for (int errors = 0; errors < 1000;) {
      int status = avcodec_receive_frame(decoder_.get(), frame.get());
      if (status == AVERROR(EAGAIN)) {
        const Owned<AVPacket> packet = input_.read();
        if (!packet) note_damage(input_.damage());
        if (packet && last_ && (packet->flags & AV_PKT_FLAG_CORRUPT) != 0) note_damage("a packet is incomplete");
        if (packet && packet->size == 0) continue;  // The picture stays as it is.
        status = avcodec_send_packet(decoder_.get(), packet.get());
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
      note_damage(input_.damage());
      note_damage(frame->decode_error_flags != 0 ? "part of a picture is missing" : complaints_.first());
      add_metadata(metadata_, input_, *frame);
      relabel_jpeg_format(*frame);
      return frame;
    }
    return nullptr;
  }

  // A time that the container has rounded goes back onto the even rate.
  Moment moment_of(const AVFrame& frame) {
    const double period = 1 / format_.rate.value();
    const double tick = std::min(av_q2d(stream_.time_base), 0.001);
    const auto snapped = [&](double value, double origin) {
      const double even = origin + std::round((value - origin) / period) * period;
      return std::abs(even - value) < tick ? even : value;
    };
    const double expected = last_ ? last_->time + last_->duration : 0;
    double time = frame.best_effort_timestamp == AV_NOPTS_VALUE
                      ? expected
                      : in_seconds(frame.best_effort_timestamp, stream_.time_base);
    if (!last_) origin_ = time;
    time = snapped(time, origin_);
    if (last_ && time <= last_->time) time = last_->time + std::min(period / 2, 0.002);
    const double duration = snapped(in_seconds(duration_of(frame), stream_.time_base), 0);
    return last_.emplace(Moment{time, duration > tick ? duration : period});
  }

  // Each frame that goes into the filters gives one. They are set up anew when the frames change their kind.
  void filter(Owned<AVFrame> frame) {
    const auto collect = [&] {
      while (Owned<AVFrame> made = filters_->pull()) ready_.push_back(std::move(made));
    };
    if (frame && is_interlaced(*frame) && !interlaced_)
      decoding_.notice(text(path_.string(), " is interlaced, so each of its frames is deinterlaced first."));
    interlaced_ = interlaced_ || (frame && is_interlaced(*frame));
    const Kind kind = frame ? Kind{frame->width, frame->height, frame->format, interlaced_} : Kind();
    if (filters_ && kind != kind_) {
      filters_->push(nullptr);
      collect();
      filters_.reset();
    }
    if (!frame) return;
    const Size size{frame->width, frame->height};
    if (const Size first{wanted_->width, wanted_->height}; size != first && !std::exchange(resizes_, true)) {
      decoding_.notice(
          fmt::format("{} changes from {} to {} near {:.2f} s, and all its frames are resized to the first size. "
                      "Begin there to keep the later one.",
                      path_.string(), text(first), text(size), last_ ? last_->time + last_->duration : 0));
    }
    if (!filters_) {
      const bool turned = !upright_->filters.empty();
      filters_.emplace(
          *frame, AVRational{1, 1},
          text(interlaced_ ? "bwdif=mode=send_frame:deint=interlaced," : "", conversion(*frame, *wanted_), ",", crop_,
               upright_->filters,
               turned || interlaced_ ? text("format=", av_get_pix_fmt_name(pixel_format(format_))) : "null"));
    }
    kind_ = kind;
    moments_.push_back(moment_of(*frame));
    frame->pts = count_++;
    filters_->push(frame.get());
    collect();
  }

  using Kind = std::tuple<int, int, int, bool>;

  Path path_;
  VideoDecoding decoding_;
  Input input_;
  AVStream& stream_;
  Metadata metadata_ = metadata_of(input_);
  Complaints complaints_;
  Owned<AVCodecContext> decoder_;
  Owned<AVFrame> wanted_ = own(av_frame_alloc());  // What frames are converted to, before they are turned.
  std::optional<Upright> upright_;
  std::optional<Filters> filters_;
  Kind kind_;
  std::string crop_;
  bool is_playlist_ = false;
  bool resizes_ = false;
  bool interlaced_ = false;
  int64_t count_ = 0;
  double origin_ = 0;
  std::optional<Moment> last_;
  std::deque<Moment> moments_;  // Of the frames that are in the filters or ready.
  std::deque<Owned<AVFrame>> ready_;
  std::optional<VideoFrame> waiting_;
};

}  // namespace
}  // namespace kinet::libav

std::unique_ptr<kinet::VideoReader> kinet::open_with_ffmpeg(const Path& path, const VideoDecoding& decoding) {
  return naming_file(path, [&] { return std::make_unique<libav::Reader>(path, decoding); });
}
