# Objects that are compiled once, and linked both to the real CUDA runtime and to the emulator.
#
# Most of a small file's compile time goes on the standard headers, so with KINET_UNITY up to ten files of a folder share
# a translation unit. Private names must therefore differ within a folder. A file that defines a macro stays alone.
function(kinet_objects name)
  add_library(${name} OBJECT ${ARGN})
  target_link_libraries(${name} PRIVATE kinet_options kinet_dependencies)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ${KINET_UNITY} UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS ARGN)
    get_filename_component(path ${source} ABSOLUTE)
    file(STRINGS ${path} macros REGEX "^#define" LIMIT_COUNT 1)
    if(macros)
      continue()
    endif()
    file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${path}/..)
    string(MAKE_C_IDENTIFIER ${folder} folder)
    list(APPEND files_of_${folder} ${source})
    list(LENGTH files_of_${folder} count)
    math(EXPR part "(${count} - 1) / 10")
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}${part})
  endforeach()
endfunction()
