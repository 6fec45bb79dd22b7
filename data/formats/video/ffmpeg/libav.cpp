#include <kinet/core/base/parse.h>
#include <kinet/data/formats/video/ffmpeg/libav.h>

#include <array>
#include <cstring>
#include <mutex>
#include <utility>

extern "C" {
#include <libavfilter/buffersink.h>
#include <libavfilter/buffersrc.h>
}

namespace kinet::libav {
namespace {

std::mutex complaints_mutex;
thread_local std::string last_logged;
thread_local std::vector<Path> opened_files;

void log_line(void* object, int level, const char* format, va_list values) {
  if (std::string_view(format).starts_with("Opening '%s' for %s")) {
    const std::string_view url = va_arg(values, const char*);
    if (va_arg(values, const char*) == std::string_view("reading"))
      opened_files.emplace_back(url.substr(url.starts_with("file:") ? 5 : 0));
    return;
  }
  const AVClass* kind = object != nullptr ? *static_cast<const AVClass**>(object) : nullptr;
  // Decoders also log errors that harm no picture. One that patches a picture says so at a lower level.
  const bool conceals = kind == avcodec_get_class() && std::string_view(format).starts_with("concealing");
  if (level > AV_LOG_ERROR && !conceals) return;
  std::array<char, 300> line{};
  std::vsnprintf(line.data(), line.size(), format, values);
  last_logged = trim(line.data());
  void* owner = conceals                       ? static_cast<AVCodecContext*>(object)->opaque
                : kind == avformat_get_class() ? static_cast<AVFormatContext*>(object)->opaque
                                               : nullptr;
  const std::lock_guard lock(complaints_mutex);
  if (auto* complaints = static_cast<Complaints*>(owner); complaints != nullptr && complaints->line.empty())
    complaints->line = conceals ? "part of a picture is missing" : last_logged;
}

#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(61, 13, 100)
template <class Value>
void list_config(const AVCodec& codec, AVCodecConfig config, std::vector<Value>& values) {
  const void* first = nullptr;
  int count = 0;
  if (avcodec_get_supported_config(nullptr, &codec, config, 0, &first, &count) >= 0 && first != nullptr)
    values.assign(static_cast<const Value*>(first), static_cast<const Value*>(first) + count);
}
#else
template <class Value, class IsEnd>
void list_until(const Value* first, std::vector<Value>& values, const IsEnd& is_end) {
  for (; first != nullptr && !is_end(*first); ++first) values.push_back(*first);
}
#endif

std::string source_for(const AVFrame& model, AVRational base) {
  const std::string times = text("time_base=", base.num, "/", base.den);
  if (model.width == 0) {
    return text("abuffer=", times, ":sample_rate=", model.sample_rate,
                ":sample_fmt=", av_get_sample_fmt_name(static_cast<AVSampleFormat>(model.format)), ":channel_layout='",
                name_of(model.ch_layout), "'");
  }
  std::string source = text("buffer=", times, ":frame_rate=", base.den, "/", base.num, ":video_size=", model.width, "x",
                            model.height, ":pix_fmt=", model.format, ":pixel_aspect=", model.sample_aspect_ratio.num,
                            "/", std::max(model.sample_aspect_ratio.den, 1));
#if LIBAVFILTER_VERSION_MAJOR >= 10
  source += text(":colorspace=", static_cast<int>(model.colorspace), ":range=", static_cast<int>(model.color_range));
#endif
  return source;
}

}  // namespace

void Free::operator()(AVFormatContext* file) const {
  if (file->iformat != nullptr) return avformat_close_input(&file);
  avio_closep(&file->pb);
  avformat_free_context(file);
}

void capture_log() { av_log_set_callback(log_line); }

std::vector<Path> take_opened_files() { return std::exchange(opened_files, {}); }

std::string Complaints::first() const {
  const std::lock_guard lock(complaints_mutex);
  return line;
}

void Complaints::clear() {
  const std::lock_guard lock(complaints_mutex);
  line.clear();
}

std::string reason(int status) {
  std::array<char, AV_ERROR_MAX_STRING_SIZE> words{};
  av_strerror(status, words.data(), words.size());
  const std::string logged = std::exchange(last_logged, "");
  return logged.empty() ? words.data() : text(words.data(), ": ", logged);
}

int check(int status, std::string_view what) {
  if (status == AVERROR(ENOMEM)) throw std::bad_alloc();
  if (status < 0) fail(what, " (", reason(status), ").");
  last_logged.clear();
  return status;
}

#if LIBAVUTIL_VERSION_MAJOR >= 59
int64_t duration_of(const AVFrame& frame) { return frame.duration; }
bool is_interlaced(const AVFrame& frame) { return (frame.flags & AV_FRAME_FLAG_INTERLACED) != 0; }
bool is_top_first(const AVFrame& frame) { return (frame.flags & AV_FRAME_FLAG_TOP_FIELD_FIRST) != 0; }
#else
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"  // In FFmpeg 6.
int64_t duration_of(const AVFrame& frame) { return frame.pkt_duration; }
bool is_interlaced(const AVFrame& frame) { return frame.interlaced_frame != 0; }
bool is_top_first(const AVFrame& frame) { return frame.top_field_first != 0; }
#pragma GCC diagnostic pop
#endif

std::span<const AVPacketSideData> side_data(const AVStream& stream) {
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 30, 100)
  return {stream.codecpar->coded_side_data, static_cast<size_t>(stream.codecpar->nb_coded_side_data)};
#else
  return {stream.side_data, static_cast<size_t>(stream.nb_side_data)};
#endif
}

std::string_view side_data(const AVStream& stream, AVPacketSideDataType type, const AVFrame& frame,
                           AVFrameSideDataType in_frame) {
  const AVFrameSideData* own_data = av_frame_get_side_data(&frame, in_frame);
  if (own_data == nullptr) return side_data(stream, type);
  return {reinterpret_cast<const char*>(own_data->data), own_data->size};
}

std::string_view side_data(const AVStream& stream, AVPacketSideDataType type) {
  for (const AVPacketSideData& each : side_data(stream)) {
    if (each.type == type) return {reinterpret_cast<const char*>(each.data), each.size};
  }
  return {};
}

std::string crop_filter([[maybe_unused]] const AVStream& stream, [[maybe_unused]] Size& size) {
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(61, 10, 100)
  const std::string_view bytes = side_data(stream, AV_PKT_DATA_FRAME_CROPPING);
  std::array<uint32_t, 4> margins{};
  if (bytes.size() < sizeof(margins)) return "";
  std::memcpy(margins.data(), bytes.data(), sizeof(margins));
  const auto [top, bottom, left, right] = margins;
  const int64_t width = int64_t{size.width} - left - right;
  const int64_t height = int64_t{size.height} - top - bottom;
  if (width < 1 || height < 1) return "";
  size = {static_cast<int>(width), static_cast<int>(height)};
  return text("crop=", width, ":", height, ":", left, ":", top, ":exact=1,");
#else
  return "";
#endif
}

bool nvenc_counts_delay_in_ticks() { return avcodec_version() < AV_VERSION_INT(61, 19, 100); }

void add_side_data(AVStream& stream, AVPacketSideDataType type, std::string_view bytes) {
  if (bytes.empty()) return;
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 30, 100)
  const AVPacketSideData* added = av_packet_side_data_new(&stream.codecpar->coded_side_data,
                                                          &stream.codecpar->nb_coded_side_data, type, bytes.size(), 0);
  uint8_t* to = added != nullptr ? added->data : nullptr;
#else
  uint8_t* to = av_stream_new_side_data(&stream, type, bytes.size());
#endif
  if (to == nullptr) throw std::bad_alloc();
  std::copy(bytes.begin(), bytes.end(), to);
}

Abilities::Abilities(const AVCodec& codec) {
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(61, 13, 100)
  list_config(codec, AV_CODEC_CONFIG_PIX_FORMAT, pixel_formats);
  list_config(codec, AV_CODEC_CONFIG_FRAME_RATE, frame_rates);
  list_config(codec, AV_CODEC_CONFIG_SAMPLE_FORMAT, sample_formats);
  list_config(codec, AV_CODEC_CONFIG_SAMPLE_RATE, sample_rates);
  list_config(codec, AV_CODEC_CONFIG_CHANNEL_LAYOUT, layouts);
#else
  list_until(codec.pix_fmts, pixel_formats, [](AVPixelFormat format) { return format == AV_PIX_FMT_NONE; });
  list_until(codec.supported_framerates, frame_rates, [](AVRational rate) { return rate.den == 0; });
  list_until(codec.sample_fmts, sample_formats, [](AVSampleFormat format) { return format == AV_SAMPLE_FMT_NONE; });
  list_until(codec.supported_samplerates, sample_rates, [](int rate) { return rate == 0; });
  list_until(codec.ch_layouts, layouts, [](const AVChannelLayout& layout) { return layout.nb_channels == 0; });
#endif
}

Filters::Filters(const AVFrame& model, AVRational base, const std::string& chain)
    : graph_(own(avfilter_graph_alloc())) {
  const std::string whole =
      text(source_for(model, base), ",", chain, model.width == 0 ? ",abuffersink" : ",buffersink");
  const std::string what = "FFmpeg cannot set up the filters " + chain;
  AVFilterInOut* inputs = nullptr;
  AVFilterInOut* outputs = nullptr;
  const int status = avfilter_graph_parse2(graph_.get(), whole.c_str(), &inputs, &outputs);
  avfilter_inout_free(&inputs);
  avfilter_inout_free(&outputs);
  check(status, what);
  for (AVFilterContext* filter : std::span(graph_->filters, graph_->nb_filters)) {
    if (filter->nb_inputs == 0) source_ = filter;
    if (filter->nb_outputs == 0) sink_ = filter;
  }
  check(avfilter_graph_config(graph_.get(), nullptr), what);
}

void Filters::push(AVFrame* frame) { check(av_buffersrc_add_frame(source_, frame), "a filter refuses a frame"); }

Owned<AVFrame> Filters::pull() {
  Owned<AVFrame> frame = own(av_frame_alloc());
  const int status = av_buffersink_get_frame(sink_, frame.get());
  if (status == AVERROR(EAGAIN) || status == AVERROR_EOF) return nullptr;
  check(status, "a filter fails");
  return frame;
}

void encode(AVCodecContext& encoder, const AVFrame* frame, const std::function<void(AVPacket&)>& take) {
  const std::string what = text("the encoder ", encoder.codec->name, " fails");
  check(avcodec_send_frame(&encoder, frame), what);
  const Owned<AVPacket> packet = own(av_packet_alloc());
  while (true) {
    const int status = avcodec_receive_packet(&encoder, packet.get());
    if (status == AVERROR(EAGAIN) || status == AVERROR_EOF) return;
    check(status, what);
    take(*packet);
  }
}

std::string name_of(const AVChannelLayout& layout) {
  AVChannelLayout known = layout;
  if (layout.order == AV_CHANNEL_ORDER_UNSPEC) av_channel_layout_default(&known, layout.nb_channels);
  std::array<char, 200> name{};
  av_channel_layout_describe(&known, name.data(), name.size());
  return name.data();
}

}  // namespace kinet::libav
