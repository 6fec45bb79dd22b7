# The Python package from the build folder, and the same over emulated GPUs.

function(kinet_python_test name folder)
  add_test(NAME python.${name} COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
  set_tests_properties(python.${name} PROPERTIES LABELS python TIMEOUT 900 ENVIRONMENT
                       "PYTHONPATH=${PROJECT_BINARY_DIR}/${folder};CUDA_VISIBLE_DEVICES=;${ARGN}")
endfunction()

find_package(Python REQUIRED COMPONENTS Interpreter)
add_dependencies(tests python)
foreach(name IN ITEMS arrays models process torch)
  kinet_python_test(${name} python)
endforeach()
if(emulated)
  kinet_python_package(python_emulated ${PROJECT_BINARY_DIR}/emulated/python/kinet kinet_emulated)
  add_dependencies(tests python_emulated)
  kinet_python_test(gpu emulated/python KINET_EMULATED_GPUS=2)
endif()
