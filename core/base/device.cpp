#include <kinet/core/base/device.h>
#include <kinet/core/base/error.h>
#include <kinet/core/base/parse.h>

namespace kinet {

Device Device::cuda(int index) {
  if (index < 0) fail<UsageError>("GPUs are numbered from 0, so there is no cuda:", index);
  Device device;
  device.index_ = index;
  return device;
}

std::ostream& operator<<(std::ostream& out, Device device) {
  return device.is_cuda() ? out << "cuda:" << device.index() : out << "cpu";
}

Device parse_device(std::string_view name) {
  if (name == "auto") return best_device();
  if (name == "cpu") return Device::cpu();
  if (name == "cuda") return Device::cuda();
  if (name.starts_with("cuda:")) {
    if (const auto index = parse_number<int>(name.substr(5))) return Device::cuda(*index);
  }
  fail<UsageError>("'", name, "' is not a device. Use auto, cpu, cuda or cuda:N.");
}

Device best_device() { return find_gpus().count > 0 ? Device::cuda() : Device::cpu(); }

}  // namespace kinet
