# An application outside the checkout. tests/package/run builds it against each form of kinet.
cmake_minimum_required(VERSION 3.22)
project(application LANGUAGES CXX)

if(KINET_URL)
  include(FetchContent)
  FetchContent_Declare(kinet GIT_REPOSITORY ${KINET_URL} GIT_TAG main)
  FetchContent_MakeAvailable(kinet)
else()
  find_package(kinet 0.1 REQUIRED)
endif()

add_executable(application main.cpp own_stb.cpp)
add_executable(custom_op custom_op.cpp)
foreach(program application custom_op)
  target_link_libraries(${program} PRIVATE kinet::kinet)
endforeach()
