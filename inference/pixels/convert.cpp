#include <kinet/inference/pixels/convert.h>
#include <kinet/inference/pixels/pixel_io.h>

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
  convert_pixels(view, picture.view());
  return picture;
}

}  // namespace kinet
