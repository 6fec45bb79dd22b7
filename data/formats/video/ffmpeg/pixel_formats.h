#pragma once

#include <kinet/data/formats/video/ffmpeg/libav.h>

// Between `VideoFormat` and FFmpeg's descriptions of a frame.
namespace kinet::libav {

/// The one of `choices` that loses least of `format`. Those for hardware are passed over.
AVPixelFormat nearest_format(std::vector<AVPixelFormat> choices, AVPixelFormat format, bool keep_alpha);

/// The nearest that a `VideoFormat` can describe, which for nearly all video is `format` itself.
AVPixelFormat planar_format(AVPixelFormat format, bool yuv_only);
AVPixelFormat pixel_format(const VideoFormat& format);

bool is_rgb(AVPixelFormat format);
bool has_alpha(AVPixelFormat format);

/// FFmpeg's formats "yuvj" are the plain ones with a full range. Labels the frame as such.
void relabel_jpeg_format(AVFrame& frame);

/// The size, the samples and the colour tags. The frame has a `planar_format`.
VideoFormat format_of(const AVFrame& frame);
/// Sets the frame's size, pixel format, aspect and colour tags.
void describe(AVFrame& frame, const VideoFormat& format);

/// Filters that bring frames like `from` to `to`'s pixel format, size, range and matrix.
std::string conversion(const AVFrame& from, const AVFrame& to);
/// Gives the frame another pixel format, and the tags that then fit. RGB and grey become YUV of limited range.
void change_format(AVFrame& frame, AVPixelFormat format);

/// Copies a frame's size, pixel format and tags, without its pixels.
void copy_description(AVFrame& to, const AVFrame& from);
}  // namespace kinet::libav
