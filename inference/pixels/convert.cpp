#include <kinet/inference/pixels/convert.h>
#include <kinet/inference/pixels/pixel_io.h>

#include <algorithm>

namespace kinet {

void convert_pixels(const ImageView& from, const MutableImageView& to) {
  const Device device = from.device.is_cuda() ? from.device : to.device;
  if (to.device.is_cuda() && to.device != device)
    fail("the picture is on ", from.device, " and the output on ", to.device,
         ". Convert it through the host's memory.");
  require_input("the picture", from, from.size, device);
  require_view("the output", to, from.size, device);
  PixelIo pixels(device, Transfers::single);
  pixels.write(pixels.read(from, has_alpha(from), !is_yuv(to.order)), to);
  pixels.transfers().wait();
}

Image copy_of(const ImageView& view) {
  require_input("the picture", view, view.size, view.device);
  Image picture = image_for(view, view);
  const MutableImageView own = picture.view();
  const PixelCoding& coding = view.coding;
  if (view.device.is_cuda() || view.stream || view.order != own.order || view.type != own.type || coding.bits != 0 ||
      coding.bottom_up || coding.pixel_stride != 0) {
    convert_pixels(view, own);
    return picture;
  }
  const auto row = static_cast<int64_t>(picture.byte_count()) / view.size.height;
  for (int64_t y = 0; y < view.size.height; ++y) {
    std::copy_n(static_cast<const uint8_t*>(view.data) + y * (view.stride != 0 ? view.stride : row), row,
                picture.data() + y * row);
  }
  return picture;
}

}  // namespace kinet
