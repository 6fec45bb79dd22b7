// The CUDA runtime: devices, errors and memory.
#include <kinet/tests/emulator/machine.h>

#include <cstring>

using kinet::emulator::conclude;
using kinet::emulator::Machine;
using kinet::emulator::pageable_host;
using kinet::emulator::pinned_host;

namespace {

struct ErrorText {
  const char* name;
  const char* description;
};

ErrorText text_of(cudaError_t error) {
#define KINET_ERROR(name, description) \
  {                                    \
    name, { #name, description }       \
  }
  static const std::map<cudaError_t, ErrorText> texts{
      KINET_ERROR(cudaSuccess, "no error"),
      KINET_ERROR(cudaErrorInvalidValue, "invalid argument"),
      KINET_ERROR(cudaErrorMemoryAllocation, "out of memory"),
      KINET_ERROR(cudaErrorInvalidConfiguration, "invalid configuration argument"),
      KINET_ERROR(cudaErrorNoDevice, "no CUDA-capable device is detected"),
      KINET_ERROR(cudaErrorInvalidDevice, "invalid device ordinal"),
      KINET_ERROR(cudaErrorNoKernelImageForDevice, "no kernel image is available for execution on the device"),
      KINET_ERROR(cudaErrorInvalidResourceHandle, "invalid resource handle"),
      KINET_ERROR(cudaErrorNotReady, "device not ready"),
      KINET_ERROR(cudaErrorIllegalAddress, "an illegal memory access was encountered"),
      KINET_ERROR(cudaErrorLaunchOutOfResources, "too many resources requested for launch"),
      KINET_ERROR(cudaErrorLaunchFailure, "unspecified launch failure"),
      KINET_ERROR(cudaErrorStreamCaptureUnsupported, "operation not permitted when stream is capturing"),
      KINET_ERROR(cudaErrorStreamCaptureInvalidated, "operation failed due to a previous error during capture"),
      KINET_ERROR(cudaErrorStreamCaptureUnjoined, "capturing stream has unjoined work"),
      KINET_ERROR(cudaErrorStreamCaptureIsolation, "dependency created on uncaptured work in another stream")};
#undef KINET_ERROR
  const auto found = texts.find(error);
  return found != texts.end() ? found->second : ErrorText{"cudaErrorUnknown", "unknown error"};
}

cudaError_t allocate(void** address, size_t bytes, int owner) {
  const Machine::Access machine;
  if (const cudaError_t fault = machine->open_current()) return conclude(fault);
  if (machine->spoil_captures()) return conclude(machine->refuse(cudaErrorStreamCaptureUnsupported, "an allocation"));
  const bool fits = owner == pinned_host || machine->memory.used_by(owner) + bytes <= machine->settings.memory_bytes;
  *address = fits ? machine->memory.allocate(owner, bytes, !machine->settings.dry_run) : nullptr;
  ++machine->statistics.allocations;
  return conclude(*address != nullptr ? cudaSuccess : cudaErrorMemoryAllocation);
}

cudaError_t release(void* address, bool pinned) {
  const Machine::Access machine;
  machine->open_current();
  const int owner = machine->memory.owner_of(address);
  if (owner == pageable_host || pinned != (owner == pinned_host)) return conclude(cudaErrorInvalidValue);
  if (machine->spoil_captures()) return conclude(machine->refuse(cudaErrorStreamCaptureUnsupported, "freeing memory"));
  machine->finish_device(pinned ? Machine::current_device() : owner);
  return conclude(machine->memory.release(address) ? cudaSuccess : cudaErrorInvalidValue);
}

}  // namespace

const char* cudaGetErrorName(cudaError_t error) { return text_of(error).name; }

const char* cudaGetErrorString(cudaError_t error) {
  thread_local std::string description;
  const std::string reason = Machine::Access()->reason_for(error);
  description = text_of(error).description + (reason.empty() ? "" : " [emulator: " + reason + "]");
  return description.c_str();
}

// It does not ask the device, so it knows nothing of a fault that only a library's own copy of the runtime has met.
cudaError_t cudaGetLastError() { return kinet::emulator::take_last_error(); }

cudaError_t cudaDriverGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = Machine::Access()->settings.gpus;
  return conclude(*count > 0 ? cudaSuccess : cudaErrorNoDevice);
}

cudaError_t cudaGetDevice(int* device) {
  *device = Machine::current_device();
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= Machine::Access()->settings.gpus) return conclude(cudaErrorInvalidDevice);
  Machine::current_device() = device;
  Machine::in_foreign_context() = false;
  Machine::Access()->open_current();
  return cudaSuccess;
}

// It spoils every capture on the device, whatever its mode and its thread.
cudaError_t cudaDeviceSynchronize() {
  const Machine::Access machine;
  if (const cudaError_t fault = machine->open_current()) return conclude(fault);
  bool capturing = false;
  for (const auto& [handle, queue] : machine->streams) {
    if (queue->capture && queue->device == Machine::current_device()) capturing = queue->capture->invalid = true;
  }
  if (capturing) return conclude(machine->refuse(cudaErrorStreamCaptureUnsupported, "a wait for the whole device"));
  ++machine->statistics.host_waits;
  machine->finish_device(Machine::current_device());
  return conclude(machine->fault(Machine::current_device()));
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  const kinet::emulator::Settings settings = kinet::emulator::settings();
  if (device < 0 || device >= settings.gpus) return conclude(cudaErrorInvalidDevice);
  *properties = {.name = "emulated GPU"};
  if (settings.dry_run) *properties = {.name = "emulated GPU, dry"};  // What it tunes has not been checked.
  properties->major = settings.architecture / 10;
  properties->minor = settings.architecture % 10;
  properties->multiProcessorCount = kinet::emulator::card_of(settings.architecture).multiprocessors;
  properties->sharedMemPerBlockOptin = kinet::emulator::card_of(settings.architecture).shared_bytes;
  properties->totalGlobalMem = settings.memory_bytes;
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* /*kernel*/) {
  const Machine::Access machine;
  if (const cudaError_t fault = machine->open_current()) return conclude(fault);
  const kinet::emulator::Settings& settings = machine->settings;
  *attributes = {};
  attributes->binaryVersion = settings.architecture;
  attributes->ptxVersion = settings.compiled_architecture != 0 ? settings.compiled_architecture : settings.architecture;
  return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
  const Machine::Access machine;
  if (const cudaError_t fault = machine->open_current()) return conclude(fault);
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize ||
      static_cast<size_t>(value) > kinet::emulator::card_of(machine->settings.architecture).shared_bytes)
    return conclude(cudaErrorInvalidValue);
  machine->allowed_shared_bytes[{Machine::current_device(), kernel}] = value;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** address, size_t bytes) { return allocate(address, bytes, Machine::current_device()); }
cudaError_t cudaHostAlloc(void** address, size_t bytes, unsigned /*flags*/) {
  return allocate(address, bytes, pinned_host);
}
cudaError_t cudaFree(void* address) { return release(address, false); }
cudaError_t cudaFreeHost(void* address) { return release(address, true); }

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
  Machine::Access()->open_current();
  const int owner = Machine::Access()->memory.owner_of(address);
  *attributes = {.type = owner >= 0             ? cudaMemoryTypeDevice
                         : owner == pinned_host ? cudaMemoryTypeHost
                                                : cudaMemoryTypeUnregistered,
                 .device = owner};
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  const Machine::Access machine;
  if (const cudaError_t fault = machine->open_current()) return conclude(fault);
  *total = machine->settings.memory_bytes;
  *free = *total - std::min(*total, machine->memory.used_by(Machine::current_device()));
  return cudaSuccess;
}

// The host's memory is touched only when the stream gets that far. CUDA promises no more, even if it is pageable.
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind /*kind*/, cudaStream_t stream) {
  const Machine::Access machine;
  machine->open_current();
  const auto queue = machine->queue(stream);
  if (!queue) return conclude(cudaErrorInvalidResourceHandle);
  if (const cudaError_t fault = machine->fault(queue->device)) return conclude(fault);
  const auto is_pageable = [&](const void* address) { return machine->memory.owner_of(address) == pageable_host; };
  for (const void* side : {static_cast<const void*>(to), from}) {
    if (is_pageable(side)) {
      if (!queue->capture) continue;
      machine->spoil_captures();
      return conclude(machine->refuse(cudaErrorStreamCaptureUnsupported, "a copy with pageable memory"));
    }
    if (!machine->memory.holds(queue->device, side, bytes) && !machine->memory.holds(pinned_host, side, bytes)) {
      return conclude(machine->refuse(cudaErrorInvalidValue, "a copy leaves its allocation, or its stream's device"));
    }
  }
  if (is_pageable(to) || is_pageable(from)) ++machine->statistics.pageable_copies;
  const auto on_host = [&](const void* address) { return machine->memory.owner_of(address) < 0; };
  if (on_host(to) != on_host(from)) ++(on_host(to) ? machine->statistics.downloads : machine->statistics.uploads);
  // What a dry run brings back is zeros, so that the host can go on.
  if (machine->settings.dry_run && !queue->capture && on_host(to)) std::memset(to, 0, bytes);
  machine->enqueue_work(*queue, [=] { std::memcpy(to, from, bytes); });
  return conclude(machine->fault(queue->device));
}
