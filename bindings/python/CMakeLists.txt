# The package `kinet`. The target `python` lays it out in python/kinet/ of the build folder, and a wheel installs that.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)
set(KINET_NANOBIND nanobind-static CACHE INTERNAL "")
if(Python_SOABI MATCHES "[0-9]t-") # A free-threaded Python, for which nanobind goes by its library's name.
  set(KINET_NANOBIND nanobind-static-ft CACHE INTERNAL "")
endif()
nanobind_build_library(${KINET_NANOBIND})
set(KINET_PYTHON_SUFFIX .${Python_SOABI}.so CACHE INTERNAL "")

file(GLOB sources CONFIGURE_DEPENDS module/*.cpp)
kinet_objects(python_module ${sources})
target_include_directories(python_module SYSTEM PRIVATE $<TARGET_PROPERTY:${KINET_NANOBIND},INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(python_module PRIVATE $<TARGET_PROPERTY:${KINET_NANOBIND},INTERFACE_COMPILE_DEFINITIONS>)
kinet_objects(python_program program/main.cpp)

# Lays the package out in `folder`, with its module linked to `library`.
function(kinet_python_package target folder library)
  add_library(${target} MODULE)
  target_link_libraries(${target} PRIVATE python_module ${KINET_NANOBIND} ${library})
  # Nothing of kinet's, nor its copy of the CUDA runtime, may meet PyTorch's.
  target_link_options(${target} PRIVATE LINKER:--gc-sections,--exclude-libs,ALL)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME _native PREFIX "" SUFFIX ${KINET_PYTHON_SUFFIX}
                        LIBRARY_OUTPUT_DIRECTORY ${folder})
  file(MAKE_DIRECTORY ${folder}/share/kinet)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/weights ${folder}/share/kinet/weights SYMBOLIC)
  file(GLOB files CONFIGURE_DEPENDS LIST_DIRECTORIES OFF ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/kinet/*)
  foreach(file IN LISTS files)
    cmake_path(GET file FILENAME name)
    file(CREATE_LINK ${file} ${folder}/${name} SYMBOLIC)
  endforeach()
endfunction()

set(package ${PROJECT_BINARY_DIR}/python/kinet)
kinet_python_package(python ${package} kinet_internal)

# The commands are a program, so that importing the package loads no FFmpeg, MPI or libcurl.
add_executable(python_commands)
target_link_libraries(python_commands PRIVATE python_program ${KINET_COMMAND_OBJECTS} kinet_download kinet_internal kinet_mpi
                      kinet_ffmpeg kinet_markup)
set_target_properties(python_commands PROPERTIES OUTPUT_NAME commands RUNTIME_OUTPUT_DIRECTORY ${package}/bin)
add_dependencies(python python_commands)

if(SKBUILD)
  set_target_properties(python python_commands PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS python LIBRARY DESTINATION kinet)
  install(TARGETS python_commands RUNTIME DESTINATION kinet/bin)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/weights DESTINATION kinet/share/kinet)
endif()
