# kinet_emulated: the library's own objects and .cu files, over the emulator in place of NVIDIA's runtime.

# nvcc contracts a multiply and an add into one instruction, and results must not count on the rounding between them.
file(STRINGS /proc/cpuinfo has_fma REGEX "^flags.* fma " LIMIT_COUNT 1)
set(contraction -ffp-contract=fast)
if(has_fma)
  list(APPEND contraction -mfma)
endif()
set(KINET_CONTRACTION ${contraction} CACHE INTERNAL "")

# Objects of .cu files that the host compiler builds. A source's language is set per folder, so the product's own
# targets still use nvcc.
function(kinet_emulated_kernels name)
  set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CXX)
  kinet_objects(${name} ${ARGN})
  target_compile_options(${name} PRIVATE ${KINET_CONTRACTION} -fno-strict-aliasing "SHELL:-include kinet/tests/emulator/shim.h")
endfunction()

kinet_emulated_kernels(kinet_emulated_device ${KINET_KERNEL_SOURCES})
kinet_objects(kinet_emulator accesses.cpp cublas.cpp cudnn.cpp executor.cpp libraries.cpp machine.cpp memory.cpp nccl.cpp
              planned_convolution.cpp runtime_devices.cpp runtime_streams.cpp driver.cpp tensor_cores.cpp)
target_link_libraries(kinet_emulator PRIVATE Boost::context)
set_source_files_properties(executor.cpp planned_convolution.cpp tensor_cores.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(KINET_SANITIZE MATCHES thread)
  set_source_files_properties(executor.cpp PROPERTIES COMPILE_OPTIONS "-fno-sanitize=thread;-DKINET_TSAN")
endif()
if(KINET_SANITIZE)
  # NVIDIA's arithmetic is not under test, and the stand-in's bounds are checked before it runs.
  set_source_files_properties(planned_convolution.cpp tensor_cores.cpp PROPERTIES COMPILE_OPTIONS "-fno-sanitize=all;-O2")
endif()

add_library(kinet_emulated STATIC ${KINET_HOST_OBJECTS} $<TARGET_OBJECTS:kinet_emulated_device>
                                  $<TARGET_OBJECTS:kinet_video> $<TARGET_OBJECTS:kinet_emulator>)
target_link_libraries(kinet_emulated PUBLIC kinet_dependencies kinet_in_tree PRIVATE Boost::context)
target_link_options(kinet_emulated INTERFACE LINKER:--wrap=dlopen,--wrap=dlsym)
set_target_properties(kinet_emulated PROPERTIES LINKER_LANGUAGE CXX)

kinet_objects(kinet_announcement announcement.cpp)
add_custom_target(emulated)
foreach(command IN LISTS KINET_COMMANDS)
  kinet_command(emulated_${command} ${command} ${PROJECT_BINARY_DIR}/emulated/bin kinet_emulated)
  target_sources(emulated_${command} PRIVATE $<TARGET_OBJECTS:kinet_announcement>)
  add_dependencies(emulated emulated_${command})
endforeach()
foreach(example IN ITEMS raft tiny)
  add_executable(emulated_${example} $<TARGET_OBJECTS:${example}_objects> $<TARGET_OBJECTS:kinet_announcement>)
  target_link_libraries(emulated_${example} PRIVATE ${KINET_COMMAND_OBJECTS} kinet_download kinet_emulated kinet_mpi kinet_ffmpeg
                        kinet_markup)
  set_target_properties(emulated_${example} PROPERTIES OUTPUT_NAME ${example} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/emulated/bin)
  add_dependencies(emulated emulated_${example})
endforeach()
