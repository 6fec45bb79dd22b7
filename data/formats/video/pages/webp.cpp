// FFmpeg does not decode WebP's animations.
#include <kinet/data/formats/codecs.h>
#include <kinet/data/formats/video/pages.h>
#include <webp/demux.h>

#include <cstring>

namespace kinet {
namespace {

class WebpPages final : public Pages {
 public:
  explicit WebpPages(const Path& path) : bytes_(read_file(path)) {
    const WebPData data{reinterpret_cast<const uint8_t*>(bytes_.data()), bytes_.size()};
    if (number_at(bytes_, 4, 4, false) + 8 > bytes_.size()) fail_as_truncated();
    if (WebPGetFeatures(data.bytes, data.size, &features_) != VP8_STATUS_OK) fail_to_decode("a WebP header");
    limits::require_image(features_.width, features_.height);
    decoder_.reset(WebPAnimDecoderNew(&data, nullptr));
    if (!decoder_) fail_to_decode("WebP's chunks");
    const WebPDemuxer* file = WebPAnimDecoderGetDemuxer(decoder_.get());
    // Browsers show a frame without a time for a tenth of a second.
    for (WebPIterator frame{}; WebPDemuxGetFrame(file, static_cast<int>(durations_.size()) + 1, &frame) != 0;)
      durations_.push_back(frame.duration > 0 ? frame.duration / 1000.0 : 0.1);
    const auto chunk = [&](const char* type) {
      WebPChunkIterator found{};
      WebPDemuxGetChunk(file, type, 1, &found);
      return std::string_view(reinterpret_cast<const char*>(found.chunk.bytes), found.chunk.size);
    };
    if (!chunk("ICCP").empty()) tags_.lasting["iCCP"] = chunk("ICCP");
    if (!chunk("XMP ").empty()) tags_.others.insert("XMP");
    if (!chunk("EXIF").empty()) tags_.others.insert("Exif");
    plays_ = static_cast<int>(WebPDemuxGetI(file, WEBP_FF_LOOP_COUNT));
    orientation_ = exif_orientation(chunk("EXIF"));
  }

  Page read() override {
    uint8_t* rgba = nullptr;
    int end_time = 0;
    if (WebPAnimDecoderGetNext(decoder_.get(), &rgba, &end_time) == 0) fail_to_decode("a WebP frame");
    const size_t channels = features_.has_alpha != 0 ? 4 : 3;
    Image image({features_.width, features_.height}, static_cast<int>(channels));
    for (size_t i = 0; i < image.byte_count(); i += channels, rgba += 4) std::memcpy(image.data() + i, rgba, channels);
    return {.image = std::move(image), .orientation = orientation_, .tags = tags_};
  }

 private:
  std::string bytes_;
  WebPBitstreamFeatures features_{};
  std::unique_ptr<WebPAnimDecoder, void (*)(WebPAnimDecoder*)> decoder_{nullptr, WebPAnimDecoderDelete};
  PictureTags tags_;
  int orientation_ = 1;
};

}  // namespace

std::unique_ptr<Pages> open_webp(const Path& path) { return std::make_unique<WebpPages>(path); }

}  // namespace kinet
