// Single pictures, such as EXR and DPX.
#include <kinet/core/base/parse.h>
#include <kinet/data/formats/codecs.h>
#include <kinet/data/formats/image_codec.h>
#include <kinet/data/formats/video/ffmpeg/input.h>
#include <kinet/data/formats/video/ffmpeg/pixel_formats.h>
#include <kinet/data/formats/video/pages.h>

#include <bit>
#include <cstring>

extern "C" {
#include <libavutil/avstring.h>
#include <libavutil/imgutils.h>
}

namespace kinet::libav {
namespace {

// FFmpeg would also open text, sound and playlists.
const AVInputFormat* picture_format(std::string_view head, const std::string& name, int score_to_beat) {
  std::string padded = std::string(head).append(AVPROBE_PADDING_SIZE, '\0');
  const AVProbeData probe{name.c_str(), reinterpret_cast<unsigned char*>(padded.data()), static_cast<int>(head.size())};
  const AVInputFormat* format = av_probe_input_format2(&probe, 1, &score_to_beat);
  if (format == nullptr || std::string_view(format->name).ends_with("_pipe")) return format;
  return av_match_name(format->name, "image2,gif,apng,mjpeg,ico,fits,jpegxl_anim") != 0 ||
                 format == av_find_input_format("mov")
             ? format
             : nullptr;
}

// The name counts only for a format that has no mark in its content, such as TGA.
Owned<AVFormatContext> open_picture_file(const Path& path, std::string_view head) {
  capture_log();
  const AVInputFormat* format = picture_format(head, "", 0);
  if (format == nullptr && !has_image_extension(path))
    format = picture_format(head, "name" + extension_of(path), AVPROBE_SCORE_RETRY);
  if (format == nullptr) return nullptr;
  AVFormatContext* file = nullptr;
  AVDictionary* options = nullptr;
  av_dict_set(&options, "pattern_type", "none", 0);
  avformat_open_input(&file, as_url(path).c_str(), format, &options);
  av_dict_free(&options);
  Owned<AVFormatContext> owned(file);
  return owned;
}

AVStream* first_video(const AVFormatContext& file) {
  for (AVStream* stream : std::span(file.streams, file.nb_streams)) {
    if (stream->codecpar->codec_type == AVMEDIA_TYPE_VIDEO && (stream->disposition & AV_DISPOSITION_ATTACHED_PIC) == 0)
      return stream;
  }
  return nullptr;
}

Owned<AVPacket> next_packet(AVFormatContext& file, const AVStream& stream) {
  Owned<AVPacket> packet = own(av_packet_alloc());
  for (; av_read_frame(&file, packet.get()) >= 0; av_packet_unref(packet.get())) {
    if (packet->stream_index == stream.index) return packet;
  }
  return nullptr;
}

int orientation_of(const AVStream& stream, const AVFrame& frame) {
  const std::string_view bytes = side_data(stream, AV_PKT_DATA_DISPLAYMATRIX, frame, AV_FRAME_DATA_DISPLAYMATRIX);
  std::array<int32_t, 9> matrix{};
  if (bytes.size() < sizeof(matrix)) return 1;
  std::memcpy(matrix.data(), bytes.data(), sizeof(matrix));
  if (matrix[0] != 0) return matrix[4] < 0 ? matrix[0] < 0 ? 3 : 4 : matrix[0] < 0 ? 2 : 1;
  return matrix[1] < 0 ? matrix[3] < 0 ? 7 : 8 : matrix[3] < 0 ? 6 : 5;
}

std::vector<float> floats_of(AVFrame& frame, const AVPixFmtDescriptor& kind) {
  std::vector<float> values(int64_t{frame.width} * frame.height * kind.nb_components);
  std::vector<uint32_t> row(frame.width);
  for (int64_t y = 0; y < frame.height; ++y) {
    for (int c = 0; c < kind.nb_components; ++c) {
      av_read_image_line2(row.data(), const_cast<const uint8_t**>(frame.data), frame.linesize, &kind, 0,
                          static_cast<int>(y), c, frame.width, 0, sizeof(uint32_t));
      for (int x = 0; x < frame.width; ++x) {
        values[(y * frame.width + x) * kind.nb_components + c] =
            kind.comp[c].depth == 16 ? detail::from_float16(row[x]) : std::bit_cast<float>(row[x]);
      }
    }
  }
  return values;
}

void convert_into(Image& image, AVFrame& frame) {
  static constexpr std::array formats{AV_PIX_FMT_GRAY8,    AV_PIX_FMT_YA8,    AV_PIX_FMT_RGB24,   AV_PIX_FMT_RGBA,
                                      AV_PIX_FMT_GRAY16LE, AV_PIX_FMT_YA16LE, AV_PIX_FMT_RGB48LE, AV_PIX_FMT_RGBA64LE};
  const Owned<AVFrame> wanted = own(av_frame_alloc());
  copy_description(*wanted, frame);
  wanted->format = formats.at(image.channels() - 1 + (image.bits() > 8 ? 4 : 0));
  wanted->color_range = AVCOL_RANGE_JPEG;
  Filters filters(frame, {1, 1}, conversion(frame, *wanted));
  filters.push(&frame);
  filters.push(nullptr);
  const Owned<AVFrame> made = filters.pull();
  if (!made) fail_to_decode("its pixels cannot be converted");
  const auto bytes = static_cast<int>(image.byte_count() / made->height);
  av_image_copy_plane(image.data(), bytes, made->data[0], made->linesize[0], bytes, made->height);
}

// EXR's decoder makes nothing of the status of its blocks, and would fill a truncated file up with black.
int run_blocks(AVCodecContext* decoder, int (*decode)(AVCodecContext*, void*, int, int), void* data, int* statuses,
               int count) {
  for (int block = 0; block < count; ++block) {
    const int status = decode(decoder, data, block, 0);
    if (statuses != nullptr) statuses[block] = status;
    if (status < 0) static_cast<Complaints*>(decoder->opaque)->line = "part of the picture is missing";
  }
  return 0;
}

Owned<AVFrame> decode_picture(AVFormatContext& file, const AVStream& stream) {
  Complaints complaints;
  const Owned<AVCodecContext> decoder = open_decoder(stream, 1, &complaints);
  decoder->execute2 = run_blocks;
  Owned<AVFrame> frame = own(av_frame_alloc());
  int status = avcodec_send_packet(decoder.get(), next_packet(file, stream).get());
  if (status >= 0) avcodec_send_packet(decoder.get(), nullptr);
  if (status >= 0) status = avcodec_receive_frame(decoder.get(), frame.get());
  if (status < 0) fail_to_decode(text(decoder->codec->name, ": ", reason(status)));
  if (!complaints.first().empty()) fail_to_decode(complaints.first());
  return frame;
}

PictureTags tags_of_picture(const AVStream& stream, const AVFrame& frame) {
  PictureTags tags;
  tags.set_colours(frame.color_primaries, frame.color_trc);
  const std::string_view profile = side_data(stream, AV_PKT_DATA_ICC_PROFILE, frame, AV_FRAME_DATA_ICC_PROFILE);
  if (!profile.empty()) tags.lasting["iCCP"] = profile;
  for (const AVFrameSideData* each : std::span(frame.side_data, frame.nb_side_data)) {
    const char* name = av_frame_side_data_name(each->type);
    if (name != nullptr && each->type != AV_FRAME_DATA_ICC_PROFILE && each->type != AV_FRAME_DATA_DISPLAYMATRIX)
      tags.others.insert(name);
  }
  for (const AVDictionaryEntry* tag = nullptr;
       (tag = av_dict_get(frame.metadata, "", tag, AV_DICT_IGNORE_SUFFIX)) != nullptr;) {
    if (*tag->value != '\0' && !lower_case(tag->value).starts_with("lavc")) tags.others.insert(tag->key);
  }
  if (const AVRational aspect = frame.sample_aspect_ratio; aspect.num > 0 && aspect.num != aspect.den)
    tags.others.insert("pixel aspect ratio");
  return tags;
}

}  // namespace
}  // namespace kinet::libav

namespace kinet {

Content content_by_ffmpeg(const Path& path, std::string_view head) {
  const auto file = libav::open_picture_file(path, head);
  const AVStream* stream = file ? libav::first_video(*file) : nullptr;
  if (stream == nullptr) return Content::other;
  return libav::next_packet(*file, *stream) && libav::next_packet(*file, *stream) ? Content::animation
                                                                                  : Content::picture;
}

Page read_page_with_ffmpeg(const Path& path, std::string_view head) {
  using namespace libav;
  const Owned<AVFormatContext> file = open_picture_file(path, head);
  const AVStream* stream = file ? first_video(*file) : nullptr;
  if (stream == nullptr) fail_to_decode("FFmpeg finds no picture in it");
  // HEIF and AVIF may keep tiles or alpha in further streams.
  if (file->nb_streams > 2) fail_to_decode("it is made of several pictures");
  const Owned<AVFrame> frame = decode_picture(*file, *stream);
  limits::require_image(frame->width, frame->height);
  relabel_jpeg_format(*frame);
  const auto format = static_cast<AVPixelFormat>(frame->format);
  const AVPixFmtDescriptor& kind = *av_pix_fmt_desc_get(format);
  const bool is_exr = stream->codecpar->codec_id == AV_CODEC_ID_EXR;
  if (is_exr) frame->color_trc = AVCOL_TRC_LINEAR;
  const int channels = (is_rgb(format) || kind.nb_components > 2 ? 3 : 1) + (has_alpha(format) ? 1 : 0);
  Page page{.image = Image({frame->width, frame->height}, channels, kind.comp[0].depth > 8 ? 16 : 8),
            .is_light = is_exr,
            .premultiplied = is_exr,
            .orientation = orientation_of(*stream, *frame),
            .tags = tags_of_picture(*stream, *frame)};
  // FFmpeg 5 does not know that a PFM file begins with its lowest row.
  if (stream->codecpar->codec_id == AV_CODEC_ID_PFM && LIBAVCODEC_VERSION_MAJOR < 60) page.orientation = 4;
  if (file->nb_streams > 1) page.tags.others.insert("alpha or another second picture");
  if ((kind.flags & AV_PIX_FMT_FLAG_FLOAT) != 0) {
    page.values = floats_of(*frame, kind);
  } else {
    convert_into(page.image, *frame);
  }
  return page;
}

}  // namespace kinet
