#include <kinet/data/formats/video/containers.h>
#include <kinet/data/formats/video/pages.h>

namespace kinet {
namespace {

[[noreturn]] void lacks_ffmpeg(const char* action, const Path& path) {
  fail("cannot ", action, " ", path.string(),
       ": this kinet was built without FFmpeg's libraries, so the only video that it knows is Y4M. Install "
       "libavformat-dev and libavfilter-dev and build it again, or pipe Y4M from and to the program ffmpeg.");
}

}  // namespace

std::unique_ptr<VideoReader> open_with_ffmpeg(const Path& path, const VideoDecoding& /*decoding*/) {
  lacks_ffmpeg("read", path);
}

Content content_by_ffmpeg(const Path& /*path*/, std::string_view /*head*/) { return Content::other; }

Page read_page_with_ffmpeg(const Path& path, std::string_view /*head*/) { lacks_ffmpeg("read", path); }

void name_lost_metadata(const Metadata& /*given*/, const Path& /*written*/, const Path& /*name*/,
                        const Notice& /*notice*/) {}

std::unique_ptr<VideoWriter> create_with_ffmpeg(const Path& name, const Path& /*place*/, const VideoFormat& /*format*/,
                                                const VideoEncoding& /*encoding*/) {
  lacks_ffmpeg("write", name);
}

}  // namespace kinet
