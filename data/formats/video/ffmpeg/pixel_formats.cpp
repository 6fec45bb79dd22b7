#include <kinet/data/formats/video/ffmpeg/pixel_formats.h>

#include <algorithm>

namespace kinet::libav {
namespace {

bool has_flags(AVPixelFormat format, uint64_t flags) { return (av_pix_fmt_desc_get(format)->flags & flags) != 0; }
bool is_grey(AVPixelFormat format) { return av_pix_fmt_desc_get(format)->nb_components <= 2 && !is_rgb(format); }
AVPixelFormat pixel_format_of(const AVFrame& frame) { return static_cast<AVPixelFormat>(frame.format); }

bool is_plainly_planar(const AVPixFmtDescriptor& kind) {
  constexpr uint64_t allowed = AV_PIX_FMT_FLAG_PLANAR | AV_PIX_FMT_FLAG_RGB | AV_PIX_FMT_FLAG_ALPHA;
  const int depth = kind.comp[0].depth;
  const int bytes = depth > 8 ? 2 : 1;
  return (kind.flags & ~allowed) == 0 && kind.nb_components != 2 && depth >= 8 && depth <= 16 &&
         !std::string_view(kind.name).starts_with("yuvj") &&
         std::all_of(kind.comp, kind.comp + kind.nb_components, [&](const AVComponentDescriptor& part) {
           return part.step == bytes && part.shift == 0 && part.offset == 0;
         });
}

std::vector<AVPixelFormat> planar_formats() {
  std::vector<AVPixelFormat> formats;
  for (const AVPixFmtDescriptor* kind = av_pix_fmt_desc_next(nullptr); kind != nullptr;
       kind = av_pix_fmt_desc_next(kind)) {
    if (is_plainly_planar(*kind)) formats.push_back(av_pix_fmt_desc_get_id(kind));
  }
  return formats;
}

void read_pixel_format(AVPixelFormat pixels, VideoFormat& format) {
  const AVPixFmtDescriptor& kind = *av_pix_fmt_desc_get(pixels);
  format.planes = is_rgb(pixels) ? VideoFormat::gbr : is_grey(pixels) ? VideoFormat::grey : VideoFormat::yuv;
  format.chroma = {1 << kind.log2_chroma_w, 1 << kind.log2_chroma_h};
  format.bits = kind.comp[0].depth;
  format.alpha = has_alpha(pixels);
}

std::string tag_of(const char* name) {
  const std::string word = name != nullptr ? name : "";
  return word == "unknown" || word == "unspecified" || word == "reserved" ? "" : word;
}

template <class Tag>
void set_tag(Tag& tag, const std::string& name, int (*from_name)(const char*)) {
  if (const int value = name.empty() ? -1 : from_name(name.c_str()); value >= 0) tag = static_cast<Tag>(value);
}

// As the filter `scale` names them.
std::string matrix_of(const AVFrame& frame) {
  const std::string name =
      VideoFormat{.size = {frame.width, frame.height}, .matrix = tag_of(av_color_space_name(frame.colorspace))}
          .assumed_matrix();
  return name.starts_with("bt2020") ? "bt2020" : name == "bt709" || name == "smpte240m" ? name : "bt601";
}

const char* range_of(const AVFrame& frame) {
  const bool usually_full = is_rgb(pixel_format_of(frame)) || is_grey(pixel_format_of(frame));
  return frame.color_range == AVCOL_RANGE_JPEG || (usually_full && frame.color_range != AVCOL_RANGE_MPEG) ? "pc" : "tv";
}

}  // namespace

bool is_rgb(AVPixelFormat format) { return has_flags(format, AV_PIX_FMT_FLAG_RGB | AV_PIX_FMT_FLAG_PAL); }
bool has_alpha(AVPixelFormat format) { return has_flags(format, AV_PIX_FMT_FLAG_ALPHA | AV_PIX_FMT_FLAG_PAL); }

AVPixelFormat nearest_format(std::vector<AVPixelFormat> choices, AVPixelFormat format, bool keep_alpha) {
  if (choices.empty()) return format;
  std::erase_if(choices, [](AVPixelFormat choice) { return has_flags(choice, AV_PIX_FMT_FLAG_HWACCEL); });
  if (choices.empty()) fail("it takes frames only in a device's memory.");
  AVPixelFormat best = choices.front();
  for (const AVPixelFormat choice : choices)
    best = av_find_best_pix_fmt_of_2(best, choice, format, keep_alpha ? 1 : 0, nullptr);
  return best;
}

AVPixelFormat planar_format(AVPixelFormat format, bool yuv_only) {
  std::vector<AVPixelFormat> choices = planar_formats();
  std::erase_if(choices, [&](AVPixelFormat choice) {
    const AVPixFmtDescriptor& kind = *av_pix_fmt_desc_get(choice);
    return yuv_only &&
           (is_rgb(choice) || has_alpha(choice) || kind.log2_chroma_h > std::min<int>(kind.log2_chroma_w, 1) ||
            kind.log2_chroma_w + kind.log2_chroma_h > 2);
  });
  return nearest_format(choices, format, has_alpha(format));
}

AVPixelFormat pixel_format(const VideoFormat& format) {
  for (const AVPixelFormat choice : planar_formats()) {
    VideoFormat its;
    read_pixel_format(choice, its);
    if (its.planes == format.planes && its.chroma == format.chroma && its.bits == format.bits &&
        its.alpha == format.alpha)
      return choice;
  }
  fail("FFmpeg has no pixel format for these frames of ", format.bits, " bits. Write Y4M.");
}

void relabel_jpeg_format(AVFrame& frame) {
  const std::string name = av_get_pix_fmt_name(pixel_format_of(frame));
  if (!name.starts_with("yuvj")) return;
  frame.format = av_get_pix_fmt(("yuv" + name.substr(4)).c_str());
  frame.color_range = AVCOL_RANGE_JPEG;
}

VideoFormat format_of(const AVFrame& frame) {
  const AVRational aspect = frame.sample_aspect_ratio;
  VideoFormat format{
      .size = {frame.width, frame.height},
      .pixel_aspect = aspect.num > 0 && aspect.den > 0 ? std::optional(Ratio{aspect.num, aspect.den}) : std::nullopt,
      .range = tag_of(av_color_range_name(frame.color_range)),
      .matrix = tag_of(av_color_space_name(frame.colorspace)),
      .primaries = tag_of(av_color_primaries_name(frame.color_primaries)),
      .transfer = tag_of(av_color_transfer_name(frame.color_trc)),
      .chroma_location = tag_of(av_chroma_location_name(frame.chroma_location))};
  read_pixel_format(pixel_format_of(frame), format);
  return format;
}

void describe(AVFrame& frame, const VideoFormat& format) {
  frame.format = pixel_format(format);
  frame.width = format.size.width;
  frame.height = format.size.height;
  if (format.pixel_aspect) frame.sample_aspect_ratio = av_d2q(format.pixel_aspect->value(), 65535);
  set_tag(frame.color_range, format.range, av_color_range_from_name);
  set_tag(frame.colorspace, format.matrix, av_color_space_from_name);
  set_tag(frame.color_primaries, format.primaries, av_color_primaries_from_name);
  set_tag(frame.color_trc, format.transfer, av_color_transfer_from_name);
  set_tag(frame.chroma_location, format.chroma_location, av_chroma_location_from_name);
}

std::string conversion(const AVFrame& from, const AVFrame& to) {
  if (from.format == to.format && from.width == to.width && from.height == to.height) return "null";
  std::string scale = text("scale=w=", to.width, ":h=", to.height, ":flags=bicubic+accurate_rnd+full_chroma_int");
  if (!is_rgb(pixel_format_of(from))) scale += text(":in_range=", range_of(from), ":in_color_matrix=", matrix_of(from));
  if (!is_rgb(pixel_format_of(to))) scale += text(":out_range=", range_of(to), ":out_color_matrix=", matrix_of(to));
  return text(scale, ",format=", av_get_pix_fmt_name(pixel_format_of(to)));
}

void change_format(AVFrame& frame, AVPixelFormat format) {
  const AVPixelFormat before = pixel_format_of(frame);
  frame.format = format;
  if (is_rgb(format)) {
    frame.colorspace = AVCOL_SPC_RGB;
    frame.color_range = AVCOL_RANGE_JPEG;
    frame.chroma_location = AVCHROMA_LOC_UNSPECIFIED;
    return;
  }
  if (is_rgb(before)) {
    frame.colorspace = frame.color_primaries == AVCOL_PRI_BT2020 ? AVCOL_SPC_BT2020_NCL
                       : frame.height >= 720                     ? AVCOL_SPC_BT709
                                                                 : AVCOL_SPC_SMPTE170M;
  }
  if ((is_rgb(before) || is_grey(before)) && !is_grey(format)) frame.color_range = AVCOL_RANGE_MPEG;
  if (std::string_view(av_get_pix_fmt_name(format)).starts_with("yuvj")) frame.color_range = AVCOL_RANGE_JPEG;
}

void copy_description(AVFrame& to, const AVFrame& from) {
  check(av_frame_copy_props(&to, &from), "a frame cannot be copied");
  to.format = from.format;
  to.width = from.width;
  to.height = from.height;
}

}  // namespace kinet::libav
