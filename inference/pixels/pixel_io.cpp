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

void require_no_faults(std::span<const float> faults, const char* what) {
  if (std::any_of(faults.begin(), faults.end(), [](float count) { return count != 0; }))
    fail<NonFinite>("the ", what, " holds NaN or infinity. Check the weights, and any float pixels.");
}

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

Tensor PixelIo::unpack(const ImageView& view, const Tensor& uploaded, bool alpha, bool clamped) {
  const Op op("read_pixels", transfers_.stream());
  const PixelLayout from = uploaded.defined() ? PixelLayout(view).packed_at(uploaded.read_bytes()) : PixelLayout(view);
  Tensor out = op.empty({1, view.size.height, view.size.width, alpha ? 4 : 3});
  reading_ = reading_ || (view.device.is_cuda() && !view.stream);
  take_turn(view, op.stream());
  if (is_yuv(view.order)) {
    op.run(kernels::UnpackPlanes{from.yuv_planes<const uint8_t>(), clamped, kinet::write(out)});
  } else {
    op.run(kernels::UnpackPixels{from.components<const uint8_t>(), kinet::write(out)});
  }
  give_turn_back(view, op.stream());
  return out;
}

Tensor PixelIo::read(const ImageView& view, bool alpha, bool clamped) {
  return unpack(view, upload(view).device, alpha, clamped);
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
  const Tensor from = unpack(first, last_.device, alpha, clamped);
  forget();
  last_ = upload(last);
  return {from, unpack(last, last_.device, alpha, clamped)};
}

void PixelIo::finish_reading() {
  if (std::exchange(reading_, false)) transfers_.wait();
}

void PixelIo::pack(const Tensor& image, const MutableImageView& view, const Tensor& witness, bool is_flow) {
  const Op op("write_pixels", {image, witness});
  const bool staged = view.device != image.device();
  const PixelLayout layout(view);
  const int64_t rows = layout.planes().back().count;
  // Each row's fault, and behind those any pixels, so that one copy brings back both.
  const auto head = static_cast<int64_t>(rows * sizeof(float));
  const Tensor packed = op.empty({head + (staged ? layout.packed_bytes() : 0)}, DType::uint8);
  auto* start = static_cast<uint8_t*>(packed.write_bytes());
  auto* faults = reinterpret_cast<float*>(start);
  const PixelLayout to = staged ? layout.packed_at(start + head) : layout;
  const auto* doubted = witness.defined() ? static_cast<const float*>(witness.read_bytes()) : nullptr;
  take_turn(view, op.stream());
  if (is_yuv(view.order)) {
    op.run(kernels::PackPlanes{kinet::read(image), to.yuv_planes<uint8_t>(), faults, doubted});
  } else {
    kernels::Components<uint8_t> parts = to.components<uint8_t>();
    if (is_flow) parts = {{parts.of[0], parts.of[3]}, parts.step, parts.type, parts.white, false};
    op.run(kernels::PackPixels{kinet::read(image), parts, faults, doubted});
  }
  give_turn_back(view, op.stream());
  if (view.stream) return;
  const Tensor back = transfers_.download(packed);
  transfers_.wait();
  reading_ = false;
  require_no_faults({static_cast<const float*>(back.read_bytes()), static_cast<size_t>(rows)},
                    is_flow ? "flow" : "picture");
  if (staged) layout.packed_at(static_cast<const uint8_t*>(back.read_bytes()) + head).copy_to(layout);
}

void PixelIo::write(const Tensor& image, const MutableImageView& view, const Tensor& witness) {
  pack(pitched(image), view, witness, false);
}

void PixelIo::write(const Tensor& flow, const FlowView& view) { pack(pitched(flow), as_image(view), {}, true); }

Image image_for(const ImageView& first, const ImageView& last) {
  const int colours = std::max(channels_of(first.order), channels_of(last.order)) < 3 ? 1 : 3;
  return Image(first.size, colours + (has_alpha(first) || has_alpha(last) ? 1 : 0),
               first.type == DType::uint8 && last.type == DType::uint8 ? 8 : 16);
}

}  // namespace kinet
