#pragma once

#include <kinet/data/formats/video/video.h>

#include <span>

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavfilter/avfilter.h>
#include <libavformat/avformat.h>
#include <libavutil/opt.h>
#include <libavutil/pixdesc.h>
}

// FFmpeg's objects with owners, its errors as exceptions, and all that differs between its versions from 5.1 on.
namespace kinet::libav {

struct Free {
  void operator()(AVFrame* frame) const { av_frame_free(&frame); }
  void operator()(AVPacket* packet) const { av_packet_free(&packet); }
  void operator()(AVCodecContext* codec) const { avcodec_free_context(&codec); }
  void operator()(AVCodecParameters* parameters) const { avcodec_parameters_free(&parameters); }
  void operator()(AVFilterGraph* graph) const { avfilter_graph_free(&graph); }
  void operator()(AVFormatContext* file) const;
};

template <class Object>
using Owned = std::unique_ptr<Object, Free>;

template <class Object>
Owned<Object> own(Object* object) {
  if (object == nullptr) throw std::bad_alloc();
  return Owned<Object>(object);
}

/// Stops FFmpeg from printing. The errors of a decoder or a file go to the `Complaints` that its `opaque` points at.
void capture_log();

/// The files that FFmpeg has tried to open for this thread since the last call. Only its log names all of them, since
/// some demuxers of playlists pass over the `io_open` callback.
std::vector<Path> take_opened_files();

/// Signs of damage that FFmpeg only logs.
struct Complaints {
  std::string first() const;
  void clear();

  std::string line;
};

/// FFmpeg's words for a negative `status`, and what this thread last logged.
std::string reason(int status);
/// Returns `status`, or throws "WHAT (reason)." if it is negative.
int check(int status, std::string_view what);

inline AVRational rational(Ratio ratio) { return av_d2q(ratio.value(), INT32_MAX); }
inline double in_seconds(int64_t ticks, AVRational base) { return static_cast<double>(ticks) * av_q2d(base); }
inline int64_t in_ticks(double seconds, AVRational base) { return std::llround(seconds / av_q2d(base)); }

/// So that no name is taken for a protocol.
inline std::string as_url(const Path& path) { return "file:" + path.string(); }

int64_t duration_of(const AVFrame& frame);
bool is_interlaced(const AVFrame& frame);
bool is_top_first(const AVFrame& frame);
/// FFmpeg has no count of the kinds of a frame's side data. This is at least that, and within the range of their type.
constexpr int frame_side_data_kinds = LIBAVUTIL_VERSION_MAJOR < 60 ? 32 : 64;
std::span<const AVPacketSideData> side_data(const AVStream& stream);
/// The frame's own, or else the stream's.
std::string_view side_data(const AVStream& stream, AVPacketSideDataType type, const AVFrame& frame,
                           AVFrameSideDataType in_frame);
/// Empty if the stream has none.
std::string_view side_data(const AVStream& stream, AVPacketSideDataType type);
/// The filter that cuts off what the container hides, with a comma behind it, or nothing. It lowers `size` to match.
/// FFmpeg tells of such a crop from 7.1 on.
std::string crop_filter(const AVStream& stream, Size& size);
/// Before FFmpeg 7.1, NVENC's B-frames get wrong times unless a tick of the clock is one frame.
bool nvenc_counts_delay_in_ticks();
/// Does nothing with no bytes.
void add_side_data(AVStream& stream, AVPacketSideDataType type, std::string_view bytes);

/// What an encoder takes. A list is empty if it takes anything.
struct Abilities {
  explicit Abilities(const AVCodec& codec);

  std::vector<AVPixelFormat> pixel_formats;
  std::vector<AVRational> frame_rates;
  std::vector<AVSampleFormat> sample_formats;
  std::vector<int> sample_rates;
  std::vector<AVChannelLayout> layouts;
};

/// A chain of filters, written as for ffmpeg's -vf and -af, for frames like `model` with times in `base`.
class Filters {
 public:
  Filters(const AVFrame& model, AVRational base, const std::string& chain);

  /// Takes the frame's data. Null ends the input.
  void push(AVFrame* frame);
  /// Null if no frame is ready.
  Owned<AVFrame> pull();
  AVFilterContext* sink() const { return sink_; }

 private:
  Owned<AVFilterGraph> graph_;
  AVFilterContext* source_ = nullptr;
  AVFilterContext* sink_ = nullptr;
};

/// Gives `encoder` a frame, or null at the end, and `take` each packet that is ready.
void encode(AVCodecContext& encoder, const AVFrame* frame, const std::function<void(AVPacket&)>& take);

std::string name_of(const AVChannelLayout& layout);

}  // namespace kinet::libav
