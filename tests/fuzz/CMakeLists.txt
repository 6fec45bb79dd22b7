# A libFuzzer program for each parser of parsers.cpp. `make fuzz` builds them with clang and runs them. They need only
# core/ and data/, so this is a project of its own.
cmake_minimum_required(VERSION 3.22)
project(kinet_fuzz VERSION 0 LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 20)
get_filename_component(root ../.. ABSOLUTE)
find_package(fmt REQUIRED)
find_package(PNG REQUIRED)
find_package(JPEG REQUIRED)
configure_file(${root}/cmake/config.h.in include/kinet/config.h)
foreach(folder core kernels data tests)
  file(CREATE_LINK ${root}/${folder} ${PROJECT_BINARY_DIR}/include/kinet/${folder} SYMBOLIC)
endforeach()

set(patterns core/*.cpp core/base/*.cpp core/memory/*.cpp core/threads/*.cpp core/cuda/absent.cpp data/files/*.cpp
             data/formats/*.cpp data/formats/*/*.cpp data/formats/video/ffmpeg/absent.cpp data/sets/layout.cpp data/sets/hold_out.cpp
             data/sets/sample_list.cpp data/sets/objects/*.cpp data/sets/objects/markup/*.cpp)
list(TRANSFORM patterns PREPEND ${root}/)
file(GLOB sources CONFIGURE_DEPENDS *.cpp ${patterns})
list(FILTER sources EXCLUDE REGEX "markup/absent|objects/(augmentation|crop|heatmap|label_counts|layouts|targets)")
add_library(parsers OBJECT ${sources})
set(sanitizers -fsanitize=fuzzer,address,undefined,float-cast-overflow -fno-sanitize-recover=all)
target_compile_options(parsers PRIVATE ${sanitizers} -O1 -g1 -D_GLIBCXX_ASSERTIONS -Wno-unknown-pragmas)
target_compile_definitions(parsers PRIVATE KINET_SOURCE_DIR="${root}")
target_include_directories(parsers PRIVATE ${PROJECT_BINARY_DIR}/include)
target_link_libraries(parsers PUBLIC fmt::fmt PNG::PNG JPEG::JPEG ZLIB::ZLIB pugixml yaml-cpp)
target_link_options(parsers INTERFACE ${sanitizers})

foreach(parser pickle containers safetensors flow npy y4m exif bmp labels json_labels yolo voc cvat config)
  add_executable(fuzz_${parser})
  target_link_libraries(fuzz_${parser} PRIVATE parsers)
endforeach()
