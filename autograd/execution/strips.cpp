#include <kinet/autograd/copy.h>
#include <kinet/autograd/execution/strips.h>
#include <kinet/autograd/fusion.h>
#include <kinet/autograd/operand.h>
#include <kinet/autograd/profiler.h>
#include <kinet/core/base/host_device.h>

#include <algorithm>

namespace kinet {
namespace {

// A chain whose tensors are smaller than this gains too little to pay for the overlap.
constexpr int64_t whole_image_bytes = 96 << 20;
// A strip has at least so many rows for each that it shares with a neighbour.
constexpr int64_t rows_per_shared_row = 12;

}  // namespace

Tensor Strip::operator()(const Tensor& image) const {
  return is_whole() ? image : pitched(image.slice(1, top, bottom));
}

Tensor in_strips(const Tensor& input, StripChain chain, const std::function<Tensor(const Strip& rows)>& run) {
  const int64_t height = input.size(1);
  const int64_t bytes = input.shape().with_channels(chain.channels).numel() * size_of(DType::float32);
  const int64_t count = height / (rows_per_shared_row * std::max<int64_t>(chain.reach, 1));
  if (!fuses_on_cpu(input) || detaching_depth() == 0 || bytes < whole_image_bytes || count < 2) return run({});
  const auto hook = KernelHook::with_share(1 / static_cast<double>(count));
  Tensor out;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t top = i * height / count;
    const int64_t bottom = (i + 1) * height / count;
    const Strip rows{std::max<int64_t>(top - chain.reach, 0), std::min(bottom + chain.reach, height), i + 1 == count};
    const Tensor made = run(rows);
    const int64_t factor = made.size(1) / (rows.bottom - rows.top);
    if (i == 0) out = Tensor::empty(made.shape().with(1, factor * height), made.stream(), made.dtype());
    assign(out.slice(1, factor * top, factor * bottom),
           made.slice(1, factor * (top - rows.top), factor * (bottom - rows.top)));
  }
  return out;
}

}  // namespace kinet
