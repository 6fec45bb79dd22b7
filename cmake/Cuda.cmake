# Looks for the CUDA toolkit, cuDNN and NCCL. Sets KINET_WITH_CUDA and KINET_WITH_NCCL, and defines kinet_cuda_headers.
# Only the CUDA runtime is linked; the other libraries are opened at run time (core/cuda/library.h).

set(KINET_WITH_CUDA OFF)
set(KINET_WITH_NCCL OFF)

macro(kinet_leave_cuda_out why)
  if(NOT KINET_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "KINET_CUDA is ${KINET_CUDA}, but ${why}. Install it, or configure with -DKINET_CUDA=OFF.")
  endif()
  message(STATUS "kinet: building for the CPU only, because ${why}")
  return()
endmacro()

if(NOT KINET_CUDA)
  return()
endif()

find_program(CMAKE_CUDA_COMPILER NAMES $ENV{CUDACXX} nvcc HINTS ${CUDAToolkit_ROOT} ENV CUDA_PATH PATHS /usr/local/cuda
             PATH_SUFFIXES bin)
if(NOT CMAKE_CUDA_COMPILER)
  kinet_leave_cuda_out("nvcc was not found")
endif()
execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --version OUTPUT_VARIABLE nvcc_banner)
if(NOT nvcc_banner MATCHES "release ([0-9]+\\.[0-9]+)" OR CMAKE_MATCH_1 VERSION_LESS 12)
  kinet_leave_cuda_out("${CMAKE_CUDA_COMPILER} is not of CUDA 12 or later")
endif()

if(NOT CMAKE_CUDA_ARCHITECTURES)
  # Machine code for each, and PTX for the last, which newer cards compile when they start.
  if(CMAKE_MATCH_1 VERSION_LESS 12.8)
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 86-real 89-real 90)
  else()
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 86-real 89-real 90-real 100-real 120)
  endif()
endif()
if(NOT CMAKE_CUDA_HOST_COMPILER AND NOT DEFINED ENV{CUDAHOSTCXX})
  set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
endif()
enable_language(CUDA)
# CMake learned this flag in 3.25.2.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
list(APPEND CMAKE_CUDA_COMPILE_FEATURES cuda_std_20)
find_package(CUDAToolkit REQUIRED)

get_filename_component(toolkit_prefix "${CMAKE_CUDA_COMPILER}/../.." ABSOLUTE)
set(header_hints HINTS ${CUDAToolkit_INCLUDE_DIRS} ${toolkit_prefix}/include)
find_path(KINET_CUDNN_INCLUDE_DIR cudnn_graph.h ${header_hints}) # New in cuDNN 9.
find_path(KINET_CUBLAS_INCLUDE_DIR cublas_v2.h ${header_hints})
find_path(KINET_NCCL_INCLUDE_DIR nccl.h ${header_hints})
if(NOT KINET_CUDNN_INCLUDE_DIR OR NOT KINET_CUBLAS_INCLUDE_DIR)
  kinet_leave_cuda_out("the headers of cuDNN 9 or cuBLAS were not found")
endif()

set(KINET_WITH_CUDA ON)
add_library(kinet_cuda_headers INTERFACE)
target_include_directories(kinet_cuda_headers SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS} ${KINET_CUDNN_INCLUDE_DIR}
                                                               ${KINET_CUBLAS_INCLUDE_DIR})
if(KINET_NCCL_INCLUDE_DIR)
  set(KINET_WITH_NCCL ON)
  target_include_directories(kinet_cuda_headers SYSTEM INTERFACE ${KINET_NCCL_INCLUDE_DIR})
else()
  message(STATUS "kinet: training will use one GPU only, because nccl.h was not found")
endif()

set(library_dirs)
foreach(library IN ITEMS libcudnn.so.9 libcublas.so.${CUDAToolkit_VERSION_MAJOR} libnccl.so.2)
  find_library(KINET_PATH_OF_${library} ${library} HINTS ${CUDAToolkit_LIBRARY_DIR} ${toolkit_prefix}/lib)
  if(KINET_PATH_OF_${library})
    get_filename_component(folder ${KINET_PATH_OF_${library}} DIRECTORY)
    list(APPEND library_dirs ${folder})
  endif()
endforeach()
list(REMOVE_DUPLICATES library_dirs)
list(JOIN library_dirs ":" KINET_CUDA_LIBRARY_DIRS)

list(TRANSFORM CMAKE_CUDA_ARCHITECTURES REPLACE "^([0-9]+[a-z]?)-real$" "sm_\\1" OUTPUT_VARIABLE names)
list(TRANSFORM names REPLACE "^([0-9]+[a-z]?)-virtual$" "PTX \\1")
list(TRANSFORM names REPLACE "^([0-9]+[a-z]?)$" "sm_\\1, PTX \\1")
list(JOIN names ", " KINET_CUDA_ARCHITECTURES)
message(STATUS "kinet: CUDA ${CUDAToolkit_VERSION} for ${KINET_CUDA_ARCHITECTURES}")
