# What NVIDIA's driver says of this machine, and the architectures to compile for.
#
#   KINET_HAS_DRIVER     whether there is a driver
#   KINET_DRIVER_CUDA    the newest major version of CUDA that it runs, if it says
#   KINET_CARDS          the architecture of each card, such as 86, if it says

set(KINET_OLDEST_CARD 75) # The 16-bit kernels need ldmatrix.

if(NOT CMAKE_CROSSCOMPILING)
  execute_process(COMMAND nvidia-smi OUTPUT_VARIABLE report RESULT_VARIABLE no_answer ERROR_QUIET TIMEOUT 60)
  if(no_answer STREQUAL 0 OR EXISTS /proc/driver/nvidia/version OR EXISTS /dev/nvidiactl OR EXISTS /etc/nv_tegra_release)
    set(KINET_HAS_DRIVER ON)
  endif()
  if(report MATCHES "CUDA[A-Z ]* Version *: *([0-9]+)")
    set(KINET_DRIVER_CUDA ${CMAKE_MATCH_1})
  endif()
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader OUTPUT_VARIABLE report ERROR_QUIET TIMEOUT 60)
  string(REGEX MATCHALL "[0-9]+\\.[0-9]\n" KINET_CARDS "${report}")
  list(TRANSFORM KINET_CARDS REPLACE "[^0-9]" "")
endif()

# Sets CMAKE_CUDA_ARCHITECTURES, unless the user has.
function(kinet_choose_architectures)
  if(CMAKE_CUDA_ARCHITECTURES)
    foreach(architecture IN LISTS CMAKE_CUDA_ARCHITECTURES)
      if(architecture MATCHES "^[0-9]+" AND CMAKE_MATCH_0 LESS KINET_OLDEST_CARD)
        message(FATAL_ERROR "kinet needs sm_${KINET_OLDEST_CARD} (Turing) or later. Leave ${architecture} out of CUDA_ARCHS or "
                            "CMAKE_CUDA_ARCHITECTURES, or ${without_cuda}.")
      endif()
    endforeach()
    return()
  endif()

  set(wanted 75 80 86 89 90 100 120)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
    list(APPEND wanted 87 101 110) # Jetsons run no other card's machine code. Thor is 101 before CUDA 13.
  endif()
  list(SORT wanted COMPARE NATURAL)
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE supported)
  set(known)
  foreach(architecture IN LISTS wanted)
    if(supported MATCHES "sm_${architecture}\n")
      list(APPEND known ${architecture})
    endif()
  endforeach()

  # For each card here, the newest of those that it can run.
  set(local)
  foreach(card IN LISTS KINET_CARDS)
    set(newest)
    foreach(architecture IN LISTS known)
      if(architecture LESS_EQUAL card)
        set(newest ${architecture})
      endif()
    endforeach()
    list(APPEND local ${newest})
  endforeach()
  list(REMOVE_DUPLICATES local)
  if(KINET_CARDS AND NOT local AND KINET_CUDA STREQUAL "AUTO")
    list(GET KINET_CARDS 0 card)
    message(FATAL_ERROR "This machine's GPU is sm_${card}, and kinet needs sm_${KINET_OLDEST_CARD} (Turing) or later. To build for "
                        "the CPU alone, ${without_cuda}. To build for other machines' GPUs, give -DKINET_CUDA=ON.")
  endif()

  if(KINET_LOCAL_CARDS AND local)
    set(chosen ${local})
  elseif(KINET_LOCAL_CARDS AND NOT KINET_HAS_DRIVER)
    set(chosen 90)
  else() # Machine code for each, and PTX for the last, which newer cards compile when they start.
    list(POP_BACK known last)
    list(TRANSFORM known APPEND -real)
    set(chosen ${known} ${last})
  endif()
  set(CMAKE_CUDA_ARCHITECTURES ${chosen} PARENT_SCOPE)
endfunction()
