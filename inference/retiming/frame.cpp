#include <kinet/autograd/copy.h>
#include <kinet/autograd/op.h>
#include <kinet/inference/retiming/frame.h>
#include <kinet/kernels/planes.h>

#include <bit>

namespace kinet {
namespace {

template <class Byte>
kernels::Planes<Byte> planes_at(Byte* data, const VideoFormat& format) {
  const std::string name = format.assumed_matrix();
  const ColourMatrix matrix = name.starts_with("bt2020") ? ColourMatrix::bt2020
                              : name == "bt709"          ? ColourMatrix::bt709
                              : name == "smpte240m"      ? ColourMatrix::smpte240m
                                                         : ColourMatrix::bt601;
  kernels::Planes<Byte> planes{levels_of(format.bits, format.is_full_range(), matrix)};
  const std::array each{&planes.first, &planes.second, &planes.third, &planes.alpha};
  for (int i = 0; i < format.plane_count(); ++i) {
    *each.at(i) = {data, format.row_bytes(i)};
    data += format.row_bytes(i) * format.plane_size(i).height;
  }
  planes.width = format.size.width;
  planes.height = format.size.height;
  planes.shift_x = std::countr_zero(static_cast<unsigned>(format.chroma.width));
  planes.shift_y = std::countr_zero(static_cast<unsigned>(format.chroma.height));
  planes.colours = format.planes == VideoFormat::grey ? 1 : 3;
  planes.yuv = format.planes == VideoFormat::yuv;
  planes.wide = format.bits > 8;
  return planes;
}

}  // namespace

std::string_view Frame::bytes() const {
  if (!format) return {reinterpret_cast<const char*>(picture.data()), picture.byte_count()};
  return {static_cast<const char*>(planes.read_bytes()), static_cast<size_t>(planes.numel())};
}

bool is_repeat(const Frame& first, const Frame& last, Likeness likeness) {
  if (!first.format) return is_repeat(first.picture, last.picture, likeness);
  if (first.bytes().size() != last.bytes().size()) return false;
  const VideoFormat& format = *first.format;
  for (int64_t plane = 0, start = 0; plane < format.plane_count(); ++plane) {
    const Size size = format.plane_size(static_cast<int>(plane));
    if (!is_repeat(first.bytes().data() + start, last.bytes().data() + start, size, format.bits, likeness))
      return false;
    start += format.row_bytes(static_cast<int>(plane)) * size.height;
  }
  return true;
}

Tensor read_frame(PixelIo& pixels, const Frame& frame, bool alpha, bool clamped) {
  if (frame.image.defined()) return frame.image;
  if (!frame.format) return pixels.read(frame.picture, alpha);
  const Op op("read_planes", pixels.transfers().stream());
  const Tensor there = op.stream().device().is_cuda() ? pixels.transfers().upload(frame.planes) : frame.planes;
  Tensor out = op.empty({1, frame.size().height, frame.size().width, alpha ? 4 : 3});
  op.run(kernels::UnpackPlanes{planes_at(static_cast<const uint8_t*>(there.read_bytes()), *frame.format), clamped,
                               write(out)});
  return out;
}

WrittenPlanes write_planes(Transfers& transfers, const Tensor& image, const VideoFormat& format, const Tensor& witness,
                           const Tensor& rider) {
  const Op op("write_planes", {image, witness, rider});
  // The rider, each row's fault, and the planes.
  const int64_t riders = rider.defined() ? rider.numel() : 0;
  const int64_t rows = format.plane_size(1).height;
  const auto head = static_cast<int64_t>((riders + rows) * sizeof(float));
  const Tensor packed = op.empty({head + format.frame_bytes()}, DType::uint8);
  auto* start = static_cast<uint8_t*>(packed.write_bytes());
  if (riders > 0) op.stream().copy(start, rider.read_bytes(), riders * sizeof(float));
  op.run(kernels::PackPlanes{read(pitched(image)), planes_at(start + head, format),
                             reinterpret_cast<float*>(start) + riders,
                             witness.defined() ? static_cast<const float*>(witness.read_bytes()) : nullptr});
  const Tensor back = transfers.download(packed);
  transfers.wait();
  const auto* floats = static_cast<const float*>(back.read_bytes());
  require_no_faults({floats + riders, static_cast<size_t>(rows)}, "picture");
  return {back.slice(0, head, back.numel()), {floats, floats + riders}};
}

Image picture_for(const Frame& first, const Frame& last) {
  if (!first.format) return image_for(first.picture, last.picture);
  const VideoFormat& format = *first.format;
  return Image(format.size, format.planes == VideoFormat::grey ? 1 : format.alpha ? 4 : 3, format.bits > 8 ? 16 : 8);
}

ImageView FrameConverter::view(const Frame& frame) {
  if (!frame.format) return frame.picture;
  if (pixels_.transfers().pending()) pixels_.transfers().wait();
  viewed_ = {viewed_[1], {}};
  const Tensor& image = viewed_[1] = read_frame(pixels_, frame, frame.has_alpha(), true);
  return {.data = image.read_bytes(),
          .size = frame.size(),
          .order = frame.has_alpha() ? PixelOrder::rgba : PixelOrder::rgb,
          .type = DType::float32,
          .device = image.device(),
          .stream = image.device().is_cuda() ? std::optional(cuda_handle(image.stream())) : std::nullopt};
}

Image FrameConverter::picture(const Frame& frame) {
  if (!frame.format) return frame.picture;
  Image picture = picture_for(frame, frame);
  pixels_.write(read_frame(pixels_, frame, frame.has_alpha(), true), picture.view());
  return picture;
}

Tensor FrameConverter::planes(const Image& picture, const VideoFormat& format) {
  return write_planes(pixels_.transfers(), pixels_.read(picture, format.alpha), format).planes;
}

}  // namespace kinet
