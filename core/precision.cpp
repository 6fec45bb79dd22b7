#include <kinet/core/base/environment.h>
#include <kinet/core/base/error.h>
#include <kinet/core/base/option.h>
#include <kinet/core/cpu_stream.h>
#include <kinet/core/precision.h>
#include <sys/auxv.h>

namespace kinet {

namespace {

bool has_bfloat16_products() {
#if defined(__x86_64__)
  return __builtin_cpu_supports("avx512bf16");
#elif defined(__aarch64__)
  return (getauxval(AT_HWCAP2) & HWCAP2_BF16) != 0;
#else
  return false;
#endif
}

}  // namespace

Operands cpu_operands(Precision precision) {
  if (precision != Precision::bf16) return Operands::float32;
  const std::optional<bool> forced = env::cpu_bf16();
  if (forced.value_or(true) && has_bfloat16_products()) return Operands::bfloat16;
  return forced.value_or(false) ? Operands::simulated_bfloat16 : Operands::float32;
}

Precision usable_precision(Precision wanted, Device device) {
  const bool lacking = device.is_cuda() ? wanted == Precision::tf32 && gpu_info(device).architecture < 80
                                        : cpu_operands(wanted) == Operands::float32;
  return lacking ? Precision::fp32 : wanted;
}

Precision choose_precision(std::string_view name, Device device, Precision on_gpu, Precision on_cpu) {
  if (name != "auto") return parse_precision(name);
  return usable_precision(device.is_cuda() ? on_gpu : on_cpu, device);
}

std::string precision_notice(Precision precision, Device device) {
  if (usable_precision(precision, device) == precision) return "";
  const std::string subject = device.is_cuda()               ? text(device, " is older than sm_80, so it")
                              : precision == Precision::bf16 ? "This processor has no bfloat16 instructions, so the CPU"
                                                             : "The CPU";
  return text(subject, " ignores ", option("precision"), " ", precision, " and computes in fp32.");
}

}  // namespace kinet
