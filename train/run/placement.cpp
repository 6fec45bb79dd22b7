#include <kinet/autograd/precision.h>
#include <kinet/core/base/environment.h>
#include <kinet/core/base/host_limits.h>
#include <kinet/core/base/option.h>
#include <kinet/core/base/parse.h>
#include <kinet/core/stream_backend.h>
#include <kinet/train/run/placement.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <thread>

namespace kinet {
namespace {

std::vector<int> first_ids(int count) {
  std::vector<int> ids(count);
  std::iota(ids.begin(), ids.end(), 0);
  return ids;
}

// "4" is a count; "2,3" and "2," are ids.
std::vector<int> parse_gpus(const std::string& gpus, int processes) {
  std::vector<std::string> words = split(gpus, ',');
  const bool is_count = words.size() == 1;
  if (!is_count && words.back().empty()) words.pop_back();
  std::vector<int> numbers;
  for (const std::string& word : words) {
    numbers.push_back(parse_number<int>(trim(word)).value_or(-1));
    if (numbers.back() < (is_count ? 1 : 0) || numbers.back() > 4096) {
      fail<UsageError>(option("gpus"), " cannot be '", gpus, "'. Give a count, as in ", option("gpus", "4"),
                       ", or ids, as in ", option("gpus", "2,3"), " or ", option("gpus", "0,"));
    }
  }
  if (std::set(numbers.begin(), numbers.end()).size() < numbers.size()) {
    fail<UsageError>(option("gpus", gpus), " names a GPU twice, which NCCL does not allow. Name each once.");
  }
  // Fewer GPUs than processes can only mean so many for each.
  return !is_count ? numbers : first_ids(numbers[0] < processes ? numbers[0] * processes : numbers[0]);
}

// With --gpus-per-task=[TYPE:]N, Slurm shows each process only its own GPUs, and numbers them from 0.
bool sees_only_its_own(const GpuCensus& found) {
  const std::string granted = env::slurm_gpus_per_task();
  return found.count > 0 && parse_number<int>(granted.substr(granted.rfind(':') + 1)) == found.count;
}

// The host's GPUs are dealt out to its processes.
std::vector<Device> take_gpus(std::vector<int> ids, const std::string& request, const ProcessPlace& process) {
  const GpuCensus found = find_gpus();
  const bool isolated = sees_only_its_own(found);
  if (isolated && ids.size() == 1 && process.count_on_host > 1) return take_gpus(std::move(ids), request, {});
  if (ids.size() % process.count_on_host != 0) {
    fail<UsageError>(request, " cannot be shared evenly by the ", process.count_on_host,
                     " processes on this host. Give ", option("gpus"), " a multiple of that.");
  }
  const int64_t share = std::ssize(ids) / process.count_on_host;
  // Another launcher, or a script around the command, may have done the same.
  const bool already_dealt =
      ids == first_ids(static_cast<int>(ids.size())) &&
      (isolated ? share <= found.count : share == found.count && env::cuda_visible_devices().has_value());
  if (already_dealt) ids.resize(share);
  if (found.count == 0) throw MissingGpus(text(request, " needs a GPU, but ", found.why_none, "."), "device", "cpu");
  if (*std::max_element(ids.begin(), ids.end()) >= found.count) {
    const std::string cause =
        text(request, " needs cuda:", *std::max_element(ids.begin(), ids.end()), ", but this host has ", found.count,
             found.count == 1 ? " GPU" : " GPUs", ", numbered from 0.");
    if (found.count < process.count_on_host) throw MissingGpus(cause, "device", "cpu");
    throw MissingGpus(cause, "gpus",
                      text(std::min<int64_t>(found.count / process.count_on_host, share) * process.count_on_host));
  }
  std::vector<Device> devices;
  for (int64_t i = 0; i < share; ++i)
    devices.push_back(Device::cuda(ids[(already_dealt ? 0 : process.index_on_host * share) + i]));
  return devices;
}

Device device_of(const TrainSettings& s) {
  return s.device == "auto" && s.replicas ? Device::cpu() : parse_device(s.device);
}

std::vector<Device> choose_devices(const TrainSettings& s, const ProcessPlace& process) {
  const bool open = s.device == "auto";
  const Device device = device_of(s);
  if (s.replicas && (device.is_cuda() || !s.gpus.empty())) {
    fail<UsageError>(option("replicas"), " runs on the CPU, and ", option("gpus"), " on GPUs. Give one of them.");
  }
  if (!s.gpus.empty()) {
    if (!open && s.device != "cuda")
      fail<UsageError>(option("gpus"), " and ", option("device", s.device), " disagree. Give one of them.");
    return take_gpus(parse_gpus(s.gpus, process.count_on_host), option("gpus", s.gpus), process);
  }
  if (!device.is_cuda()) return std::vector<Device>(s.replicas.value_or(1));
  const bool any = open || s.device == "cuda";
  return take_gpus(any ? first_ids(process.count_on_host) : std::vector{device.index()}, option("device", s.device),
                   process);
}

}  // namespace

MissingGpus::MissingGpus(const std::string& cause, const std::string& name, const std::string& value)
    : Error(text(cause, " Use ", option(name, value), ".")), cause_(cause), flags_(text("--", name, " ", value)) {}

bool asks_for_gpus(const TrainSettings& settings) { return !settings.gpus.empty() || device_of(settings).is_cuda(); }

int passes_that_fit(const ModelInfo& model, const Stream& stream, int64_t samples, Size crop) {
  // A fifth of a GPU is left for its context, workspaces and batches. In 16 bits, a pass needs under two thirds.
  const double room =
      0.8 * static_cast<double>(stream.backend().gpu().memory_bytes) * (is_half(activation_type(stream)) ? 1.5 : 1);
  const double pixels =
      static_cast<double>(model.pixels_per_pass) * (stream.device().is_cuda() ? room / ModelInfo::bytes_per_pass : 1);
  return static_cast<int>(
      ceil_div(samples, std::max<int64_t>(static_cast<int64_t>(pixels / crop.width / crop.height), 1)));
}

Placement place_replicas(const TrainSettings& settings, const ProcessPlace& process) {
  Placement placement{.devices = choose_devices(settings, process)};
  const auto replicas = static_cast<int>(placement.devices.size());
  const bool on_gpu = placement.devices[0].is_cuda();
  // A launcher may or may not have bound each process to its own share of the host.
  const int share = static_cast<int>(std::thread::hardware_concurrency()) / process.count_on_host;
  const int cpus = std::min(available_cpus(), share);
  if (process.count > 1 && cpus <= 2 && 2 * cpus <= share) {  // One core, which may count as two CPUs.
    placement.advice = text("This process may use only ", cpus, " of the ", share,
                            " CPUs that are its share of the host, which starves its loader. Give mpirun --bind-to "
                            "none, or raise srun --cpus-per-task.");
  }
  placement.threads = std::max(settings.threads.value_or(cpus) / replicas, 1);
  const int default_workers = on_gpu ? cpus - replicas : cpus / 4;
  placement.workers = std::max(settings.workers.value_or(default_workers) / replicas, 1);
  // On the CPU, decoding is a small part of a step.
  const uint64_t default_cache = on_gpu ? available_host_memory() / 4 / process.count_on_host : 0;
  placement.cache_bytes = settings.cache_mb ? *settings.cache_mb * 1000000 : default_cache;

  if (on_gpu) {
    placement.description = text(join(placement.devices), " (", gpu_info(placement.devices[0]).name, ")");
  } else {
    placement.description = text("the CPU, ", replicas > 1 ? text(replicas, " replicas of ") : "", placement.threads,
                                 placement.threads == 1 ? " thread" : " threads");
    if (settings.device == "auto" && !settings.replicas) placement.description += " (" + find_gpus().why_none + ")";
  }
  if (process.count > 1) placement.description += text(", in the first of ", process.count, " processes");
  return placement;
}

}  // namespace kinet
