#pragma once

#include <kinet/data/formats/picture_tags.h>
#include <kinet/data/formats/video/video.h>

// Between what a video and what a picture says beside its pixels.
namespace kinet {

PictureTags picture_tags_of(const VideoFormat& format, const Metadata& metadata);

/// Gives the format those of the tags that it has a place for.
void apply_tags(const PictureTags& tags, VideoFormat& format);

/// The names to look for in a video that is made from pictures with these tags.
Metadata video_metadata_of(PictureTags tags);

}  // namespace kinet
