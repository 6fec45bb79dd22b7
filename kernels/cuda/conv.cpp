#include <kinet/core/cuda/stream.h>
#include <kinet/kernels/conv.h>
#include <kinet/kernels/cuda/conv_plan.h>

#include <algorithm>
#include <climits>

namespace kinet::kernels {
namespace {

using cudnn::ConvProblem;

constexpr size_t most_plans = 4096;  // A model needs about a hundred for each size.

/// A stream's cuDNN handle and plans.
class Convolver {
 public:
  explicit Convolver(CudaStream& stream) : stream_(stream) {
    static std::mutex creation;  // cuDNN asks that its first handle be made before others are.
    const std::lock_guard lock(creation);
    const OnDevice on(stream.device());
    cudnnHandle_t handle = nullptr;
    KINET_CUDNN(cudnnCreate, &handle);
    handle_.reset(handle, KINET_VENDOR_FUNCTION(cudnn, cudnnDestroy));
    KINET_CUDNN(cudnnSetStream, handle, stream.handle());
  }

  void execute(const ConvProblem& problem, const void* wide, const void* weight, const void* narrow) {
    const std::lock_guard lock(mutex_);
    const OnDevice on(stream_.device());
    auto found = plans_.find(problem);
    if (found == plans_.end() && plans_.size() >= most_plans) plans_.clear();
    if (found == plans_.end())
      found = plans_.emplace(problem, plan_conv(handle_.get(), problem, stream_.precision())).first;
    const cudnn::ConvPlan& plan = found->second;
    const Scratch<std::byte> workspace(stream_.pool(), plan.workspace_bytes);
    cudnn::Descriptor pointers(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    pointers.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, {cudnn::wide_id, cudnn::weight_id, cudnn::narrow_id})
        .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, {wide, weight, narrow})
        .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, {workspace.data()})
        .finalize();
    const cudnnStatus_t status =
        KINET_VENDOR_FUNCTION(cudnn, cudnnBackendExecute)(handle_.get(), plan.plan.get(), pointers.get());
    if (status != CUDNN_STATUS_SUCCESS)
      stream_.synchronize();  // Reports an earlier kernel's fault, if that is the cause.
    cudnn::check(status, "cudnnBackendExecute");
    stream_.launched("cuDNN convolution", cudaSuccess);
  }

 private:
  CudaStream& stream_;
  std::mutex mutex_;
  std::shared_ptr<cudnnContext> handle_;
  std::map<ConvProblem, cudnn::ConvPlan> plans_;
};

ConvProblem::Operand operand(const float* data, std::array<int64_t, 4> shape, int64_t pitch) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(data) | 16U;
  return {shape, pitch, static_cast<int64_t>(address & ~(address - 1))};
}

void convolve(CudaStream& stream, cudnn::Role result, bool accumulate, const Pixels<const float>& wide,
              const float* weight, const Pixels<const float>& narrow, const Window& window) {
  // Some engines index in 32 bits whatever the planner accepts, so large batches go in parts.
  const int64_t per_image = std::max(wide.count() * wide.pitch, narrow.count() * narrow.pitch) / wide.batch;
  const int64_t most = std::max<int64_t>(INT_MAX / per_image, 1);
  for (int64_t first = 0; first < wide.batch; first += most) {
    const auto part = [&](const Pixels<const float>& image) {
      return operand(image.at(first, 0, 0),
                     {std::min(most, image.batch - first), image.height, image.width, image.channels}, image.pitch);
    };
    const ConvProblem problem{
        .result = result,
        .accumulate = accumulate,
        .wide = part(wide),
        .weight = operand(weight, {narrow.channels, window.height, window.width, wide.channels}, wide.channels),
        .narrow = part(narrow),
        .stride = window.stride,
        .pad_y = window.pad_y,
        .pad_x = window.pad_x};
    stream.attachment<Convolver>().execute(problem, wide.at(first, 0, 0), weight, narrow.at(first, 0, 0));
  }
}

// cuDNN's fused PReLU engines compile at run time, so the epilogue is our own kernel.
template <class Args>
void convolve_and_finish(CudaStream& stream, cudnn::Role result, const Args& args) {
  Epilogue rest = args.epilogue;
  const Pixels<const float> sums = (rest.before ? rest.before : args.out).readable();
  const bool accumulate = rest.residual.data == sums.data;
  if (accumulate) rest.residual = {};
  const bool forward = result == cudnn::narrow_id;
  convolve(stream, result, accumulate, forward ? args.x : sums, args.weight, forward ? sums : args.x, args.window);
  if (rest.bias != nullptr || rest.residual || rest.slope != nullptr || rest.before) {
    run(stream, ApplyEpilogue{.x = sums, .epilogue = rest, .out = args.out});
  }
}

}  // namespace

void run(CudaStream& stream, const Conv& args) { convolve_and_finish(stream, cudnn::narrow_id, args); }
void run(CudaStream& stream, const ConvTransposed& args) { convolve_and_finish(stream, cudnn::wide_id, args); }

void run(CudaStream& stream, const ConvWeightGradient& args) {
  convolve(stream, cudnn::weight_id, true, args.wide, args.d_weight, args.narrow, args.window);
}

}  // namespace kinet::kernels
