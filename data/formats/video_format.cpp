#include <kinet/core/base/parse.h>
#include <kinet/data/formats/video_format.h>

#include <numeric>
#include <ostream>

namespace kinet {
namespace {

Ratio reduced(int64_t numerator, int64_t denominator) {
  const int64_t shared = std::gcd(numerator, denominator);
  return {numerator / shared, denominator / shared};
}

}  // namespace

Ratio Ratio::times(Ratio factor) const {
  return reduced(numerator * factor.numerator, denominator * factor.denominator);
}

std::ostream& operator<<(std::ostream& out, Ratio ratio) {
  return ratio.denominator == 1 ? out << ratio.numerator : out << ratio.numerator << '/' << ratio.denominator;
}

std::optional<Ratio> parse_ratio(std::string_view word) {
  static const std::map<std::string_view, int64_t> ntsc{
      {"23.976", 24000}, {"29.97", 30000}, {"59.94", 60000}, {"119.88", 120000}};
  if (ntsc.contains(word)) return Ratio{ntsc.at(word), 1001};
  const size_t mark = std::min(word.find_first_of("/:."), word.size());
  std::string above(word.substr(0, mark));
  std::string below(mark < word.size() ? word.substr(mark + 1) : "1");
  if (mark < word.size() && word[mark] == '.') {
    above += below;
    below.assign(below.size() + 1, '0');
    below[0] = '1';
  }
  const int numerator = parse_number<int>(above).value_or(0);
  const int denominator = parse_number<int>(below).value_or(0);
  return numerator > 0 && denominator > 0 ? std::optional(reduced(numerator, denominator)) : std::nullopt;
}

Size VideoFormat::plane_size(int plane) const {
  return plane == 0 || plane == 3 ? size
                                  : Size{ceil_div(size.width, chroma.width), ceil_div(size.height, chroma.height)};
}

int64_t VideoFormat::frame_bytes() const {
  int64_t bytes = 0;
  for (int plane = 0; plane < plane_count(); ++plane) bytes += row_bytes(plane) * plane_size(plane).height;
  return bytes;
}

bool VideoFormat::is_opaque(const Tensor& frame) const {
  if (!alpha) return true;
  const int64_t bytes = row_bytes(3) * size.height;
  const auto* samples = static_cast<const uint8_t*>(frame.read_bytes()) + frame_bytes() - bytes;
  const int top = (1 << bits) - 1;
  for (int64_t i = 0; i<bytes; i += bits> 8 ? 2 : 1) {
    if ((bits > 8 ? samples[i] | samples[i + 1] << 8 : samples[i]) < top - (top >> 8)) return false;
  }
  return true;
}

VideoFormat VideoFormat::of_images(const Image& image, Ratio rate, bool yuv_only) {
  VideoFormat format{.size = image.size(), .rate = rate, .planes = gbr, .chroma = {1, 1}, .bits = image.bits()};
  if (yuv_only) {
    format.planes = yuv;
    if (format.size.width % 2 == 0 && format.size.height % 2 == 0) format.chroma = {2, 2};
    format.bits = std::min(format.bits, 10);
    format.range = "tv";
    format.matrix = format.assumed_matrix();
    return format;
  }
  const int channels = image.channels();
  format.alpha = channels % 2 == 0;
  const int64_t samples = format.alpha ? int64_t{channels} * format.size.width * format.size.height : 0;
  for (int64_t i = channels - 1; i < samples && !format.transparent; i += channels)
    format.transparent = image.level(i) < image.white();
  return format;
}

}  // namespace kinet
