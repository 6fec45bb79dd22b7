#include <kinet/core/base/environment.h>
#include <kinet/core/base/error.h>
#include <kinet/core/base/option.h>
#include <kinet/core/cpu_stream.h>
#include <kinet/core/stream.h>

#include <array>
#include <map>

namespace kinet {

Precision parse_precision(std::string_view name) {
  if (name == "fp32") return Precision::fp32;
  if (name == "tf32") return Precision::tf32;
  if (name == "fp16") return Precision::fp16;
  if (name == "bf16") return Precision::bf16;
  fail<UsageError>("kinet cannot compute in '", name, "'. Use ", option("precision", "auto"),
                   ", fp32, tf32, fp16 or bf16.");
}

std::ostream& operator<<(std::ostream& out, Precision precision) {
  static constexpr std::array names{"fp32", "tf32", "fp16", "bf16"};
  return out << names.at(static_cast<size_t>(precision));
}

bool Event::reached() const { return !mark_ || mark_->reached(); }

Stream::Stream(Device device) {
  static std::mutex mutex;
  // Never destroyed: CUDA may have shut down before static destructors run.
  static auto* const shared = new std::map<int, std::shared_ptr<StreamBackend>>;
  const std::lock_guard lock(mutex);
  auto& backend = (*shared)[device.index()];
  if (!backend) backend = create(device).backend_;
  backend_ = backend;
}

Stream Stream::create(Device device, const StreamOptions& options) {
  if (options.threads < 0) fail<UsageError>("the number of threads cannot be ", options.threads);
  if (device.is_cuda()) return Stream(make_cuda_stream(device, options.precision));
  return Stream(std::make_shared<CpuStream>(options.threads > 0 ? options.threads : available_cpus(), host_memory(),
                                            options.winograd && env::winograd(), cpu_operands(options.precision)));
}

Stream Stream::staging(Device device) {
  return Stream(std::make_shared<CpuStream>(1, device.is_cuda() ? pinned_memory(device) : host_memory()));
}

StreamBackend& Stream::backend() const { return unless_moved(backend_, "Stream"); }
Device Stream::device() const { return backend().device(); }
Precision Stream::precision() const { return backend().precision(); }
MemoryPool& Stream::pool() const { return backend().pool(); }
KernelTallies Stream::tally_by_kernel() const { return backend().tallies(); }
int64_t* Stream::bad_index() const { return backend_->bad_index(); }
void Stream::synchronize() const { backend().synchronize(); }
Event Stream::record() const { return backend().record(); }
void Stream::wait(const Event& event) const { backend().wait(event); }

LaunchTally Stream::tally() const {
  LaunchTally total;
  for (const auto& entry : tally_by_kernel()) total = total + entry.second;
  return total;
}

void Stream::copy(void* to, const void* from, size_t bytes) const {
  if (bytes > 0) backend().copy(to, from, bytes);
}

CpuStream& Stream::cpu() const {
  if (device().is_cuda()) fail("a CPU kernel was given a stream of ", device());
  return static_cast<CpuStream&>(*backend_);
}

}  // namespace kinet
