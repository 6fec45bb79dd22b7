#include <kinet/core/base/option.h>
#include <kinet/data/formats/video/ffmpeg/encoder.h>
#include <kinet/data/formats/video/ffmpeg/metadata.h>
#include <kinet/data/formats/video/ffmpeg/pixel_formats.h>

#include <algorithm>
#include <cstring>
#include <set>

extern "C" {
#include <libavutil/mastering_display_metadata.h>
}

namespace kinet::libav {
namespace {

constexpr int usual_quality = 17;

bool is_one_of(const AVOutputFormat& container, const std::set<std::string_view>& names) {
  return names.contains(container.name);
}

// The best first. Phones play more than 8 bits in HEVC, and not in H.264.
std::vector<const char*> encoders_for(const AVOutputFormat& container, const VideoFormat& format) {
  if (format.transparent && is_one_of(container, {"mov"})) return {"prores_ks"};
  if (format.transparent && is_one_of(container, {"matroska"})) return {"ffv1"};
  if (!is_one_of(container, {"mp4", "mov", "matroska", "mpegts", "ipod", "flv", "3gp"})) return {};
  std::vector<const char*> names{"libx264", "libopenh264"};
  if (is_one_of(container, {"mp4", "matroska"}))
    names.insert(names.end() - (format.bits > 8 ? 1 : 0), {"libsvtav1", "libvpx-vp9"});
  if (format.bits > 8 && !is_one_of(container, {"ipod", "flv", "3gp"})) names.insert(names.begin(), "libx265");
  return names;
}

const AVCodec& choose_codec(const AVOutputFormat& container, const VideoFormat& format, const VideoEncoding& encoding) {
  if (const std::string& name = encoding.codec; !name.empty()) {
    const AVCodec* codec = avcodec_find_encoder_by_name(name.c_str());
    if (const AVCodecDescriptor* kind = avcodec_descriptor_get_by_name(name.c_str());
        codec == nullptr && kind != nullptr)
      codec = avcodec_find_encoder(kind->id);
    if (codec != nullptr && codec->type == AVMEDIA_TYPE_VIDEO) return *codec;
    fail("this FFmpeg has no video encoder '", name, "'. `ffmpeg -encoders` lists those that it has.");
  }
  const std::vector<const char*> names = encoders_for(container, format);
  const AVCodec* codec = nullptr;
  for (const char* name : names) codec = codec != nullptr ? codec : avcodec_find_encoder_by_name(name);
  if (codec == nullptr) codec = avcodec_find_encoder(container.video_codec);
  if (codec == nullptr) fail("this FFmpeg has no encoder for ", avcodec_get_name(container.video_codec), ".");
  if (!names.empty() && codec->name != std::string_view(names[0]))
    encoding.notice(text("This FFmpeg lacks ", names[0], ", so ", codec->name,
                         " encodes the video. Some players may not show it."));
  return *codec;
}

template <class Record>
std::optional<Record> record_in(const VideoFormat& format, AVPacketSideDataType type) {
  const std::string_view bytes = find_side_data(format.side_data, type);
  if (bytes.size() < sizeof(Record)) return std::nullopt;
  Record record{};
  std::memcpy(&record, bytes.data(), sizeof(record));
  return record;
}

// HDR10's records as x264 and x265 spell them, each behind a colon.
std::string hdr_parameters(const VideoFormat& format, const char* display_key, const char* light_key) {
  std::string words;
  if (const auto display = record_in<AVMasteringDisplayMetadata>(format, AV_PKT_DATA_MASTERING_DISPLAY_METADATA);
      display && display->has_primaries != 0 && display->has_luminance != 0) {
    const auto pair = [](AVRational x, AVRational y, double unit) {
      return text("(", std::llround(av_q2d(x) * unit), ",", std::llround(av_q2d(y) * unit), ")");
    };
    const auto primary = [&](int i) {
      return pair(display->display_primaries[i][0], display->display_primaries[i][1], 5e4);
    };
    words += text(":", display_key, "=G", primary(1), "B", primary(2), "R", primary(0), "WP",
                  pair(display->white_point[0], display->white_point[1], 5e4), "L",
                  pair(display->max_luminance, display->min_luminance, 1e4));
  }
  if (const auto light = record_in<AVContentLightMetadata>(format, AV_PKT_DATA_CONTENT_LIGHT_LEVEL))
    words += text(":", light_key, "=", light->MaxCLL, ",", light->MaxFALL);
  return words;
}

// Where the frame is larger than the format, the last row and column are repeated.
void fill_frame(AVFrame& frame, const Tensor& planes, const VideoFormat& format) {
  VideoFormat padded = format;
  padded.size = {frame.width, frame.height};
  const int sample = format.bits > 8 ? 2 : 1;
  const auto* from = static_cast<const uint8_t*>(planes.read_bytes());
  for (int plane = 0; plane < format.plane_count(); ++plane) {
    const int64_t bytes = format.row_bytes(plane);
    const int64_t rows = format.plane_size(plane).height;
    for (int64_t y = 0; y < padded.plane_size(plane).height; ++y) {
      uint8_t* end =
          std::copy_n(from + std::min(y, rows - 1) * bytes, bytes, frame.data[plane] + y * frame.linesize[plane]);
      if (padded.row_bytes(plane) > bytes) std::copy_n(end - sample, sample, end);
    }
    from += rows * bytes;
  }
}

}  // namespace

Encoder::Encoder(const Path& name, const AVOutputFormat& container, const VideoFormat& format,
                 const VideoEncoding& encoding)
    : name_(name),
      format_(format),
      encoding_(encoding),
      codec_(choose_codec(container, format, encoding)),
      global_header_((container.flags & AVFMT_GLOBALHEADER) != 0) {
  choose_pixels(container);
  choose_clock(container);
  // Each frame of a GIF gets its own palette, since one for all would keep every frame in memory.
  filters_.emplace(*given_, time_base_,
                   codec_.id == AV_CODEC_ID_GIF
                       ? "format=bgra,split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1"
                       : conversion(*given_, *coded_));
  open();
}

void Encoder::choose_pixels(const AVOutputFormat& container) {
  describe(*given_, format_);
  const auto given = static_cast<AVPixelFormat>(given_->format);
  const bool consumer =
      std::set{AV_CODEC_ID_H264, AV_CODEC_ID_HEVC, AV_CODEC_ID_VP9, AV_CODEC_ID_AV1}.contains(codec_.id);
  // Players decode only 4:2:0. A chosen encoder, and Matroska, keep the sampling of YUV.
  const bool for_players = consumer && (format_.planes != VideoFormat::yuv ||
                                        (encoding_.codec.empty() && !is_one_of(container, {"matroska"})));
  const bool keep_alpha = format_.alpha && (format_.transparent || !consumer);
  const AVPixelFormat ideal = !for_players                                 ? given
                              : keep_alpha && codec_.id == AV_CODEC_ID_VP9 ? AV_PIX_FMT_YUVA420P
                              : format_.bits > 8                           ? AV_PIX_FMT_YUV420P10LE
                                                                           : AV_PIX_FMT_YUV420P;
  std::vector<AVPixelFormat> choices = Abilities(codec_).pixel_formats;
  const auto lacks_jpeg_range = [](AVPixelFormat choice) {
    return !std::string_view(av_get_pix_fmt_name(choice)).starts_with("yuvj");
  };
  if (codec_.id == AV_CODEC_ID_MJPEG) std::erase_if(choices, lacks_jpeg_range);
  if (consumer && !keep_alpha) std::erase_if(choices, has_alpha);
  const AVPixelFormat coded =
      codec_.id == AV_CODEC_ID_GIF ? AV_PIX_FMT_PAL8 : nearest_format(choices, ideal, keep_alpha);
  const AVPixFmtDescriptor& kind = *av_pix_fmt_desc_get(coded);

  if (consumer && codec_.id != AV_CODEC_ID_VP9) {
    given_->width += kind.log2_chroma_w > 0 ? given_->width % 2 : 0;
    given_->height += kind.log2_chroma_h > 0 ? given_->height % 2 : 0;
  }
  copy_description(*coded_, *given_);
  if (coded != given) change_format(*coded_, coded);
  loses_alpha_ = format_.alpha && !has_alpha(coded);

  if (const Size size{given_->width, given_->height}; size != format_.size)
    encoding_.notice(
        text(codec_.name, " needs even sides, so the ", format_.size, " frames are extended to ", size, "."));
  if (kind.comp[0].depth < format_.bits ||
      (format_.planes == VideoFormat::yuv &&
       (1 << (kind.log2_chroma_w + kind.log2_chroma_h)) > format_.chroma.width * format_.chroma.height)) {
    encoding_.notice(text(name_.string(), " gets ", kind.name, " frames, which is less than the input's ",
                          av_get_pix_fmt_name(given), ". An .mkv file with ", option("codec", "ffv1"),
                          " loses nothing."));
  }
}

void Encoder::choose_clock(const AVOutputFormat& container) {
  AVRational rate = rational(format_.rate);
  std::vector<AVRational> standard = Abilities(codec_).frame_rates;
  const bool old_codec = std::set{AV_CODEC_ID_MPEG4, AV_CODEC_ID_THEORA}.contains(codec_.id) || !standard.empty();
  const bool too_fast = codec_.id == AV_CODEC_ID_GIF && av_q2d(rate) > 50;  // Browsers would play it slowly.
  if (!old_codec && !too_fast && !is_one_of(container, {"avi", "mpeg", "mxf", "ogv"})) {
    time_base_ = {1, rate.num * std::max(60000 / rate.num, 1)};
    return;
  }
  if (!standard.empty()) {
    standard.push_back({0, 0});
    rate = standard[av_find_nearest_q_idx(rate, standard.data())];
  }
  rate = too_fast ? AVRational{50, 1} : av_d2q(av_q2d(rate), 65535);
  time_base_ = av_inv_q(rate);
  even_rate_ = Ratio{rate.num, rate.den};
}

std::map<std::string, std::string> Encoder::options_for(AVCodecContext& context) const {
  const auto has = [&](const char* option) {
    return codec_.priv_class != nullptr && av_opt_find(context.priv_data, option, nullptr, 0, 0) != nullptr;
  };
  const int quality = encoding_.quality.value_or(usual_quality);
  const std::string_view name = codec_.name;
  std::map<std::string, std::string> options;
  // Without a scale of quality, an encoder gets a generous bit rate, which halves with every six steps.
  const double bits =
      0.3 * std::exp2((usual_quality - quality) / 6.0) * context.width * context.height * format_.rate.value();
  context.bit_rate = static_cast<int64_t>(std::clamp(bits, 5e5, 2e9));
  // Encoders prefer a scale of quality to the other ways of setting it, so ours would silence the user's.
  const auto own_control = std::find_if(encoding_.options.begin(), encoding_.options.end(), [](const auto& option) {
    return std::set<std::string>{"b", "qp", "rc", "crf", "cq", "global_quality", "lossless"}.contains(option.first);
  });
  if (own_control != encoding_.options.end()) {
    if (encoding_.quality)
      fail(option("crf"), " and the encoder's option ", own_control->first, " both set the quality. Give one of them.");
    if ((has("crf") || has("cq")) && name != "libvpx") context.bit_rate = 0;
    if (encoding_.options.contains("global_quality")) context.flags |= AV_CODEC_FLAG_QSCALE;
  } else if (has("crf") || has("cq")) {
    options[has("crf") ? "crf" : "cq"] = text(name == "libvpx" ? std::max(quality, 4)
                                              : has("crf")     ? quality
                                                               : std::max(quality, 1));
    if (name != "libvpx") context.bit_rate = 0;
  } else if (has("mpv_flags")) {  // MPEG-1, 2 and 4, and their kin.
    context.flags |= AV_CODEC_FLAG_QSCALE;
    context.global_quality =
        FF_QP2LAMBDA * std::clamp(static_cast<int>(std::lround(2 * std::exp2((quality - usual_quality) / 6.0))), 1, 31);
  }
  if (name.ends_with("_nvenc") && nvenc_counts_delay_in_ticks()) options["bf"] = "0";
  if (encoding_.fast && name.starts_with("libx26")) options["preset"] = "veryfast";
  if (name == "libvpx-vp9") options.insert({{"row-mt", "1"}, {"cpu-used", encoding_.fast ? "5" : "2"}});
  if (name == "libvpx" && has_alpha(context.pix_fmt)) options["auto-alt-ref"] = "0";
  // Beyond 5K, the 40 frames that these two look ahead would take several gigabytes.
  if ((name == "libx264" || name == "libx265") && int64_t{context.width} * context.height > 16'000'000)
    options.insert({{"tune", "zerolatency"}, {"refs", "1"}});
  if (name == "libx265") {
    // x265 corrupts its heap or hangs on a frame that is smaller than its usual blocks.
    options["x265-params"] =
        text("log-level=none", std::min(context.width, context.height) < 64 ? ":ctu=16:cutree=0" : "",
             hdr_parameters(format_, "master-display", "max-cll"));
  }
  if (const std::string hdr = hdr_parameters(format_, "mastering-display", "cll"); name == "libx264" && !hdr.empty())
    options["x264-params"] = hdr.substr(1);
  for (const auto& [key, value] : encoding_.options)
    options[key] = key.ends_with("-params") && options.contains(key) ? text(options[key], ":", value) : value;
  return options;
}

void Encoder::open() {
  Owned<AVCodecContext> context = own(avcodec_alloc_context3(&codec_));
  context->width = coded_->width;
  context->height = coded_->height;
  context->pix_fmt = static_cast<AVPixelFormat>(coded_->format);
  context->sample_aspect_ratio = coded_->sample_aspect_ratio;
  context->color_range = coded_->color_range;
  context->colorspace = coded_->colorspace;
  context->color_primaries = coded_->color_primaries;
  context->color_trc = coded_->color_trc;
  context->chroma_sample_location = coded_->chroma_location;
  context->field_order = AV_FIELD_PROGRESSIVE;
  context->time_base = time_base_;
  context->framerate = rational(even_rate_.value_or(format_.rate));
  context->thread_count = std::min(encoding_.threads, 16);
  if (global_header_) context->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
  for (const auto& [key, value] : options_for(*context))
    check(av_opt_set(context.get(), key.c_str(), value.c_str(), AV_OPT_SEARCH_CHILDREN),
          text(codec_.name, " does not take ", key, "=", value));
  check(avcodec_open2(context.get(), &codec_, nullptr), text("the encoder ", codec_.name, " cannot start"));
  context_ = std::move(context);
  frames_ = 0;
}

void Encoder::describe_stream(AVStream& stream) const {
  check(avcodec_parameters_from_context(stream.codecpar, context_.get()), "the stream cannot be described");
  stream.time_base = time_base_;
  stream.avg_frame_rate = context_->framerate;
  stream.sample_aspect_ratio = context_->sample_aspect_ratio;
  attach(format_.side_data, stream);
}

void Encoder::write(const Tensor& planes, Moment moment, const Take& take) {
  if (loses_alpha_ && !format_.is_opaque(planes)) {
    loses_alpha_ = false;
    encoding_.notice(text(codec_.name, " cannot hold alpha, so it is left out. An .mkv file with ",
                          option("codec", "ffv1"), " keeps it."));
  }
  if (!context_) open();
  const Owned<AVFrame> frame = own(av_frame_alloc());
  copy_description(*frame, *given_);
  check(av_frame_get_buffer(frame.get(), 0), "a frame cannot be made");
  fill_frame(*frame, planes, format_);
  frame->pts = last_time_ = std::max(in_ticks(moment.time, time_base_), last_time_ + 1);
  durations_[frame->pts] = std::max<int64_t>(in_ticks(moment.duration, time_base_), 1);
  ++frames_;
  filters_->push(frame.get());
  drain(take);
}

void Encoder::flush(const Take& take) {
  if (!context_) return;
  if (!can_restart()) filters_->push(nullptr);
  drain(take);
  encode(*context_, nullptr, timed(take));
  context_.reset();
}

void Encoder::drain(const Take& take) {
  while (const Owned<AVFrame> frame = filters_->pull()) {
    attach(format_.side_data, *frame);
    frame->quality = context_->global_quality;
    frame->sample_aspect_ratio = coded_->sample_aspect_ratio;
    encode(*context_, frame.get(), timed(take));
  }
}

Encoder::Take Encoder::timed(const Take& take) {
  return [this, &take](AVPacket& packet) {
    if (const auto found = durations_.extract(packet.pts)) packet.duration = found.mapped();
    // x265 measures its delay at the third frame, and without one uses whatever was in memory.
    if (frames_ < 3 && codec_.name == std::string_view("libx265")) packet.dts = AV_NOPTS_VALUE;
    take(packet);
  };
}

}  // namespace kinet::libav
