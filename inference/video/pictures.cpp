#include <fmt/format.h>
#include <kinet/core/base/option.h>
#include <kinet/data/files/ownership.h>
#include <kinet/data/formats/codecs.h>
#include <kinet/data/formats/image_codec.h>
#include <kinet/inference/pixels/pixel_io.h>
#include <kinet/inference/video/clip_tags.h>
#include <kinet/inference/video/pictures.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <numeric>

namespace kinet {
namespace {

// Unlike `read_file`, it does not make the file an input, which could then not be replaced.
std::string head_of(const Path& file, size_t most = 8192) {
  std::string head(is_pipe(file) ? 0 : most, '\0');
  if (!head.empty()) head.resize(std::ifstream(file, std::ios::binary).read(head.data(), std::ssize(head)).gcount());
  return head;
}

bool is_tiff(std::string_view head) {
  const size_t version = number_at(head, 2, 2, head.starts_with("MM"));
  return (head.starts_with("II") || head.starts_with("MM")) && (version == 42 || version == 43);
}

bool is_webp(std::string_view head) { return head.starts_with("RIFF") && head.find("WEBP") == 8; }

bool is_animated_png(std::string_view file) {
  const std::vector<Record> chunks = records_of(file);
  return std::any_of(chunks.begin(), chunks.end(),
                     [](const Record& chunk) { return chunk.type == "acTL" && number_at(chunk.data, 0, 4) > 1; });
}

std::unique_ptr<Pages> open_pages(const Path& file) { return (is_tiff(head_of(file)) ? open_tiff : open_webp)(file); }

void unpremultiply(Image& image) {
  const int64_t samples = static_cast<int64_t>(image.byte_count()) / (image.bits() / 8);
  for (int64_t last = image.channels() - 1; last < samples; last += image.channels()) {
    const int64_t alpha = image.level(last);
    for (int64_t i = last - image.channels() + 1; i < last && alpha > 0; ++i) {
      const int64_t level = (int64_t{image.level(i)} * image.white() + alpha / 2) / alpha;
      image.set_level(i, static_cast<int>(std::min<int64_t>(level, image.white())));
    }
  }
}

bool is_alpha(const Image& image, size_t sample) {
  return image.channels() % 2 == 0 && (sample + 1) % image.channels() == 0;
}

// A data set's pictures are read one by one, so no common range can be found for them.
Image read_other_picture(const Path& file) {
  const auto refuse = [&](const std::string&) {
    fail("cannot read ", file.string(), ": its values lie outside 0 to 1. Scale them into that range.");
  };
  Page page = read_page(file);
  const Notice notice = page.is_light ? Notice([](const std::string&) {}) : refuse;
  return PageLevels({}, notice).image_of(std::move(page));
}

// The rate of the most common duration.
Ratio usual_rate(const std::vector<double>& durations) {
  std::map<double, int> counts;
  for (const double duration : durations) ++counts[duration];
  const auto usual =
      std::max_element(counts.begin(), counts.end(), [](const auto& a, const auto& b) { return a.second < b.second; });
  return Ratio{1000, 1}.times({1, std::llround(1000 * usual->first)});
}

class PageReader final : public VideoReader {
 public:
  PageReader(const Path& path, const VideoDecoding& decoding)
      : path_(path),
        host_(decoding.host),
        levels_({path}, decoding.notice),
        pages_(open_pages(path)),
        durations_(pages_->durations()) {
    const bool has_times = durations_[0] > 0;
    if (has_times && decoding.rate) fail("it has times of its own. Leave out ", option("input-fps"), ".");
    Page page = pages_->read();
    tags_ = page.tags;
    first_ = levels_.image_of(std::move(page));
    format_ = VideoFormat::of_images(*first_, has_times ? usual_rate(durations_) : decoding.rate.value_or(Ratio{25, 1}),
                                     decoding.yuv_only);
    if (first_->channels() == 1 && !decoding.yuv_only) format_.planes = VideoFormat::grey;
    format_.plays = pages_->plays();
    apply_tags(tags_, format_);
    if (!has_times) std::fill(durations_.begin(), durations_.end(), 1 / format_.rate.value());
    seconds_ = std::accumulate(durations_.begin(), durations_.end(), 0.0);
  }

  std::vector<Path> files() const override { return {path_}; }
  Metadata metadata() const override { return video_metadata_of(tags_); }

  std::optional<VideoFrame> read() override {
    if (next_ == durations_.size() || !damage_.empty()) return std::nullopt;
    const std::optional<Image> image = first_ ? std::exchange(first_, std::nullopt) : next_image();
    if (!image) return std::nullopt;
    const bool gains_colour = format_.planes == VideoFormat::grey && image->channels() > 2;
    if (image->size() != format_.size || gains_colour) {
      fail("the pages of ", path_.string(), " differ: page ", next_ + 1,
           gains_colour ? " has colours" : text(" is ", image->size()), ", unlike the first. Remove it.");
    }
    const Tensor planes = pixels_.write({pixels_.read(Frame(*image), format_.alpha)}, PixelLayout(format_)).pixels;
    const VideoFrame frame{Tensor::empty({format_.frame_bytes()}, host_, DType::uint8), {time_, durations_[next_++]}};
    std::memcpy(frame.planes.write_bytes(), planes.read_bytes(), format_.frame_bytes());
    time_ += frame.moment.duration;
    return frame;
  }

 private:
  std::optional<Image> next_image() try {
    Page page = pages_->read();
    tags_.note_later(page.tags);
    return levels_.image_of(std::move(page));
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Error&) {
    damage_ = text("it is truncated or damaged in page ", next_ + 1);
    return std::nullopt;
  }

  Path path_;
  Stream host_;
  PageLevels levels_;
  std::unique_ptr<Pages> pages_;
  std::vector<double> durations_;
  PictureTags tags_;
  std::optional<Image> first_;
  PixelIo pixels_;
  size_t next_ = 0;
  double time_ = 0;
};

}  // namespace

void use_any_picture() {
  // Of the videos, only a GIF is often a single picture.
  const auto is_picture = [](const Path& file) {
    return (!is_video_name(file) || extension_of(file) == ".gif") && content_of(file) == Content::picture;
  };
  other_pictures() = {is_picture, read_other_picture};
}

Content content_of(const Path& file) try {
  const std::string head = head_of(file);
  if (head.empty()) return Content::other;
  if (is_tiff(head) || is_webp(head))
    return open_pages(file)->durations().size() > 1 ? Content::animation : Content::picture;
  if (head.starts_with("\x89PNG") && is_animated_png(head_of(file, 1 << 20))) return Content::animation;
  // Only a name tells a photograph with further pictures behind it from a camera's stream of them.
  if (is_plain_image(head) && has_image_extension(file)) return Content::picture;
  const Content content = content_by_ffmpeg(file, head);
  return content == Content::other && (head.starts_with("\x89PNG") || head.starts_with("\xFF\xD8")) ? Content::picture
                                                                                                    : content;
} catch (const Error&) {
  return Content::picture;
}

bool has_pages(const Path& file) {
  const std::string head = head_of(file, 12);
  return is_tiff(head) || is_webp(head);
}

// Values from 0 to 1 stay as they are, unless they would get fewer than 256 levels. Damage is reported when the page is
// due.
void PageLevels::measure() {
  double lowest = INFINITY;
  double highest = -lowest;
  const auto widen = [&](const Page& page) {
    for (size_t i = 0; i < page.values.size(); ++i) {
      if (!std::isfinite(page.values[i]) || is_alpha(page.image, i)) continue;
      lowest = std::min<double>(lowest, page.values[i]);
      highest = std::max<double>(highest, page.values[i]);
    }
  };
  for (const Path& file : files_) {
    try {
      const std::unique_ptr<Pages> pages = has_pages(file) ? open_pages(file) : nullptr;
      if (!pages && !is_pipe(file)) widen(read_page(file));
      for (size_t i = 0; pages && i < pages->durations().size(); ++i) widen(pages->read());
    } catch (const Error&) {
      continue;
    }
  }
  black_ = std::min(lowest, 0.0);
  white_ = std::max(highest, 1.0);
  if (lowest < highest && 256 * (highest - lowest) < white_ - black_)
    std::tie(black_, white_) = std::pair(lowest, highest);
  if (black_ != 0 || white_ != 1)
    notice_(fmt::format("The pictures' values from {:g} to {:g} become the 16-bit levels 0 to 65535.", black_, white_));
}

void PageLevels::quantise(Page& page) {
  if (!page.is_light && !std::exchange(measured_, true)) measure();
  bool clips = false;
  for (size_t i = 0; i < page.values.size(); ++i) {
    const double value = is_alpha(page.image, i) ? page.values[i] : (page.values[i] - black_) / (white_ - black_);
    clips = clips || value < -0.002 || value > 1.002;
    page.image.set_level(static_cast<int64_t>(i),
                         value > 0 ? static_cast<int>(std::lrint(std::min(value, 1.0) * 65535)) : 0);
  }
  if (clips && !std::exchange(clipped_, true))
    notice_("The pictures have values outside 0 to 1, which are clipped. To keep HDR highlights, tone-map them first.");
}

Image PageLevels::image_of(Page page) {
  if (!page.values.empty()) quantise(page);
  if (page.premultiplied && page.image.channels() % 2 == 0) unpremultiply(page.image);
  return upright(std::move(page.image), page.orientation);
}

Page read_page(const Path& file) {
  const std::string bytes = read_file(file);
  return naming_file(file, [&]() -> Page {
    const bool is_plain = is_plain_image(bytes) || is_pipe(file);
    const Content content = is_plain ? is_animated_png(bytes) ? Content::animation : Content::other : content_of(file);
    if (content == Content::animation) fail("it holds several frames. Give it as an input of its own.");
    if (content == Content::other) return {.image = decode_image(bytes), .tags = read_tags(bytes)};
    return has_pages(file) ? open_pages(file)->read() : read_page_with_ffmpeg(file, head_of(file));
  });
}

std::unique_ptr<VideoReader> open_clip(const Path& path, const VideoDecoding& decoding) {
  if (!has_pages(path)) return open_video(path, decoding);
  note_input(path);
  return naming_file(path, [&] { return std::make_unique<PageReader>(path, decoding); });
}

}  // namespace kinet
