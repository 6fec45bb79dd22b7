#include <kinet/inference/pixels/layout.h>

#include <algorithm>
#include <bit>
#include <utility>

namespace kinet {
namespace {

// The pixels that share a sample of U and V.
Size chroma_of(PixelOrder order) {
  if (!is_yuv(order) || order == PixelOrder::yuv444) return {1, 1};
  return {2, order == PixelOrder::yuv422 ? 1 : 2};
}

ColourMatrix matrix_named(const std::string& name) {
  if (name.starts_with("bt2020")) return ColourMatrix::bt2020;
  return name == "bt709" ? ColourMatrix::bt709 : name == "smpte240m" ? ColourMatrix::smpte240m : ColourMatrix::bt601;
}

// `matrix` is not `by_size`.
kernels::Levels levels_of(int bits, bool full_range, ColourMatrix matrix) {
  const auto top = static_cast<float>((1 << bits) - 1);
  const auto unit = static_cast<float>(1 << (bits - 8));
  const auto [red, blue] = matrix == ColourMatrix::bt2020      ? std::pair{0.2627F, 0.0593F}
                           : matrix == ColourMatrix::bt709     ? std::pair{0.2126F, 0.0722F}
                           : matrix == ColourMatrix::smpte240m ? std::pair{0.212F, 0.087F}
                                                               : std::pair{0.299F, 0.114F};
  return {.top = top,
          .black = full_range ? 0 : 16 * unit,
          .span = full_range ? top : 219 * unit,
          .neutral = 128 * unit,
          .chroma_span = full_range ? top : 224 * unit,
          .red = red,
          .blue = blue};
}

}  // namespace

Size plane_size(PixelOrder order, Size size, int plane) {
  const Size shared = plane == 0 ? Size{1, 1} : chroma_of(order);
  return {ceil_div(size.width, shared.width), ceil_div(size.height, shared.height)};
}

PixelLayout::PixelLayout(const ImageView& view) : view_(view), chroma_(chroma_of(view.order)) {
  const int count = plane_count(view.order);
  const int64_t sample = size_of(view.type);
  auto* next = static_cast<uint8_t*>(const_cast<void*>(view.data));
  for (int i = 0; i < count; ++i) {
    const Size size = plane_size(view.order, view.size, i);
    const int64_t bytes = count == 1 ? (size.width - 1) * pixel_stride() + pixel_bytes()
                                     : size.width * sample * (count == 2 && i == 1 ? 2 : 1);
    auto [data, stride] = i == 0 ? PlaneView<const void>{view.data, view.stride} : view.planes.at(i - 1);
    if (data == nullptr && stride == 0) {
      const int share = count == 3 ? chroma_.width : 1;
      stride = std::max(bytes, ceil_div<int64_t>(view.stride / sample, share) * sample);
    }
    if (stride == 0) stride = count == 1 ? size.width * pixel_stride() : bytes;
    uint8_t* start = data != nullptr ? static_cast<uint8_t*>(const_cast<void*>(data)) : next;
    next = start + size.height * stride;
    planes_.push_back(view.coding.bottom_up ? PlaneRows{next - stride, -stride, size.height, bytes}
                                            : PlaneRows{start, stride, size.height, bytes});
  }
}

PixelLayout::PixelLayout(const VideoFormat& format)
    : view_{.size = format.size,
            .order = format.planes == VideoFormat::yuv   ? PixelOrder::yuv444
                     : format.planes == VideoFormat::gbr ? PixelOrder::planar_rgb
                                                         : PixelOrder::grey,
            .type = format.bits > 8 ? DType::uint16 : DType::uint8,
            .coding = {format.bits, matrix_named(format.assumed_matrix()), format.is_full_range()}},
      chroma_(format.chroma),
      is_video_(true) {
  for (int i = 0; i < format.plane_count(); ++i)
    planes_.push_back({.count = format.plane_size(i).height, .bytes = format.row_bytes(i)});
}

PixelLayout PixelLayout::of_image(const PixelLayout& first, const PixelLayout& last) {
  const bool grey = std::max(channels_of(first.view_.order), channels_of(last.view_.order)) < 3;
  const bool alpha = first.has_alpha() || last.has_alpha();
  const bool bytes = first.view_.type == DType::uint8 && last.view_.type == DType::uint8;
  PixelLayout image;
  image.view_ = {.size = first.view_.size,
                 .order = grey ? (alpha ? PixelOrder::grey_alpha : PixelOrder::grey)
                               : (alpha ? PixelOrder::rgba : PixelOrder::rgb),
                 .type = bytes ? DType::uint8 : DType::uint16};
  image.planes_ = {{.count = image.view_.size.height, .bytes = image.view_.size.width * image.pixel_bytes()}};
  return image;
}

int64_t PixelLayout::packed_bytes() const {
  int64_t bytes = 0;
  for (const PlaneRows& plane : planes_) bytes += plane.count * plane.bytes;
  return bytes;
}

PixelLayout PixelLayout::packed_at(const void* start) const {
  PixelLayout packed = *this;
  packed.view_.data = start;
  auto* next = static_cast<uint8_t*>(const_cast<void*>(start));
  for (PlaneRows& plane : packed.planes_) {
    plane.top = std::exchange(next, next + plane.count * plane.bytes);
    plane.stride = plane.bytes;
  }
  return packed;
}

void PixelLayout::copy_to(const PixelLayout& other) const {
  for (size_t i = 0; i < planes_.size(); ++i) {
    const PlaneRows& from = planes_[i];
    const bool gaps = pixel_stride() != pixel_bytes();
    const int64_t run = gaps ? pixel_bytes() : from.bytes;
    for (int64_t y = 0; y < from.count; ++y) {
      for (int64_t at = 0; at < from.bytes; at += gaps ? pixel_stride() : run)
        std::copy_n(from.row(y) + at, run, other.planes_[i].row(y) + at);
    }
  }
}

bool PixelLayout::has_same_bytes(const PixelLayout& other) const {
  for (size_t i = 0; i < planes_.size(); ++i) {
    const PlaneRows& ours = planes_[i];
    for (int64_t y = 0; y < ours.count; ++y) {
      if (!std::equal(ours.row(y), ours.row(y) + ours.bytes, other.planes_[i].row(y))) return false;
    }
  }
  return true;
}

int PixelLayout::bits() const {
  if (view_.coding.bits != 0) return view_.coding.bits;
  return view_.order == PixelOrder::p010 ? 10 : 8 * size_of(view_.type);
}

template <class Byte>
kernels::Components<Byte> PixelLayout::components() const {
  const int channels = channels_of(view_.order);
  const bool planar = planes_.size() > 1;
  const bool reversed = view_.order == PixelOrder::bgr || view_.order == PixelOrder::bgra;
  const int64_t sample = size_of(view_.type);
  kernels::Components<Byte> found{.step = planar ? 1 : static_cast<int>(pixel_stride() / sample),
                                  .type = view_.type,
                                  .white = is_floating(view_.type) ? 1 : static_cast<float>((1 << bits()) - 1),
                                  .grey = channels < 3};
  for (int c = 0; c < (has_alpha() ? 4 : 3); ++c) {
    const int place = c == 3 ? channels - 1 : found.grey ? 0 : reversed ? 2 - c : c;
    const PlaneRows& plane = planes_[planar ? c : 0];
    found.of[c] = {plane.top + (planar ? 0 : place * sample), plane.stride};
  }
  return found;
}

template <class Byte>
kernels::Planes<Byte> PixelLayout::video_planes() const {
  const PixelCoding& coding = view_.coding;
  const ColourMatrix usual = view_.size.height >= 720 ? ColourMatrix::bt709 : ColourMatrix::bt601;
  const bool interleaved = planes_.size() == 2;
  kernels::Planes<Byte> found{
      levels_of(bits(), coding.full_range, coding.matrix == ColourMatrix::by_size ? usual : coding.matrix)};
  const std::array each{&found.first, &found.second, &found.third, &found.alpha};
  for (size_t i = 0; i < planes_.size(); ++i) *each.at(i) = {planes_[i].top, planes_[i].stride};
  if (interleaved) found.third = {planes_[1].top + size_of(view_.type), planes_[1].stride};
  found.width = view_.size.width;
  found.height = view_.size.height;
  found.shift_x = std::countr_zero(static_cast<unsigned>(chroma_.width));
  found.shift_y = std::countr_zero(static_cast<unsigned>(chroma_.height));
  found.colours = channels_of(view_.order);
  found.yuv = is_yuv(view_.order);
  found.wide = view_.type == DType::uint16;
  found.chroma_step = interleaved ? 2 : 1;
  found.spare_bits = view_.order == PixelOrder::p010 ? 16 - bits() : 0;
  return found;
}

template kernels::Components<uint8_t> PixelLayout::components() const;
template kernels::Components<const uint8_t> PixelLayout::components() const;
template kernels::Planes<uint8_t> PixelLayout::video_planes() const;
template kernels::Planes<const uint8_t> PixelLayout::video_planes() const;

Image image_for(const PixelLayout& first, const PixelLayout& last) {
  const PixelLayout image = PixelLayout::of_image(first, last);
  return Image(image.view().size, channels_of(image.view().order), image.bits());
}

}  // namespace kinet
