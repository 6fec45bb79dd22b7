#include <kinet/data/sets/sample_writer.h>

#include <algorithm>
#include <memory>
#include <utility>

namespace kinet {
namespace {

using kernels::Resampling;
using kernels::SampleSource;
constexpr int most_parts = kernels::UnpackSamples::most_parts;
constexpr int64_t packing_unit = 16;  // Each piece of a packed sample starts at a multiple of this.

uintptr_t address_of(const void* data) { return reinterpret_cast<uintptr_t>(data); }

SampleSource source_of(const Image& image) {
  return {address_of(image.data()), image.size().width, image.channels(),
          image.bits() == 8 ? DType::uint8 : DType::uint16};
}
SampleSource known_of(const FlowField& field) {
  return {address_of(field.valid.data()), field.size.width, 1, DType::uint8};
}

Resampling on_host(Resampling part, const CropTaps& taps) {
  part.columns = address_of(taps.columns.data());
  part.rows = address_of(taps.rows.data());
  part.transposes = taps.transposes;
  part.width = static_cast<int>((taps.transposes ? taps.rows : taps.columns).size());
  part.pixels = std::ssize(taps.columns) * std::ssize(taps.rows);
  return part;
}

[[gnu::flatten]] void make_on_host(const Resampling& given, float* out, int pitch) {
  const Resampling part = given;  // So that no store can change its fields.
  for (int y = 0; y < part.pixels / part.width; ++y) {
    for (int x = 0; x < part.width; ++x, out += pitch) part.make(0, x, y, out);
  }
}

// The parts, and then the count of the bytes in use.
int64_t header_size(const SampleShapes& shapes) {
  return round_up<int64_t>(std::ssize(shapes) * most_parts * int64_t{sizeof(Resampling)} + 8, packing_unit);
}

/// The pixels of an axis that a crop reads, and its taps as they count only those.
struct UsedPixels {
  std::vector<std::pair<int, int>> runs;  ///< The first of each, and its length.
  int count = 0;
  Taps taps;

  explicit UsedPixels(Taps all) : taps(std::move(all)) {
    std::vector<int> used;
    for (const kernels::Tap& tap : taps) used.insert(used.end(), {tap.low, tap.high});
    std::sort(used.begin(), used.end());
    used.erase(std::unique(used.begin(), used.end()), used.end());
    count = static_cast<int>(used.size());
    for (const int pixel : used) {
      if (runs.empty() || runs.back().first + runs.back().second != pixel) runs.emplace_back(pixel, 0);
      ++runs.back().second;
    }
    for (kernels::Tap& tap : taps) {
      for (int* pixel : {&tap.low, &tap.high})
        *pixel = static_cast<int>(std::lower_bound(used.begin(), used.end(), *pixel) - used.begin());
    }
  }
};

int64_t pixel_bytes(const SampleSource& source) { return source.channels * int64_t{size_of(source.type)}; }

void gather(const SampleSource& source, const UsedPixels& columns, const UsedPixels& rows, std::byte* to) {
  const int64_t bytes = pixel_bytes(source);
  for (const auto& [top, height] : rows.runs) {
    for (int64_t y = top; y < top + height; ++y) {
      for (const auto& [left, width] : columns.runs)
        to = std::copy_n(SampleSource::at<std::byte>(0, source.address) + (y * source.width + left) * bytes,
                         width * bytes, to);
    }
  }
}

}  // namespace

Taps taps_along(int count, int start, bool flip, double scale, int length, double centre) {
  Taps taps;
  for (int i = 0; i < count; ++i) {
    const double position =
        std::clamp((start + (flip ? count - 1 - i : i) + centre) / scale - centre, 0.0, length - 1.0);
    const auto low = static_cast<int>(position);
    const auto fraction = static_cast<float>(position - low);
    kernels::Tap& tap = taps.emplace_back(kernels::Tap{low, fraction > 0 ? low + 1 : low, 1 - fraction, fraction});
    tap.place = tap.nearest();
  }
  return taps;
}

CropTaps CropTaps::whole(Size size) {
  return {taps_along(size.width, 0, false, 1, size.width), taps_along(size.height, 0, false, 1, size.height)};
}

kernels::Rgb mean_colour(const Image& image, const CropTaps& taps, const kernels::ColourChanges& changes) {
  const Resampling part = on_host({.kind = Resampling::colours, .source = source_of(image), .changes = changes}, taps);
  const int64_t across = std::min<int64_t>(std::ssize(taps.columns), 64);
  const int64_t down = std::min<int64_t>(std::ssize(taps.rows), 64);
  std::array<double, 3> sums{};
  for (int64_t i = 0; i < across * down; ++i) {
    const auto x = static_cast<int>((2 * (i % across) + 1) * std::ssize(taps.columns) / (2 * across));
    const auto y = static_cast<int>((2 * (i / across) + 1) * std::ssize(taps.rows) / (2 * down));
    const kernels::Rgb rgb = part.colour(0, taps.columns[x], taps.rows[y], x, y);
    for (int c = 0; c < 3; ++c) sums.at(c) += rgb[c];
  }
  return kernels::Rgb::from([&](int c) { return static_cast<float>(sums.at(c) / static_cast<double>(across * down)); });
}

SampleWriter::SampleWriter(const SampleShapes& shapes, std::byte* packed, DecodedCache* cache)
    : cache_(cache),
      shapes_(&shapes),
      packed_(packed),
      used_(new (packed + header_size(shapes) - 8) int64_t(header_size(shapes))),
      allowed_(*used_) {
  std::uninitialized_default_construct_n(reinterpret_cast<Resampling*>(packed), shapes.size() * most_parts);
}

int64_t SampleWriter::packed_size(const SampleShapes& shapes) {
  int64_t bytes = header_size(shapes);
  for (const auto& [name, shape] : shapes)
    bytes += round_up<int64_t>(4 * shape.numel(), packing_unit) + most_parts * packing_unit;
  return bytes;
}

int64_t SampleWriter::used_size(const SampleShapes& shapes, const std::byte* packed) {
  return *reinterpret_cast<const int64_t*>(packed + header_size(shapes) - 8);
}

void SampleWriter::colours(const std::string& name, const Image& image, const CropTaps& taps,
                           const kernels::ColourChanges& changes) {
  add(name, {.kind = Resampling::colours, .source = source_of(image), .pitch = 3, .changes = changes}, taps);
}

void SampleWriter::flow(const std::string& name, int first_channel, int channels, const FlowField& field, bool dense,
                        const CropTaps& taps, std::array<float, 2> gains) {
  add(name,
      {.kind = Resampling::flow,
       .source = {address_of(field.vectors.data()), field.size.width, 2},
       .known = dense ? SampleSource() : known_of(field),
       .first_channel = first_channel,
       .pitch = channels,
       .gains = {gains[0], gains[1]}},
      taps);
}

void SampleWriter::valid(const std::string& name, const FlowField& field, const CropTaps& taps) {
  add(name, {.kind = Resampling::mask, .source = known_of(field)}, taps);
}

const SampleBuffers& SampleWriter::rest() {
  if (buffers_ != nullptr) return *buffers_;
  if (rest_) return *rest_;
  SampleBuffers& left = rest_.emplace();
  for (const auto& [name, shape] : *shapes_) {
    Resampling& part = *parts_of(name);
    if (part.kind == Resampling::none) left[name] = pack_floats(part = {.pixels = shape.numel()}, 1);
  }
  return left;
}

void SampleWriter::add(const std::string& name, Resampling part, const CropTaps& taps) {
  part = on_host(part, taps);
  if (buffers_ != nullptr) return make_on_host(part, buffers_->at(name) + part.first_channel, part.pitch);
  allowed_ += round_up<int64_t>(4 * part.pixels * part.channels(), packing_unit);
  Resampling& packed = parts_of(name)[part.first_channel > 0 ? 1 : 0] = part;
  // A crop that shrinks its image much is smaller in float32 than the bytes that it is made from.
  if (!pack(packed, taps)) make_on_host(part, pack_floats(packed, part.channels()), part.channels());
}

bool SampleWriter::pack(Resampling& part, const CropTaps& taps) {
  const UsedPixels columns(taps.columns);
  const UsedPixels rows(taps.rows);
  const int64_t pixels = int64_t{columns.count} * rows.count;
  const int64_t tap_bytes = (std::ssize(taps.columns) + std::ssize(taps.rows)) * int64_t{sizeof(kernels::Tap)};
  if (*used_ + pixels * (pixel_bytes(part.source) + pixel_bytes(part.known)) + tap_bytes + 4 * packing_unit > allowed_)
    return false;
  for (SampleSource* source : {&part.source, &part.known}) {
    if (source->width == 0) continue;
    std::byte* to = take(pixels * pixel_bytes(*source));
    gather(*source, columns, rows, to);
    source->address = to - packed_;
    source->width = columns.count;
  }
  for (const auto& [address, table] : {std::pair{&part.columns, &columns.taps}, {&part.rows, &rows.taps}}) {
    *address = *used_;
    std::uninitialized_copy(table->begin(), table->end(),
                            reinterpret_cast<kernels::Tap*>(take(std::ssize(*table) * int64_t{sizeof(kernels::Tap)})));
  }
  return true;
}

std::byte* SampleWriter::take(int64_t bytes) {
  return packed_ + std::exchange(*used_, *used_ + round_up(bytes, packing_unit));
}

Resampling* SampleWriter::parts_of(const std::string& name) {
  return reinterpret_cast<Resampling*>(packed_) + most_parts * std::distance(shapes_->begin(), shapes_->find(name));
}

float* SampleWriter::pack_floats(Resampling& part, int channels) {
  part.kind = Resampling::copy;
  part.source = {.address = static_cast<uintptr_t>(*used_), .channels = channels};
  return reinterpret_cast<float*>(take(4 * part.pixels * channels));
}

}  // namespace kinet
