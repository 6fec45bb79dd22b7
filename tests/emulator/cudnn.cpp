// The installed cuDNN validates and plans. Handles are ours, and are swapped for a description of the device on their
// way in; execution is computed from what the plan says.
#include <cudnn.h>
#include <kinet/core/base/error.h>
#include <kinet/tests/emulator/libraries.h>
#include <kinet/tests/emulator/machine.h>
#include <kinet/tests/emulator/planned_convolution.h>

#include <algorithm>
#include <cstring>
#include <optional>

#define KINET_REAL(name) reinterpret_cast<decltype(&::name)>(real_cudnn_function(#name))

namespace kinet::emulator {
namespace {

using Descriptor = cudnnBackendDescriptor_t;

/// What was set on a descriptor and cannot be read back.
struct Notes {
  int device = -1;
  Descriptor config = nullptr;
  std::vector<int64_t> ids;
  std::vector<void*> pointers;
  void* workspace = nullptr;
  std::optional<PlannedConvolution> convolution;
  std::vector<cudnnBackendNumericalNote_t> numerics;
  bool refused = false;

  bool has(cudnnBackendNumericalNote_t note) const { return std::count(numerics.begin(), numerics.end(), note) > 0; }
};

std::map<Descriptor, Notes>& notes() {
  static auto* const all = new std::map<Descriptor, Notes>;
  return *all;
}

thread_local std::string complaint;

void require(cudnnStatus_t status) {
  if (status != CUDNN_STATUS_SUCCESS)
    fail("cuDNN answered the stand-in with ", KINET_REAL(cudnnGetErrorString)(status));
}

template <class T>
std::vector<T> attribute(Descriptor from, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                         std::vector<T> room) {
  int64_t count = 0;
  require(KINET_REAL(cudnnBackendGetAttribute)(from, name, type, std::ssize(room), &count, room.data()));
  room.resize(std::min(count, std::ssize(room)));
  return room;
}

// The keys are not a documented format: a newer cuDNN may want more of them.
Descriptor device_properties(int architecture) {
  static auto* const made = new std::map<int, Descriptor>;
  Descriptor& properties = (*made)[architecture];
  if (properties != nullptr) return properties;
  const std::string json = text(
      R"({"deviceVer":)", architecture * 10, R"(,"maxSharedMemoryPerBlockOptin":)", card_of(architecture).shared_bytes,
      R"(,"multiProcessorCount":108,"warpSize":32,"deviceName":"emulated","maxSharedMemoryPerBlock":49152,)"
      R"("reservedSharedMemoryPerBlock":1024,"maxRegistersPerSM":65536,"regsPerBlock":65536,"maxCtasPerSM":32,)"
      R"("maxThreadsPerSM":2048,"maxThreadsPerBlock":1024,"maxBlockSize":[1024,1024,64],)"
      R"("maxGridSize":[2147483647,65535,65535],"totalGlobalMem":85000000000,"l2CacheSize":52428800,)"
      R"("smClockRateKHz":1980000,"memClockRateKHz":2619000,"supportCoopLaunch":1,"pciDeviceId":0,"isTccDriver":0,)"
      R"("cudaDeviceId":0,"driverVer":)",
      CUDART_VERSION, "}");
  require(KINET_REAL(cudnnBackendCreateDescriptor)(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &properties));
  require(KINET_REAL(cudnnBackendSetAttribute)(properties, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR,
                                               std::ssize(json) + 1, json.c_str()));
  require(KINET_REAL(cudnnBackendFinalize)(properties));
  return properties;
}

std::vector<cudnnBackendNumericalNote_t> numerics_of(Descriptor config) {
  Descriptor engine = nullptr;
  require(KINET_REAL(cudnnBackendCreateDescriptor)(CUDNN_BACKEND_ENGINE_DESCRIPTOR, &engine));
  attribute(config, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, std::vector{engine});
  auto found = attribute(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                         std::vector<cudnnBackendNumericalNote_t>(CUDNN_NUMERICAL_NOTE_TYPE_COUNT));
  require(KINET_REAL(cudnnBackendDestroyDescriptor)(engine));
  return found;
}

const PlannedConvolution& convolution_of(Descriptor plan) {
  Notes& known = notes()[plan];
  if (!known.convolution) {
    const auto json =
        attribute(plan, CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, std::vector<char>(1 << 16));
    known.convolution = PlannedConvolution::parse({json.begin(), json.end()});
    known.numerics = numerics_of(known.config);
    known.convolution->tensor_cores = known.has(CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
  }
  return *known.convolution;
}

LibraryHandle& handle_of(cudnnHandle_t handle) { return *reinterpret_cast<LibraryHandle*>(handle); }

cudnnStatus_t create(cudnnHandle_t* handle) {
  *handle = reinterpret_cast<cudnnHandle_t>(new LibraryHandle{Machine::current_device()});
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t destroy(cudnnHandle_t handle) {
  delete &handle_of(handle);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t set_stream(cudnnHandle_t handle, cudaStream_t stream) {
  handle_of(handle).stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t set_attribute(Descriptor descriptor, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                            int64_t count, const void* values) {
  const Machine::Access machine;
  const auto* const pointers = static_cast<void* const*>(values);
  if (type == CUDNN_TYPE_HANDLE) {
    notes()[descriptor].device = static_cast<const LibraryHandle*>(pointers[0])->device;
    return CUDNN_STATUS_SUCCESS;
  }
  if (name == CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH) {
    Descriptor properties = device_properties(machine->settings.architecture);
    require(KINET_REAL(cudnnBackendSetAttribute)(descriptor, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, type, 1, &properties));
  } else if (name == CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG) {
    notes()[descriptor].config = static_cast<Descriptor>(pointers[0]);
  } else if (name == CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS) {
    notes()[descriptor].ids.assign(static_cast<const int64_t*>(values), static_cast<const int64_t*>(values) + count);
  } else if (name == CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS) {
    notes()[descriptor].pointers.assign(pointers, pointers + count);
  } else if (name == CUDNN_ATTR_VARIANT_PACK_WORKSPACE) {
    notes()[descriptor].workspace = pointers[0];
  }
  return KINET_REAL(cudnnBackendSetAttribute)(descriptor, name, type, count, values);
}

cudnnStatus_t destroy_descriptor(Descriptor descriptor) {
  const Machine::Access machine;
  notes().erase(descriptor);
  return KINET_REAL(cudnnBackendDestroyDescriptor)(descriptor);
}

cudnnStatus_t execute(cudnnHandle_t handle, Descriptor plan, Descriptor pack) try {
  const Machine::Access machine;
  const int device = handle_of(handle).device;
  const std::shared_ptr<Queue> queue = machine->queue(handle_of(handle).stream);
  if (!queue || queue->device != device || Machine::current_device() != device || notes()[plan].device != device) {
    fail("the handle, its stream, the plan and the thread are not all on one device");
  }
  if (machine->fault(device) != cudaSuccess) return CUDNN_STATUS_EXECUTION_FAILED;

  PlannedConvolution convolution = convolution_of(plan);
  const Notes& given = notes()[pack];
  std::map<int64_t, void*> pointers;
  for (size_t i = 0; i < given.ids.size(); ++i) pointers[given.ids[i]] = given.pointers.at(i);
  for (const auto& operand : {convolution.x, convolution.w, convolution.y}) {
    void* pointer = pointers[operand.id];
    if (!machine->memory.holds(device, pointer, operand.byte_span()))
      fail("tensor ", operand.id, " is not within the device's memory");
    if (reinterpret_cast<uintptr_t>(pointer) % operand.alignment != 0)
      fail("tensor ", operand.id, " is less aligned than was declared");
  }
  const int64_t workspace_bytes =
      attribute(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, std::vector<int64_t>(1)).at(0);
  if (workspace_bytes > 0 && !machine->memory.holds(device, given.workspace, workspace_bytes))
    fail("the workspace is too small");

  Notes& known = notes()[plan];
  int64_t& countdown = machine->settings.convolutions_until_refusal;
  known.refused = known.refused || (countdown > 0 && --countdown == 0);
  if (known.refused) return CUDNN_STATUS_EXECUTION_FAILED;

  Statistics& statistics = machine->statistics;
  statistics.transformed_convolutions +=
      int{known.has(CUDNN_NUMERICAL_NOTE_WINOGRAD) || known.has(CUDNN_NUMERICAL_NOTE_FFT)};
  statistics.unrepeatable_convolutions +=
      int{known.has(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC) && convolution.result != PlannedConvolution::Result::w};
  ++statistics.convolutions;
  statistics.tensor_core_convolutions += convolution.tensor_cores ? 1 : 0;
  const auto& [y, w] = std::pair(convolution.y.sizes, convolution.w.sizes);
  const int64_t products = y[0] * y[1] * y[2] * y[3] * w[1] * w[2] * w[3];
  queue->spend(products / 1000);
  statistics.products += products;
  statistics.tensor_core_products += convolution.tensor_cores ? products : 0;
  statistics.largest_workspace = std::max(statistics.largest_workspace, workspace_bytes);
  if (const int64_t most = machine->settings.wrong_above_pixels; most > 0 && y[0] * y[2] * y[3] > most)
    convolution.alpha *= 0.9F;
  machine->enqueue_work(*queue, [=, workspace = given.workspace] {
    if (workspace_bytes > 0) std::memset(workspace, 0xFF, workspace_bytes);
    convolution.execute(pointers);
  });
  return CUDNN_STATUS_SUCCESS;
} catch (const std::exception& error) {
  complaint = text("emulator: ", error.what());
  return CUDNN_STATUS_BAD_PARAM;
}

void last_error(char* message, size_t size) {
  if (complaint.empty()) return KINET_REAL(cudnnGetLastErrorString)(message, size);
  message[complaint.copy(message, size - 1)] = 0;
  complaint.clear();
}

}  // namespace

const StandIns& cudnn_stand_ins() {
  static const StandIns functions{KINET_STAND_IN(cudnnCreate, create),
                                  KINET_STAND_IN(cudnnDestroy, destroy),
                                  KINET_STAND_IN(cudnnSetStream, set_stream),
                                  KINET_STAND_IN(cudnnBackendSetAttribute, set_attribute),
                                  KINET_STAND_IN(cudnnBackendDestroyDescriptor, destroy_descriptor),
                                  KINET_STAND_IN(cudnnBackendExecute, execute),
                                  KINET_STAND_IN(cudnnGetLastErrorString, last_error)};
  return functions;
}

}  // namespace kinet::emulator
