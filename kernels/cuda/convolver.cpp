#include <kinet/core/error.h>
#include <kinet/core/parse.h>
#include <kinet/kernels/cuda/convolver.h>

#include <chrono>

namespace kinet::cudnn {
namespace {

constexpr size_t most_plans = 4096;  // A model needs about a hundred for each size.
constexpr size_t timed_plans = 4;
constexpr double least_timed_products = 2e8;  // Below this, a launch takes longer than the work.

int64_t pixels_of(const ConvProblem::Operand& operand) {
  return operand.shape[0] * operand.shape[1] * operand.shape[2];
}

}  // namespace

Convolver::Convolver(CudaStream& stream) : stream_(stream), timing_(environment_int("KINET_TUNE", 1) != 0) {
  static std::mutex creation;  // cuDNN asks that its first handle be made before others are.
  const std::lock_guard lock(creation);
  const OnDevice on(stream.device());
  cudnnHandle_t handle = nullptr;
  KINET_CUDNN(cudnnCreate, &handle);
  handle_.reset(handle, KINET_VENDOR_FUNCTION(cudnn, cudnnDestroy));
  KINET_CUDNN(cudnnSetStream, handle, stream.handle());
}

void Convolver::execute(const ConvProblem& problem, const Pointers& pointers) {
  const std::lock_guard lock(mutex_);
  const OnDevice on(stream_.device());
  auto found = plans_.find(problem);
  if (found == plans_.end()) {
    if (plans_.size() >= most_plans) plans_.clear();
    found = plans_.emplace(problem, choose(problem, pointers)).first;
  }
  enqueue(found->second, pointers);
}

// The heuristics' order is only a guess, so the first few are timed. Their results go to scratch memory.
ConvPlan Convolver::choose(const ConvProblem& problem, Pointers pointers) {
  const double products = static_cast<double>(pixels_of(problem.narrow)) *
                          static_cast<double>(pixels_of(problem.weight) * problem.weight.shape[3]);
  const std::vector<ConvPlan> plans = plan_conv(handle_.get(), problem, stream_.precision(),
                                                timing_ && products >= least_timed_products ? timed_plans : 1);
  size_t best = 0;
  if (plans.size() > 1) {
    try {
      const ConvProblem::Operand result =
          std::array{problem.wide, problem.weight, problem.narrow}.at(problem.result - wide_id);
      const Scratch<std::byte> scratch(stream_.pool(), pixels_of(result) * result.pitch * size_of(problem.type));
      pointers.at(problem.result - wide_id) = scratch.data();
      auto least = std::chrono::steady_clock::duration::max();
      for (size_t i = 0; i < 3 * plans.size(); ++i) {  // The first round also loads the kernels.
        stream_.synchronize();
        const auto start = std::chrono::steady_clock::now();
        enqueue(plans[i % plans.size()], pointers);
        stream_.synchronize();
        const auto taken = std::chrono::steady_clock::now() - start;
        if (taken < least) best = i % plans.size();
        least = std::min(least, taken);
      }
    } catch (const OutOfMemory&) {
      return plans[best];  // The real call may still fit.
    }
  }
  return plans[best];
}

void Convolver::enqueue(const ConvPlan& plan, const Pointers& pointers) {
  const Scratch<std::byte> workspace(stream_.pool(), plan.workspace_bytes);
  Descriptor pack(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  pack.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, {wide_id, weight_id, narrow_id})
      .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, {pointers[0], pointers[1], pointers[2]})
      .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, {workspace.data()})
      .finalize();
  const cudnnStatus_t status =
      KINET_VENDOR_FUNCTION(cudnn, cudnnBackendExecute)(handle_.get(), plan.plan.get(), pack.get());
  if (status != CUDNN_STATUS_SUCCESS)
    stream_.synchronize();  // Reports an earlier kernel's fault, if that is the cause.
  check(status, "cudnnBackendExecute");
  stream_.launched("cuDNN convolution", cudaSuccess);
}

}  // namespace kinet::cudnn
