#pragma once

#include <kinet/data/formats/video/ffmpeg/input.h>

// What a file says beside its pictures and sound. All of it is passed on, unless it tells of the old encoding, and
// `name_lost_metadata` finds what has not arrived.
namespace kinet::libav {

void copy_tags(AVDictionary*& to, const AVDictionary* from);

/// The side data that holds for a whole video, and so also for new frames: each kind that FFmpeg has both for streams
/// and for frames. It is keyed by FFmpeg's names, in lower case.
using SideData = decltype(VideoFormat::side_data);
SideData lasting_side_data(const AVStream& stream, const AVFrame& first);
void attach(const SideData& side_data, AVStream& stream);
void attach(const SideData& side_data, AVFrame& frame);
/// Empty if there is none.
std::string_view find_side_data(const SideData& side_data, AVPacketSideDataType type);

/// That of the container and the streams.
Metadata metadata_of(const Input& input);
/// Adds that of a frame of the video.
void add_metadata(Metadata& metadata, const AVFrame& frame);

/// How often an animation is played, or 0 for ever. FFmpeg does not tell.
int plays_of(const Input& input, const Path& path);
/// Tells a container of animations the same.
void set_plays(AVFormatContext& file, int plays);

}  // namespace kinet::libav
