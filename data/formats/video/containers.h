#pragma once

#include <kinet/data/formats/video/video.h>

#include <cstdio>

namespace kinet {

using OpenFile = std::unique_ptr<FILE, int (*)(FILE*)>;

constexpr std::string_view y4m_mark = "YUV4MPEG2";

/// For a video that has times of its own, and is given a rate.
[[noreturn]] void refuse_rate(const Path& name);

/// `file` is just past the mark. Errors call it `name`.
std::unique_ptr<VideoReader> open_y4m(OpenFile file, const Path& name, const VideoDecoding& decoding);
std::unique_ptr<VideoWriter> create_y4m(const Path& name, const Path& place, const VideoFormat& format,
                                        const VideoEncoding& encoding);

// These two are in ffmpeg/, which only the commands link.
std::unique_ptr<VideoReader> open_with_ffmpeg(const Path& path, const VideoDecoding& decoding);
std::unique_ptr<VideoWriter> create_with_ffmpeg(const Path& name, const Path& place, const VideoFormat& format,
                                                const VideoEncoding& encoding);

}  // namespace kinet
