#include <kinet/core/derived.h>
#include <kinet/kernels/conv.h>
#include <kinet/kernels/cuda/convolver.h>
#include <kinet/kernels/cuda/half.h>

#include <algorithm>
#include <climits>

namespace kinet::kernels {
namespace {

using cudnn::ConvProblem;

DType operand_type(const CudaStream& stream) {
  return stream.precision() == Precision::fp16   ? DType::float16
         : stream.precision() == Precision::bf16 ? DType::bfloat16
                                                 : DType::float32;
}

template <class T>
ConvProblem::Operand operand(const Pixels<const T>& image, int64_t first, int64_t count) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(image.at(first, 0, 0)) | 16U;
  return {
      {count, image.height, image.width, image.channels}, image.pitch, static_cast<int64_t>(address & ~(address - 1))};
}

template <class T>
Pixels<T> as_filters(T* weight, int narrow_channels, const Window& window, int wide_channels) {
  return {weight, narrow_channels, window.height, window.width, wide_channels, wide_channels};
}

template <class T>
void convolve(CudaStream& stream, cudnn::Role result, bool accumulate, const Pixels<const T>& wide, const T* weight,
              const Pixels<const T>& narrow, const Window& window) {
  // Some engines index in 32 bits whatever the planner accepts, so large batches go in parts.
  const int64_t per_image = std::max(wide.count() * wide.pitch, narrow.count() * narrow.pitch) / wide.batch;
  const int64_t most = std::max<int64_t>(INT_MAX / per_image, 1);
  for (int64_t first = 0; first < wide.batch; first += most) {
    const int64_t count = std::min(most, wide.batch - first);
    const ConvProblem problem{
        .result = result,
        .accumulate = accumulate || (result == cudnn::weight_id && first > 0),
        .type = operand_type(stream),
        .wide = operand(wide, first, count),
        .weight = operand(as_filters(weight, narrow.channels, window, wide.channels), 0, narrow.channels),
        .narrow = operand(narrow, first, count),
        .stride = window.stride,
        .pad_y = window.pad_y,
        .pad_x = window.pad_x};
    stream.attachment<cudnn::Convolver>().execute(problem, {wide.at(first, 0, 0), weight, narrow.at(first, 0, 0)});
  }
}

/// Room for a 16-bit copy, with its channels padded, and for a weight its filters too.
class HalfCopy {
 public:
  HalfCopy(CudaStream& stream, const Pixels<const float>& like, bool is_weight = false)
      : pool_(stream.shared_pool()),
        pixels_{nullptr,
                is_weight ? round_up(like.batch, half_channels) : like.batch,
                like.height,
                like.width,
                round_up(like.channels, half_channels),
                round_up(like.channels, half_channels)},
        memory_(*pool_, pixels_.count() * pixels_.pitch) {
    pixels_.data = memory_.data();
  }

  Pixels<const uint16_t> pixels() const { return pixels_.readable(); }
  Pixels<const uint16_t> fill(CudaStream& stream, const Pixels<const float>& from) const {
    run(stream, ToHalf{from, operand_type(stream), pixels_});
    return pixels();
  }

 private:
  std::shared_ptr<MemoryPool> pool_;
  Pixels<uint16_t> pixels_;
  Scratch<uint16_t> memory_;
};

std::shared_ptr<HalfCopy> half_weight(CudaStream& stream, const Pixels<const float>& weight, const WeightForms& forms) {
  const auto make = [&] {
    auto copy = std::make_shared<HalfCopy>(stream, weight, true);
    copy->fill(stream, weight);
    return copy;
  };
  return forms.store == nullptr ? make()
                                : forms.store->get({reinterpret_cast<intptr_t>(weight.data), weight.batch,
                                                    weight.height, weight.width, weight.channels},
                                                   make);
}

// cuDNN's fused PReLU engines compile at run time, so the epilogue is our own kernel.
template <class Args>
void convolve_and_finish(CudaStream& stream, cudnn::Role result, const Args& args) {
  const bool forward = result == cudnn::narrow_id;
  if (operand_type(stream) != DType::float32) {
    const auto weight = half_weight(stream,
                                    as_filters(args.weight, forward ? args.out.channels : args.x.channels, args.window,
                                               forward ? args.x.channels : args.out.channels),
                                    args.forms);
    const HalfCopy x(stream, args.x);
    const HalfCopy sums(stream, args.out.readable());
    x.fill(stream, args.x);
    convolve(stream, result, false, (forward ? x : sums).pixels(), weight->pixels().data, (forward ? sums : x).pixels(),
             args.window);
    return run(stream, FromHalf{sums.pixels(), operand_type(stream), args.epilogue, args.out});
  }
  Epilogue rest = args.epilogue;
  const Pixels<const float> sums = (rest.before ? rest.before : args.out).readable();
  const bool accumulate = rest.residual.data == sums.data;
  if (accumulate) rest.residual = {};
  convolve(stream, result, accumulate, forward ? args.x : sums, args.weight, forward ? sums : args.x, args.window);
  if (rest.bias != nullptr || rest.residual || rest.slope != nullptr || rest.before) {
    run(stream, ApplyEpilogue{.x = sums, .epilogue = rest, .out = args.out});
  }
}

}  // namespace

void run(CudaStream& stream, const Conv& args) { convolve_and_finish(stream, cudnn::narrow_id, args); }
void run(CudaStream& stream, const ConvTransposed& args) { convolve_and_finish(stream, cudnn::wide_id, args); }

void run(CudaStream& stream, const ConvWeightGradient& args) {
  const Pixels<float> d_weight = as_filters(args.d_weight, args.narrow.channels, args.window, args.wide.channels);
  if (operand_type(stream) == DType::float32)
    return convolve(stream, cudnn::weight_id, true, args.wide, d_weight.readable().data, args.narrow, args.window);
  const HalfCopy wide(stream, args.wide);
  const HalfCopy narrow(stream, args.narrow);
  const HalfCopy sums(stream, d_weight.readable(), true);
  convolve(stream, cudnn::weight_id, false, wide.fill(stream, args.wide), sums.pixels().data,
           narrow.fill(stream, args.narrow), args.window);
  run(stream, FromHalf{sums.pixels(), operand_type(stream), {.residual = d_weight.readable()}, d_weight});
}

}  // namespace kinet::kernels
