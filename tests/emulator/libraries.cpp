// The product opens NVIDIA's libraries at run time. Emulated programs are linked with --wrap=dlopen,--wrap=dlsym, so
// that it finds the stand-ins: cuBLAS, NCCL and the driver are replaced whole, and cuDNN only where it needs a device.
#include <kinet/tests/emulator/libraries.h>

#include <atomic>
#include <bit>
#include <cmath>
#include <cstdint>

extern "C" void* __real_dlopen(const char* path, int flags);
extern "C" void* __real_dlsym(void* handle, const char* name);

namespace kinet::emulator {
namespace {

std::atomic<void*> cudnn_handle = nullptr;
char cublas_handle;
char nccl_handle;
char driver_handle;

void* find(const StandIns& stand_ins, const char* name) {
  const auto found = stand_ins.find(name);
  return found != stand_ins.end() ? found->second : nullptr;
}

}  // namespace

void* real_cudnn_function(const char* name) { return __real_dlsym(cudnn_handle, name); }

float round_to_tf32(float value) {
  return std::isfinite(value) ? std::bit_cast<float>((std::bit_cast<uint32_t>(value) + 0x1000U) & ~0x1FFFU) : value;
}

extern "C" void* __wrap_dlopen(const char* path, int flags) {
  const auto names = [&](const char* library) {
    return path != nullptr && std::string_view(path).find(library) != std::string_view::npos;
  };
  if (names("libcublas.so")) return &cublas_handle;
  if (names("libnccl.so")) return &nccl_handle;
  if (names("libcuda.so")) return &driver_handle;
  void* handle = __real_dlopen(path, flags);
  if (handle != nullptr && names("libcudnn.so")) cudnn_handle = handle;
  return handle;
}

extern "C" void* __wrap_dlsym(void* handle, const char* name) {
  if (handle == &cublas_handle) return find(cublas_stand_ins(), name);
  if (handle == &nccl_handle) return find(nccl_stand_ins(), name);
  if (handle == &driver_handle) return find(driver_stand_ins(), name);
  void* stand_in = handle != nullptr && handle == cudnn_handle ? find(cudnn_stand_ins(), name) : nullptr;
  return stand_in != nullptr ? stand_in : __real_dlsym(handle, name);
}

// cuDNN starts cuBLASLt while it plans, and that leaks when it finds no driver.
extern "C" __attribute__((visibility("default"))) const char* __lsan_default_suppressions() {
  return "leak:cublasLtCreate";
}

#ifdef __SANITIZE_ADDRESS__
// To plan a convolution with groups, cuDNN loads and unloads a library, whose C++ runtime never frees its pool for
// exceptions. While that library stays loaded, the pool is no leak.
extern "C" __attribute__((visibility("default"))) int dlclose(void* /*handle*/) noexcept { return 0; }
#endif

}  // namespace kinet::emulator
