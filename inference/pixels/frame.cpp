#include <kinet/inference/pixels/frame.h>

#include <algorithm>

namespace kinet {

Frame::Frame(const Image& image)
    : Frame(Tensor::empty({static_cast<int64_t>(image.byte_count())}, {}, DType::uint8), PixelLayout(image)) {
  std::copy_n(image.data(), image.byte_count(), static_cast<uint8_t*>(data.write_bytes_once()));
}

Frame::Frame(const Tensor& image)
    : data(image),
      layout(
          ImageView{.data = image.read_bytes(),
                    .size = {static_cast<int>(image.size(2)), static_cast<int>(image.size(1))},
                    .order = image.size(3) == 4 ? PixelOrder::rgba : PixelOrder::rgb,
                    .type = DType::float32,
                    .device = image.device(),
                    .stream = image.device().is_cuda() ? std::optional(cuda_handle(image.stream())) : std::nullopt}) {}

bool is_repeat(const Frame& first, const Frame& last, Likeness likeness) {
  if (first.host_copy) return is_repeat(*first.host_copy, *last.host_copy, likeness);
  const ImageView& view = first.layout.view();
  if (first.data.numel() != last.data.numel() || view.type != last.layout.view().type) return false;
  for (size_t i = 0; i < first.layout.planes().size(); ++i) {
    const PlaneRows& plane = first.layout.planes()[i];
    const Size samples{static_cast<int>(plane.bytes / size_of(view.type)), static_cast<int>(plane.count)};
    if (!is_repeat(plane.top, last.layout.planes()[i].top, samples, first.layout.bits(), likeness)) return false;
  }
  return true;
}

}  // namespace kinet
