// FFmpeg gives only the first page of a stack, and lacks tiles, BigTIFF and most types of samples.
#include <kinet/data/formats/codecs.h>
#include <kinet/data/formats/video/pages.h>
#include <tiffio.h>

#include <array>
#include <cstring>

namespace kinet {
namespace {

template <class Stored>
float stored_value(const uint8_t* row, int64_t index) {
  Stored value{};
  std::memcpy(&value, row + index * sizeof(value), sizeof(value));
  return static_cast<float>(value);
}

float half_value(const uint8_t* row, int64_t index) {
  return detail::from_float16(static_cast<uint16_t>(stored_value<uint16_t>(row, index)));
}

using ValueReader = float (*)(const uint8_t*, int64_t);

// Null for unsigned samples of up to 16 bits.
ValueReader value_reader(int format, int bits) {
  static const std::map<std::pair<int, int>, ValueReader> readers{
      {{SAMPLEFORMAT_IEEEFP, 16}, half_value},           {{SAMPLEFORMAT_IEEEFP, 32}, stored_value<float>},
      {{SAMPLEFORMAT_IEEEFP, 64}, stored_value<double>}, {{SAMPLEFORMAT_INT, 8}, stored_value<int8_t>},
      {{SAMPLEFORMAT_INT, 16}, stored_value<int16_t>},   {{SAMPLEFORMAT_INT, 32}, stored_value<int32_t>},
      {{SAMPLEFORMAT_INT, 64}, stored_value<int64_t>},   {{SAMPLEFORMAT_UINT, 32}, stored_value<uint32_t>},
      {{SAMPLEFORMAT_UINT, 64}, stored_value<uint64_t>}};
  if ((format == SAMPLEFORMAT_UINT || format == SAMPLEFORMAT_VOID) && bits <= 16) return nullptr;
  if (!readers.contains({format, bits})) fail_to_decode(text("TIFF samples of type ", format, " and ", bits, " bits"));
  return readers.at({format, bits});
}

// Samples that fill no whole bytes are packed from the highest bit on.
int stored_level(const uint8_t* row, int64_t index, int bits, int white) {
  if (bits == 8) return row[index];
  if (bits == 16) return static_cast<int>(stored_value<uint16_t>(row, index));
  int64_t level = 0;
  for (int64_t bit = index * bits; bit < (index + 1) * bits; ++bit)
    level = level << 1 | (row[bit / 8] >> (7 - bit % 8) & 1);
  const int top = (1 << bits) - 1;
  return static_cast<int>((level * white + top / 2) / top);
}

class TiffPages final : public Pages {
 public:
  explicit TiffPages(const Path& path) {
    const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                               TIFFOpenOptionsFree);
    if (!options) throw std::bad_alloc();
    const auto note_error = [](TIFF*, void* error, const char*, const char* format, va_list values) {
      std::array<char, 200> line{};
      std::vsnprintf(line.data(), line.size(), format, values);
      *static_cast<std::string*>(error) = line.data();
      return 1;
    };
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), note_error, &error_);
    TIFFOpenOptionsSetWarningHandlerExtR(
        options.get(), [](TIFF*, void*, const char*, const char*, va_list) { return 1; }, nullptr);
    file_.reset(TIFFOpenExt(path.c_str(), "rm", options.get()));
    require(file_ != nullptr);
    // A page that cannot be found has the offset 0, so that those before it can still be read.
    for (bool found = true; found;) {
      if ((field<uint32_t>(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) == 0)
        offsets_.push_back(TIFFCurrentDirOffset(file_.get()));
      if (TIFFLastDirectory(file_.get()) != 0) break;
      found = TIFFReadDirectory(file_.get()) != 0;
      if (!found) offsets_.push_back(0);
    }
    if (offsets_.empty()) fail("its pages are only previews, as in a camera's raw file. Develop it first.");
    durations_.resize(offsets_.size());
  }

  Page read() override {
    const uint64_t offset = offsets_.at(next_++);
    if (offset == 0) fail_as_truncated();
    require(TIFFSetSubDirectory(file_.get(), offset) != 0);
    limits::require_image(field<uint32_t>(TIFFTAG_IMAGEWIDTH), field<uint32_t>(TIFFTAG_IMAGELENGTH));
    const Size size{static_cast<int>(field<uint32_t>(TIFFTAG_IMAGEWIDTH)),
                    static_cast<int>(field<uint32_t>(TIFFTAG_IMAGELENGTH))};
    Page page{.orientation = std::clamp<int>(field<uint16_t>(TIFFTAG_ORIENTATION), 1, 8)};
    const int kind = field<uint16_t>(TIFFTAG_PHOTOMETRIC);
    if (kind <= PHOTOMETRIC_RGB) {
      read_samples(size, kind, page);
    } else {
      read_as_rgb(size, page);
    }
    read_tags(page);
    return page;
  }

 private:
  void require(bool done) const {
    if (!done) fail_to_decode(error_.empty() ? "TIFF" : error_);
  }

  template <class Value>
  Value field(uint32_t tag) const {
    Value value{};
    TIFFGetFieldDefaulted(file_.get(), tag, &value);
    return value;
  }

  // Palettes, inks and YCbCr, which libtiff converts to 8 bits.
  void read_as_rgb(Size size, Page& page) const {
    std::vector<uint32_t> abgr(int64_t{size.width} * size.height);
    require(TIFFReadRGBAImageOriented(file_.get(), size.width, size.height, abgr.data(), page.orientation, 1) != 0);
    page.image = Image(size);
    for (size_t i = 0; i < page.image.byte_count(); ++i) page.image.data()[i] = abgr[i / 3] >> 8 * (i % 3);
  }

  // Strips are tiles as wide as the page, and either may hold all channels or one.
  void read_samples(Size size, int kind, Page& page) const {
    TIFF* file = file_.get();
    const int bits = field<uint16_t>(TIFFTAG_BITSPERSAMPLE);
    const int stored = field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
    const int colours = kind == PHOTOMETRIC_RGB ? 3 : 1;
    uint16_t extra_count = 0;
    const uint16_t* extra = nullptr;
    TIFFGetField(file, TIFFTAG_EXTRASAMPLES, &extra_count, &extra);
    const int meaning = extra_count > 0 ? *extra : EXTRASAMPLE_UNSPECIFIED;
    const int channels = colours + (stored == colours + 1 || meaning != EXTRASAMPLE_UNSPECIFIED ? 1 : 0);
    const bool tiled = TIFFIsTiled(file) != 0;
    const int64_t width = tiled ? field<uint32_t>(TIFFTAG_TILEWIDTH) : size.width;
    const int64_t height = tiled ? field<uint32_t>(TIFFTAG_TILELENGTH)
                                 : std::min<int64_t>(field<uint32_t>(TIFFTAG_ROWSPERSTRIP), size.height);
    const int together = field<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE ? 1 : stored;
    require(stored >= channels && bits > 0 && width > 0 && height > 0);
    limits::require_image(width, height);
    if (stored > channels) page.tags.others.insert(text(stored - channels, " more channels"));
    page.premultiplied = meaning == EXTRASAMPLE_ASSOCALPHA;
    const ValueReader value_at = value_reader(field<uint16_t>(TIFFTAG_SAMPLEFORMAT), bits);
    const int64_t row_bytes = ceil_div<int64_t>(width * together * bits, 8);
    require(static_cast<uint64_t>(row_bytes * height) <= limits::whole_file_bytes);
    Image& image = page.image = Image(size, channels, bits > 8 || value_at != nullptr ? 16 : 8);
    if (value_at != nullptr) page.values.resize(image.byte_count() / 2);

    std::vector<uint8_t> tile(row_bytes * height);
    const auto read_tile = [&](int64_t left, int64_t top, int plane) {
      const int64_t rows = std::min(height, size.height - top);
      const tmsize_t bytes =
          tiled ? TIFFReadEncodedTile(file, TIFFComputeTile(file, left, top, 0, plane), tile.data(), std::ssize(tile))
                : TIFFReadEncodedStrip(file, TIFFComputeStrip(file, top, plane), tile.data(), std::ssize(tile));
      require(bytes >= rows * row_bytes);
      for (int64_t y = 0; y < rows; ++y) {
        const uint8_t* row = tile.data() + y * row_bytes;
        for (int64_t x = 0; x < std::min(width, size.width - left); ++x) {
          for (int c = 0; c < std::min(together, channels); ++c) {
            const int64_t to = ((top + y) * size.width + left + x) * channels + plane + c;
            const bool inverted = kind == PHOTOMETRIC_MINISWHITE && plane + c == 0;
            if (value_at != nullptr) {
              const float value = value_at(row, x * together + c);
              page.values[to] = inverted ? 1 - value : value;
            } else {
              const int level = stored_level(row, x * together + c, bits, image.white());
              image.set_level(to, inverted ? image.white() - level : level);
            }
          }
        }
      }
    };
    for (int plane = 0; plane < channels; plane += together) {
      for (int64_t top = 0; top < size.height; top += height) {
        for (int64_t left = 0; left < size.width; left += width) read_tile(left, top, plane);
      }
    }
  }

  // libtiff lists the tags that it needs no member for, which are those that do not describe the samples.
  void read_tags(Page& page) const {
    TIFF* file = file_.get();
    for (int i = 0; i < TIFFGetTagListCount(file); ++i) {
      const uint32_t tag = TIFFGetTagListEntry(file, i);
      uint32_t size = 0;
      const char* profile = nullptr;
      if (tag == TIFFTAG_ICCPROFILE && TIFFGetField(file, tag, &size, &profile) != 0) {
        page.tags.lasting["iCCP"].assign(profile, size);
      } else if (const TIFFField* known = TIFFFieldWithTag(file, tag); known != nullptr && tag != TIFFTAG_SOFTWARE) {
        page.tags.others.insert(TIFFFieldName(known));
      }
    }
    const int unit = field<uint16_t>(TIFFTAG_RESOLUTIONUNIT);
    const double factor = unit == RESUNIT_INCH ? 1 / 0.0254 : unit == RESUNIT_CENTIMETER ? 100 : 1000;
    std::array resolution{factor * field<float>(TIFFTAG_XRESOLUTION), factor * field<float>(TIFFTAG_YRESOLUTION)};
    if (page.orientation > 4) std::swap(resolution[0], resolution[1]);
    page.tags.set_resolution(resolution[0], resolution[1], unit != RESUNIT_NONE);
  }

  std::string error_;
  std::unique_ptr<TIFF, void (*)(TIFF*)> file_{nullptr, TIFFClose};
  std::vector<uint64_t> offsets_;
  size_t next_ = 0;
};

}  // namespace

std::unique_ptr<Pages> open_tiff(const Path& path) { return std::make_unique<TiffPages>(path); }

}  // namespace kinet
