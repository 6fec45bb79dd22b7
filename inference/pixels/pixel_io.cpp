#include <kinet/autograd/copy.h>
#include <kinet/autograd/op.h>
#include <kinet/autograd/ops.h>
#include <kinet/inference/pixels/pixel_io.h>

#include <algorithm>
#include <utility>

namespace kinet {
namespace {

void take_turn(const ImageView& view, const Stream& stream) {
  if (view.stream) order_streams(view.device, *view.stream, cuda_handle(stream));
}

void give_turn_back(const ImageView& view, const Stream& stream) {
  if (view.stream) order_streams(view.device, cuda_handle(stream), *view.stream);
}

}  // namespace

PixelIo::Uploaded PixelIo::upload(const ImageView& view) {
  if (view.device == transfers_.stream().device()) return {};
  const PixelLayout layout(view);
  const Tensor host = Tensor::empty({layout.packed_bytes()}, transfers_.host(), DType::uint8);
  layout.copy_to(layout.packed_at(host.write_bytes()));
  return {host, transfers_.upload(host)};
}

// An address would prove nothing, since applications reuse their buffers. Comparing costs less than copying.
bool PixelIo::is_last(const ImageView& view) const {
  if (view.device.is_cuda() || !last_.host.defined()) return false;
  const PixelLayout layout(view);
  return last_.host.numel() == layout.packed_bytes() &&
         layout.has_same_bytes(layout.packed_at(last_.host.read_bytes()));
}

Tensor PixelIo::unpack(const PixelLayout& layout, const Tensor& uploaded, bool alpha, bool clamped) {
  const Op op("read_pixels", transfers_.stream());
  const ImageView& view = layout.view();
  const PixelLayout from = uploaded.defined() ? layout.packed_at(uploaded.read_bytes()) : layout;
  Tensor out = op.empty({1, view.size.height, view.size.width, alpha ? 4 : 3});
  reading_ = reading_ || (view.device.is_cuda() && !view.stream);
  take_turn(view, op.stream());
  if (from.has_video_planes()) {
    op.run(kernels::UnpackPlanes{from.video_planes<const uint8_t>(), clamped, kinet::write(out)});
  } else {
    op.run(kernels::UnpackPixels{from.components<const uint8_t>(), kinet::write(out)});
  }
  give_turn_back(view, op.stream());
  return out;
}

Tensor PixelIo::read(const ImageView& view, bool alpha, bool clamped) {
  return unpack(PixelLayout(view), upload(view).device, alpha, clamped);
}

Tensor PixelIo::read(const Frame& frame, bool alpha, bool clamped) {
  if (frame.is_unpacked()) return frame.data;
  if (!frame.layout.is_video()) return read(frame.layout.view(), alpha, clamped);
  // Videos are decoded into pinned memory, so their frames need no copy on the host.
  const bool on_gpu = transfers_.stream().device().is_cuda();
  return unpack(frame.layout, on_gpu ? transfers_.upload(frame.data) : Tensor(), alpha, clamped);
}

Tensor PixelIo::read_to_keep(const ImageView& view, bool alpha, bool clamped) {
  Tensor image = read(view, alpha, clamped);
  if (is_floating(view.type) && !view.stream && !all_finite(sum(image)))
    fail<NonFinite>("the frame holds NaN or infinity, so it was left out. Mend it, or go on with the next one.");
  return image;
}

std::pair<Tensor, Tensor> PixelIo::read_pair(const ImageView& first, const ImageView& last, bool alpha, bool clamped) {
  if (!is_last(first)) {
    forget();
    last_ = upload(first);
  }
  const Tensor from = unpack(PixelLayout(first), last_.device, alpha, clamped);
  forget();
  last_ = upload(last);
  return {from, unpack(PixelLayout(last), last_.device, alpha, clamped)};
}

void PixelIo::finish_reading() {
  if (std::exchange(reading_, false)) transfers_.wait();
}

Readback PixelIo::write(const FrameResult& result, const PixelLayout& to, const Tensor& statistics) {
  const Tensor image = pitched(result.image);
  const Op op("write_pixels", {image, result.overflow_check, statistics});
  const ImageView& view = to.view();
  const bool is_flow = image.size(3) == 2;
  const bool staged = !to.has_address() || view.device != image.device();
  // One buffer holds the statistics, each row's count of values that are not finite, and any pixels.
  const int64_t extra = statistics.defined() ? statistics.numel() : 0;
  const int64_t floats = extra + to.chroma_rows();
  const auto head = static_cast<int64_t>(floats * sizeof(float));
  const Tensor packed = op.empty({head + (staged ? to.packed_bytes() : 0)}, DType::uint8);
  auto* start = static_cast<uint8_t*>(packed.write_bytes());
  if (extra > 0) op.stream().copy(start, statistics.read_bytes(), extra * sizeof(float));
  auto* faults = reinterpret_cast<float*>(start) + extra;
  const auto* check =
      result.overflow_check.defined() ? static_cast<const float*>(result.overflow_check.read_bytes()) : nullptr;
  const PixelLayout target = staged ? to.packed_at(start + head) : to;
  take_turn(view, op.stream());
  if (target.has_video_planes()) {
    op.run(kernels::PackPlanes{kinet::read(image), target.video_planes<uint8_t>(), faults, check});
  } else {
    kernels::Components<uint8_t> parts = target.components<uint8_t>();
    if (is_flow) parts = {{parts.of[0], parts.of[3]}, parts.step, parts.type, parts.white, false};
    op.run(kernels::PackPixels{kinet::read(image), parts, faults, check});
  }
  give_turn_back(view, op.stream());
  if (view.stream) return {};

  const Tensor back = transfers_.download(packed);
  transfers_.wait();
  reading_ = false;
  const auto* numbers = static_cast<const float*>(back.read_bytes());
  if (std::any_of(numbers + extra, numbers + floats, [](float count) { return count != 0; })) {
    fail<NonFinite>("the ", is_flow ? "flow" : "picture",
                    " holds NaN or infinity. Check the weights, and any float pixels.");
  }
  if (staged && to.has_address()) to.packed_at(numbers + floats).copy_to(to);
  return {staged ? back.slice(0, head, back.numel()) : Tensor(), {numbers, numbers + extra}};
}

Image PixelIo::to_image(const Frame& frame) {
  Image image = image_for(frame.layout, frame.layout);
  if (frame.layout.is_video()) {
    write(read(frame, frame.has_alpha()), image.view());
  } else {
    frame.layout.copy_to(PixelLayout(image.view()));
  }
  return image;
}

}  // namespace kinet
