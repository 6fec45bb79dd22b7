#include <kinet/data/formats/video/pages.h>

namespace kinet {
namespace {

[[noreturn]] void lacks_library(const char* format) {
  fail("it is ", format,
       ", which this kinet was built without. Install libtiff-dev, libwebp-dev and FFmpeg's libraries and build it "
       "again, or convert the file to PNG.");
}

}  // namespace

std::unique_ptr<Pages> open_tiff(const Path& /*path*/) { lacks_library("TIFF"); }
std::unique_ptr<Pages> open_webp(const Path& /*path*/) { lacks_library("WebP"); }

}  // namespace kinet
