#include <fmt/format.h>
#include <kinet/core/base/option.h>
#include <kinet/data/files/limits.h>
#include <kinet/data/formats/video/containers.h>
#include <kinet/data/formats/video/ffmpeg/metadata.h>
#include <kinet/data/formats/video/ffmpeg/pixel_formats.h>
#include <kinet/data/formats/video/ffmpeg/true_frames.h>

#include <cstring>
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
      : path_(path), decoding_(decoding), decoder_(path, decoding), frames_(decoder_, path, decoding) {
    TimedFrame first = frames_.read();
    if (!first.frame) {
      const std::string damage = decoder_.damage(INFINITY);
      fail(decoding.start > 0 ? "it has no frames from that time on" : "no frame of it can be decoded",
           damage.empty() ? "" : "; " + damage, ". Check that it is a video, and whole.");
    }
    learn_format(*first.frame);
    waiting_ = converted(first);
    format_.transparent = !format_.is_opaque(waiting_->planes);
    is_playlist_ = decoder_.input().files().size() > 1;
    if (decoder_.guesses_rate()) {
      decoding.notice(text(path.string(), " has no times, so it is taken to have ", decoder_.rate(),
                           " frames a second. ", option("input-fps"), " sets another rate."));
    }
  }

  std::vector<Path> files() const override {
    if (!is_playlist_) return {path_};
    Input whole(path_);
    for (AVStream* stream : whole.streams()) stream->discard = AVDISCARD_DEFAULT;
    while (whole.read()) continue;
    return {whole.files().begin(), whole.files().end()};
  }

  bool is_bare() const { return decoder_.input().is_bare(); }
  Metadata metadata() const override { return decoder_.metadata(); }

  std::optional<VideoFrame> read() override {
    if (waiting_) return std::exchange(waiting_, std::nullopt);
    const TimedFrame next = frames_.read();
    damage_ = decoder_.damage(next.frame ? next.moment.time - time_tolerance : INFINITY);
    return next.frame ? std::optional(converted(next)) : std::nullopt;
  }

 private:
  void learn_format(AVFrame& first) {
    const Input& input = decoder_.input();
    limits::require_image(first.width, first.height);
    upright_.emplace(side_data(input.video(), AV_PKT_DATA_DISPLAYMATRIX, first, AV_FRAME_DATA_DISPLAYMATRIX));
    first_aspect_ = first.sample_aspect_ratio;
    copy_description(*wanted_, first);
    wanted_->sample_aspect_ratio = av_guess_sample_aspect_ratio(&input.file(), &input.video(), &first);
    const AVPixelFormat planar = planar_format(static_cast<AVPixelFormat>(first.format), decoding_.yuv_only);
    if (planar != first.format) change_format(*wanted_, planar);
    format_ = format_of(*wanted_);
    crop_ = crop_filter(input.video(), format_.size);
    if (upright_->sideways) {
      std::swap(format_.size.width, format_.size.height);
      if (format_.pixel_aspect) std::swap(format_.pixel_aspect->numerator, format_.pixel_aspect->denominator);
    }
    format_.side_data = lasting_side_data(input.video(), first);
    format_.plays = plays_of(input, path_);
    format_.rate = frames_.rate();
    seconds_ = decoder_.seconds();
  }

  // The size that a frame has within the first one's, if it keeps its shape.
  Size fitted(const AVFrame& frame) const {
    const Size whole{wanted_->width, wanted_->height};
    const bool aspects = first_aspect_.num > 0 && frame.sample_aspect_ratio.num > 0;
    const double wider = (aspects ? av_q2d(frame.sample_aspect_ratio) / av_q2d(first_aspect_) : 1) * frame.width /
                         frame.height * whole.height / whole.width;
    if (std::abs(wider - 1) < 0.01) return whole;
    const auto even = [](double side, int most) {
      return std::min(2 * std::max(static_cast<int>(std::lround(side / 2)), 1), most);
    };
    return wider > 1 ? Size{whole.width, even(whole.height / wider, whole.height)}
                     : Size{even(whole.width * wider, whole.width), whole.height};
  }

  std::string filters_for(const AVFrame& frame, Size inner) const {
    const Owned<AVFrame> target = own(av_frame_alloc());
    copy_description(*target, *wanted_);
    // `pad` gives only sizes that the colour samples divide, so it adds too much, and `crop` takes that away.
    std::string bars;
    if (inner != Size{wanted_->width, wanted_->height}) {
      target->width = inner.width;
      target->height = inner.height;
      bars = text("pad=", wanted_->width + 4, ":", wanted_->height + 4, ":", (wanted_->width - inner.width) / 2, ":",
                  (wanted_->height - inner.height) / 2, format_.transparent ? ":black@0" : ":black",
                  ",crop=", wanted_->width, ":", wanted_->height, ":0:0:exact=1,");
    }
    return text(conversion(frame, *target), ",", bars, crop_, upright_->filters,
                "format=", av_get_pix_fmt_name(pixel_format(format_)));
  }

  // The filters are set up anew when the frames change their kind.
  VideoFrame converted(const TimedFrame& given) {
    AVFrame& frame = *given.frame;
    const Size size{frame.width, frame.height};
    const Size inner = fitted(frame);
    if (const Size first{wanted_->width, wanted_->height};
        (size != first || inner != first) && !std::exchange(resizes_, true)) {
      decoding_.notice(fmt::format(
          "{} changes {} near {:.2f} s. Its frames are fitted into the first size, and keep their shape. "
          "Begin there to keep the later one.",
          path_.string(), size != first ? text("from ", first, " to ", size) : "its aspect ratio", given.moment.time));
    }
    if (const Kind kind{size, inner, frame.format}; std::exchange(kind_, kind) != kind)
      filters_.emplace(frame, AVRational{1, 1}, filters_for(frame, inner));
    filters_->push(&frame);
    const Owned<AVFrame> made = filters_->pull();
    if (!made) fail("FFmpeg's filters give no frame for ", path_.string(), ". Convert it to a usual pixel format.");

    const Tensor planes = Tensor::empty({format_.frame_bytes()}, decoding_.host, DType::uint8);
    auto* to = static_cast<uint8_t*>(planes.write_bytes());
    for (int plane = 0; plane < format_.plane_count(); ++plane) {
      const auto bytes = static_cast<int>(format_.row_bytes(plane));
      av_image_copy_plane(to, bytes, made->data[plane], made->linesize[plane], bytes, format_.plane_size(plane).height);
      to += format_.row_bytes(plane) * format_.plane_size(plane).height;
    }
    return {planes, given.moment};
  }

  using Kind = std::tuple<Size, Size, int>;

  Path path_;
  VideoDecoding decoding_;
  Decoder decoder_;
  TrueFrames frames_;
  Owned<AVFrame> wanted_ = own(av_frame_alloc());  // What frames are converted to, before they are turned.
  AVRational first_aspect_{};                      // The codec's, which the container may override.
  std::optional<Upright> upright_;
  std::optional<Filters> filters_;
  Kind kind_;
  std::string crop_;
  bool is_playlist_ = false;
  bool resizes_ = false;
  std::optional<VideoFrame> waiting_;
};

}  // namespace
}  // namespace kinet::libav

std::unique_ptr<kinet::VideoReader> kinet::open_with_ffmpeg(const Path& path, const VideoDecoding& decoding) {
  auto reader = naming_file(path, [&] { return std::make_unique<libav::Reader>(path, decoding); });
  if (decoding.rate && !reader->is_bare()) refuse_rate(path);
  return reader;
}
