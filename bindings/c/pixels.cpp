#include <kinet/bindings/c/pixels.h>
#include <kinet/data/formats/flow.h>
#include <kinet/inference/pixels/convert.h>
#include <kinet/inference/pixels/pixel_io.h>

#include <algorithm>
#include <cstdlib>

namespace kinet::c {
namespace {

// In the order of the header's constants.
constexpr std::array orders{PixelOrder::rgb,  PixelOrder::bgr,        PixelOrder::rgba,       PixelOrder::bgra,
                            PixelOrder::grey, PixelOrder::grey_alpha, PixelOrder::planar_rgb, PixelOrder::nv12,
                            PixelOrder::p010, PixelOrder::yuv420,     PixelOrder::yuv422,     PixelOrder::yuv444};
constexpr std::array types{DType::uint8, DType::uint16, DType::float16, DType::float32};
constexpr std::array matrices{ColourMatrix::by_size, ColourMatrix::bt601, ColourMatrix::bt709, ColourMatrix::bt2020,
                              ColourMatrix::smpte240m};

template <class Table>
auto meaning(const char* name, const char* field, int32_t value, const Table& table) {
  if (value < 0 || value >= std::ssize(table))
    fail<UsageError>("the ", field, " of `", name, "` cannot be ", value,
                     ". Give one of the header's constants for it.");
  return table.at(value);
}

template <class Struct>
Device device_of(const char* name, const Struct& given) {
  return meaning(name, "memory", given.memory, std::array{false, true}) ? Device::cuda(given.gpu) : Device::cpu();
}

template <class Struct>
std::optional<CudaStreamHandle> stream_of(const char* name, const Struct& given) {
  if (given.has_stream != 0) return static_cast<CudaStreamHandle>(given.stream);
  if (given.stream != nullptr)
    fail<UsageError>("`", name, "` has a stream, but has_stream is 0. Set both, or neither.");
  return std::nullopt;
}

}  // namespace

MutableImageView view_of(const char* name, const kinet_image& image) {
  return {.data = image.data[0],
          .size = {image.width, image.height},
          .stride = image.stride[0],
          .order = meaning(name, "order", image.order, orders),
          .type = meaning(name, "type", image.type, types),
          .device = device_of(name, image),
          .stream = stream_of(name, image),
          .planes = {{{image.data[1], image.stride[1]}, {image.data[2], image.stride[2]}}},
          .coding = {image.bits, meaning(name, "matrix", image.matrix, matrices), image.full_range != 0,
                     image.bottom_up != 0, image.pixel_stride}};
}

FlowView view_of(const char* name, const kinet_flow& flow) {
  return {flow.data, {flow.width, flow.height}, flow.stride, device_of(name, flow), stream_of(name, flow)};
}

}  // namespace kinet::c

using namespace kinet;
using namespace kinet::c;

kinet_status kinet_convert_pixels(const kinet_image* image, const kinet_image* out) {
  return guarded(__func__, [&] { convert_pixels(view_of("image", image), view_of("out", out)); });
}

kinet_status kinet_read_image(const char* path, kinet_image* image) {
  return guarded(__func__, [&] {
    copy_out("image", {}, image);
    const Image picture = read_image(required("path", path));
    const ImageView view = picture;
    kinet_image made{
        .data = {std::malloc(picture.byte_count())},
        .stride = {static_cast<int64_t>(picture.byte_count()) / view.size.height},
        .width = view.size.width,
        .height = view.size.height,
        .order = static_cast<int32_t>(std::find(orders.begin(), orders.end(), view.order) - orders.begin()),
        .type = picture.bits() == 8 ? KINET_UINT8 : KINET_UINT16};
    if (made.data[0] == nullptr) throw std::bad_alloc();
    std::memcpy(made.data[0], picture.data(), picture.byte_count());
    copy_out("image", made, image);
  });
}

void kinet_image_free(kinet_image* image) {
  if (image != nullptr) std::free(std::exchange(image->data[0], nullptr));
}

kinet_status kinet_write_image(const char* path, const kinet_image* image) {
  return guarded(__func__, [&] { write_image(required("path", path), copy_of(view_of("image", image))); });
}

kinet_status kinet_write_flow(const char* path, const kinet_flow* flow) {
  return guarded(__func__, [&] {
    const FlowView view = view_of("flow", flow);
    if (view.device.is_cuda()) fail<UsageError>("`flow` is on ", view.device, ". Copy it to the host's memory first.");
    require_view("the flow", view, view.size, Device::cpu());
    FlowField field(view.size);
    const PixelLayout rows(as_image(view));
    rows.copy_to(rows.packed_at(field.vectors.data()));
    write_flow(required("path", path), field);
  });
}
