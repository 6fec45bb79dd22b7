# Finds the compiler's and the libraries' versions, and names all that is missing or too old at once.

set(KINET_MISSING)

# The version is compared here, because some packages refuse a request for an earlier major version.
macro(kinet_require package least)
  find_package(${package} QUIET)
  set(version ${${package}_VERSION} ${${package}_VERSION_STRING} ${least})
  list(GET version 0 version)
  if(NOT ${package}_FOUND)
    list(APPEND KINET_MISSING "${ARGN} ${least} or later was not found")
  elseif(version VERSION_LESS ${least})
    list(APPEND KINET_MISSING "${ARGN} ${least} or later is needed, but ${version} was found")
    unset(${package}_DIR CACHE)
  endif()
endmacro()

# cmake/scripts/configure reads missing.txt, and tries to get what it names.
function(kinet_stop_if_missing)
  if(NOT KINET_MISSING)
    return()
  endif()
  list(JOIN KINET_MISSING "\n  " lines)
  file(WRITE ${PROJECT_BINARY_DIR}/missing.txt "  ${lines}\n")
  message(FATAL_ERROR "kinet cannot be built here:\n  ${lines}\nThis gets all that it needs, without root:\n"
                      "  conda env create -f environment.yml && conda activate kinet\n"
                      "`make demo` does the like by itself. docs/building.md has the details.")
endfunction()

if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  message(FATAL_ERROR "kinet runs only on Linux. On Windows, use WSL 2.")
endif()
set(least_GNU 11)
set(least_Clang 14)
if(CMAKE_CXX_COMPILER_VERSION VERSION_LESS "${least_${CMAKE_CXX_COMPILER_ID}}")
  list(APPEND KINET_MISSING "GCC ${least_GNU} or later is needed, but ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}")
endif()

# conda's base environment is often on PATH, and has an fmt of its own. Linking that would hide the system's other
# libraries behind conda's, so an environment counts only if it was made for kinet, as Highway shows.
string(REPLACE ":" ";" path_folders "$ENV{PATH}")
foreach(folder IN LISTS path_folders)
  cmake_path(GET folder PARENT_PATH prefix)
  cmake_path(IS_PREFIX prefix ${CMAKE_CXX_COMPILER} has_compiler)
  if(EXISTS ${prefix}/conda-meta AND NOT EXISTS ${prefix}/include/hwy AND NOT has_compiler AND NOT prefix IN_LIST CMAKE_PREFIX_PATH)
    list(APPEND CMAKE_IGNORE_PATH ${prefix})
  endif()
endforeach()

find_package(Threads REQUIRED)
kinet_require(hwy 1.0 Highway)
kinet_require(Eigen3 3.4 Eigen)
kinet_require(fmt 9 fmt)
kinet_require(nlohmann_json 3.11 nlohmann-json)
kinet_require(ZLIB 1.2 zlib)
kinet_require(PNG 1.6 libpng)
kinet_require(JPEG 62 "libjpeg-turbo with the API of libjpeg")
if(KINET_APPS OR KINET_TESTS OR KINET_PYTHON)
  kinet_require(cxxopts 3.1 cxxopts)
endif()
if(KINET_REQUIRE_TESTS)
  kinet_require(GTest 1.11 GoogleTest)
endif()
