#include <fmt/format.h>
#include <kinet/apps/command.h>
#include <kinet/apps/entries.h>
#include <kinet/autograd/execution/self_test.h>
#include <kinet/core/cuda/report.h>
#include <kinet/kernels/cpu/support/instruction_set.h>

#include <iostream>

namespace kinet::apps {
namespace {

const Command command{.name = "doctor",
                      .purpose = "Reports the build, the driver, the devices and the libraries, and tests each device.",
                      .usage = "[--device NAME]",
                      .examples =
                          "  # Test every device.\n"
                          "  doctor\n"
                          "  # Test one GPU, and fail if it is not there.\n"
                          "  doctor --device cuda:1\n"};

void print(const std::string& label, const std::string& value) {
  std::cout << fmt::format("{:<10} {}", label, value) << std::endl;
}

bool passes(Device device, const StreamOptions& options) try {
  bind_thread(device);
  const std::vector<SelfTestResult> results = self_test(device, options);
  bool passed = true;
  for (const SelfTestResult& result : results) {
    if (result.failure.empty()) continue;
    print(text(device), text("FAILED in ", result.op, ": ", result.failure));
    passed = false;
  }
  if (passed)
    print(text(device),
          text("ok: ", results.size(), " ops agree with ", device.is_cuda() ? "the CPU" : "finite differences"));
  return passed;
} catch (const Error& error) {
  print(text(device), text("FAILED: ", error.what()));
  return false;
}

int doctor(const Arguments& arguments) {
  const DeviceChoice chosen = choose_device(arguments, Precision::fp32);
  print("build",
        text("kinet " KINET_VERSION ", ", KINET_WITH_CUDA ? "with" : "without", " CUDA, compiler " __VERSION__));
  for (const Component& component : cuda_components()) print(component.name, component.description);
  print("cpu", text(available_cpus(), " granted, kernels use ", kernels::instruction_set()));

  std::vector<Device> devices{Device::cpu()};
  const GpuCensus gpus = find_gpus();
  if (gpus.count == 0) print("gpu", "none: " + gpus.why_none);
  for (int i = 0; i < gpus.count; ++i) {
    const GpuInfo gpu = gpu_info(devices.emplace_back(Device::cuda(i)));
    print(text(devices.back()), text(gpu.name, ", sm_", gpu.architecture, ", ", gpu.multiprocessors,
                                     " multiprocessors, ", format_bytes(gpu.memory_bytes)));
  }
  if (arguments.get<std::string>("device", "auto") != "auto") devices = {chosen.device};

  std::cout << "\nSelf-test\n";
  std::vector<Device> failed;
  for (const Device device : devices) {
    if (!passes(device, chosen.options)) failed.push_back(device);
  }
  if (!failed.empty()) fail("the self-test failed on ", join(failed), ". The report says why.");
  return 0;
}

}  // namespace

int start_doctor(int argc, char** argv) { return run_command(argc, argv, command, doctor); }

}  // namespace kinet::apps
