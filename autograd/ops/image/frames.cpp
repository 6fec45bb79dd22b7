#include <kinet/autograd/fusion.h>
#include <kinet/autograd/op.h>
#include <kinet/autograd/operand.h>
#include <kinet/autograd/ops/arithmetic.h>
#include <kinet/autograd/ops/image/frames.h>
#include <kinet/autograd/ops/image/sampling.h>
#include <kinet/autograd/ops/image/warp_gradient.h>
#include <kinet/autograd/tuner.h>
#include <kinet/kernels/fused/frames.h>

namespace kinet {
namespace {

using Tensors = std::vector<Tensor>;

bool are_plain_frames(const Tensor& frames) {
  return fuses_on_its_device(frames) && frames.rank() == 4 && frames.size(3) == 3 && frames.numel() > 0 &&
         frames.dtype() == DType::float32 && frames.layout().pitch() && !needs_grad(frames);
}

kernels::PaddedFrames padded_frames(const Tensor& first, const Tensor& last, const Padding& padding) {
  return {read(first),
          read(last),
          static_cast<int>(padding.top),
          static_cast<int>(padding.left),
          static_cast<int>(padding.top + first.size(1) + padding.bottom),
          static_cast<int>(padding.left + first.size(2) + padding.right)};
}

Tensor input_by_ops(const Frames& batches, const InputFormat& format) {
  const Tensor frames = batches.size() > 1 ? concat(batches, 0) : batches[0];
  Tensor x = format.reversed ? concat({frames.channels(2, 3), frames.channels(1, 2), frames.channels(0, 1)}) : frames;
  if (format.gains.defined()) x = multiply_add(x, format.gains, format.offsets);
  if (format.gain != 1 || format.offset != 0) x = affine(x, format.gain, format.offset);
  x = pad(x, format.padding);
  const bool resizes = format.size != Size() && (format.size.height != x.size(1) || format.size.width != x.size(2));
  return to_activations(resizes ? resize(x, {.size = format.size}) : x);
}

Tensor input_at_once(const Frames& frames, const InputFormat& format) {
  const Tensor last = frames.size() > 1 ? frames[1] : Tensor();
  const Op op("network_input", {frames[0], last, format.gains, format.offsets});
  const kernels::PaddedFrames padded = padded_frames(frames[0], last, format.padding);
  const Size size = format.size != Size() ? format.size : Size{padded.width, padded.height};
  const auto axis = [](int from, int to) { return kernels::ResizeAxis{static_cast<float>(1.0 * from / to), 0.5F}; };
  Tensor out =
      op.result({std::ssize(frames) * frames[0].size(0), size.height, size.width, 3}, activation_type(op.stream()));
  op.run(kernels::ReadFrames{padded,
                             axis(padded.height, size.height),
                             axis(padded.width, size.width),
                             format.reversed,
                             format.gain,
                             format.offset,
                             read(format.gains),
                             read(format.offsets),
                             nullptr,
                             {},
                             write(out)});
  return out;
}

Tensors centre_by_ops(const Tensor& first, const Tensor& last, const Padding& padding) {
  const Tensor frames = pad(concat({first, last}, 0), padding);
  const Tensor pairs = frames.reshape({2, first.size(0), frames.size(1), frames.size(2), 3});
  const Tensor means = mean(pairs, {0, 2, 3, 4}).select(0, 0);
  const Tensor exact = (pairs - means).reshape(frames.shape());
  return {exact, to_activations(exact), means};
}

Tensors centre_at_once(const Tensor& first, const Tensor& last, const Padding& padding) {
  const Op op("subtract_mean", {first, last});
  const kernels::PaddedFrames padded = padded_frames(first, last, padding);
  const Tensor means = op.empty({first.size(0), 1, 1, 1});
  op.run(kernels::MeanOfPairs{padded, write(means)});
  const Tensor exact = op.empty({2 * first.size(0), padded.height, padded.width, 3});
  const bool rounds = is_half(activation_type(op.stream()));
  const Tensor rounded = rounds ? op.result(exact.shape(), activation_type(op.stream())) : exact;
  op.run(kernels::ReadFrames{padded,
                             {1, 0},
                             {1, 0},
                             false,
                             1,
                             0,
                             nullptr,
                             nullptr,
                             read(means),
                             write(rounds ? exact : Tensor()),
                             write(rounded)});
  return {exact, rounded, means};
}

/// Frame 0 or 1 of a pair, and its flow.
std::pair<Tensor, Tensor> towards(int64_t frame, const Tensor& both, const Tensor& flow) {
  return {both.slice(0, frame * flow.size(0), (frame + 1) * flow.size(0)), flow.channels(2 * frame, 2 * frame + 2)};
}

Tensor warped(int64_t frame, const Tensor& both, const Tensor& flow, const Tensor& into = {}) {
  const auto [image, shifts] = towards(frame, both, flow);
  return warp(image, shifts, into);
}

// `places` are the four parts of `out`. On the tape, each part is an op of its own.
void warp_into_places(const Tensor& x, const Tensor& both, const Tensor& flow, const Tensor& out, const Tensors& places,
                      int64_t top) {
  const std::array<std::pair<Tensor, Tensor>, 4> parts{
      {{x, {}}, towards(0, both, flow), towards(1, both, flow), {flow, {}}}};
  const Op op("warp_and_concat", {x, both, flow});
  kernels::WarpAndConcat kernel{.out = write(out), .top = static_cast<int>(top)};
  for (size_t i = 0; i < parts.size(); ++i)
    kernel.parts[i] = {read(parts[i].first), read(parts[i].second), static_cast<int>(places[i].layout().offset)};
  op.run(kernel);
  for (size_t i = 0; i < parts.size(); ++i) {
    const auto& [image, shifts] = parts[i];
    const Op part(shifts.defined() ? "warp" : "assign", {image, shifts});
    if (!part.recording()) continue;
    if (shifts.defined()) part.record(places[i], WarpGradient(image, shifts));
    if (!shifts.defined()) part.record(places[i], [source = Op::target(image)](Backward& b) { b.pass_on(source); });
  }
}

Tensor join_warped(bool at_once, const Tensor& x, const Tensor& both, const Tensor& flow, int64_t top = 0) {
  const int64_t width = both.size(3);
  const int64_t start = x.size(3);
  Tensor out = empty_padded(x.shape().with_channels(start + 2 * width + 4), x.stream(), activation_type(x.stream()));
  const Tensors places{out.channels(0, start), out.channels(start, start + width),
                       out.channels(start + width, start + 2 * width), out.last_channels(4)};
  if (at_once) {
    warp_into_places(x, both, flow, out, places, top);
    return out;
  }
  assign(places[0], x);
  warped(0, both, flow, places[1]);
  warped(1, both, flow, places[2]);
  assign(places[3], flow);
  return out;
}

Tensor blend_by_ops(const Tensor& both, const Tensor& flow, const Tensor& mask, const Tensor& means,
                    const Tensor& residual) {
  return clamp(mask * warped(0, both, flow) + (1.0F - mask) * warped(1, both, flow) + means + residual, 0, 1);
}

Tensor blend_at_once(const Tensor& both, const Tensor& flow, const Tensor& mask, const Tensor& means,
                     const Tensor& residual) {
  const Op op("warp_and_blend", {flow, mask, residual, both, means});
  Tensor out = op.empty(residual.shape());
  op.run(kernels::BlendFrames{{read(both), read(means), read(flow), read(mask), read(residual)}, write(out)});
  if (!op.recording()) return out;
  op.record(out, [both = Op::save("frames", both), means = Op::save("means", means), flow = Op::save("flow", flow),
                  mask = Op::save("mask", mask), residual = Op::save("residual", residual)](Backward& b) {
    b.run(kernels::BlendFramesBackward{{b.read(both), b.read(means), b.read(flow), b.read(mask), b.read(residual)},
                                       read(b.d_out()),
                                       write(b.write_or_accumulate(flow)),
                                       write(b.write_or_accumulate(mask)),
                                       write(b.write_or_accumulate(residual))});
  });
  return out;
}

}  // namespace

Tensor network_input(const Frames& frames, const InputFormat& format) {
  if (!are_plain_frames(frames.at(0)) || !are_plain_frames(frames.back())) return input_by_ops(frames, format);
  const auto run = [&](size_t form, const Tensors& in) {
    return Tensors{form == 0 ? input_at_once(in, format) : input_by_ops(in, format)};
  };
  return run_tuned("network input", frames, {{"fused", "composed"}, run})[0];
}

CentredFrames subtract_mean(const Tensor& first, const Tensor& last, const Padding& padding) {
  const auto fused = [&](const Tensor& a, const Tensor& b) { return centre_at_once(a, b, padding); };
  const auto composed = [&](const Tensor& a, const Tensor& b) { return centre_by_ops(a, b, padding); };
  const Tensors all = are_plain_frames(first) && are_plain_frames(last) && first.shape() == last.shape()
                          ? fused_or_composed("mean subtraction", fused, composed, first, last)
                          : composed(first, last);
  return {all[0], all[1], all[2]};
}

Tensor warp_and_concat(const Tensor& x, const Tensor& both, const Tensor& flow, const Strip& rows) {
  const auto is_image = [](const Tensor& map) { return map.rank() == 4 && map.layout().pitch(); };
  const bool fits = fuses_on_its_device(x) && is_image(x) && is_image(both) && is_image(flow) &&
                    flow.shape() == x.shape().with_channels(4) && flow.dtype() == DType::float32 &&
                    both.shape().with_channels(4) == flow.shape().with(0, 2 * flow.size(0)) &&
                    (x.device().is_cuda() || both.dtype() == DType::float32);
  if (!rows.is_whole()) {
    Op("warp_and_concat", {x, both, flow}).require(fits && fuses_on_cpu(x), "a strip needs float32 images of one size");
    return join_warped(true, rows(x), both, rows(flow), rows.top);
  }
  if (!fits) return join_warped(false, x, both, flow);
  const auto form = [](bool at_once) {
    return [at_once](const Tensor& a, const Tensor& b, const Tensor& c) { return join_warped(at_once, a, b, c); };
  };
  return fused_or_composed("warp and concat", form(true), form(false), x, both, flow);
}

Tensor warp_and_blend(const Tensor& both, const Tensor& flow, const Tensor& mask, const Tensor& means,
                      const Tensor& residual) {
  const auto has = [&](const Tensor& map, int64_t channels) {
    return map.dtype() == DType::float32 && map.layout().pitch() &&
           map.shape() == Shape{both.size(0) / 2, both.size(1), both.size(2), channels};
  };
  const bool fits = are_plain_frames(both) && has(flow, 4) && has(mask, 1) && has(residual, 3) && !needs_grad(means) &&
                    means.numel() == flow.size(0) && flow.layout().is_dense() &&
                    kernels::is_aligned(flow.read_bytes()) &&
                    (both.device().is_cuda() || !any_needs_grad({flow, mask, residual}));
  if (!fits) return blend_by_ops(both, flow, mask, means, residual);
  return fused_or_composed("blend", blend_at_once, blend_by_ops, both, flow, mask, means, residual);
}

}  // namespace kinet
