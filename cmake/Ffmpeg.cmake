# The targets kinet_ffmpeg and kinet_no_ffmpeg. The second knows only Y4M, and stands in for the first without FFmpeg.

find_package(PkgConfig QUIET)

# The decoders of TIFF and WebP go with FFmpeg's.
set(pages ${PROJECT_SOURCE_DIR}/data/formats/video/pages)
set(KINET_PAGE_SOURCES ${pages}/absent.cpp)
if(PkgConfig_FOUND AND KINET_FFMPEG)
  pkg_check_modules(kinet_pages QUIET IMPORTED_TARGET GLOBAL libtiff-4>=4.5 libwebpdemux libwebp)
endif()
if(kinet_pages_FOUND)
  set(KINET_PAGE_SOURCES ${pages}/tiff.cpp ${pages}/webp.cpp)
else()
  message(STATUS "kinet: the commands will not read TIFF or WebP, because FFmpeg is off or libtiff 4.5 or libwebp was not found")
endif()

# Makes the target `name` if pkg-config finds the libraries of FFmpeg 5.1 or later.
function(kinet_ffmpeg_objects name)
  if(PkgConfig_FOUND)
    pkg_check_modules(${name}_libraries QUIET IMPORTED_TARGET GLOBAL libavformat>=59.27 libavcodec libavfilter libavutil)
  endif()
  if(${name}_libraries_FOUND)
    file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/data/formats/video/ffmpeg/*.cpp)
    list(FILTER sources EXCLUDE REGEX /absent.cpp)
    kinet_objects(${name} ${sources} ${KINET_PAGE_SOURCES})
    target_link_libraries(${name} PUBLIC PkgConfig::${name}_libraries $<TARGET_NAME_IF_EXISTS:PkgConfig::kinet_pages>)
  endif()
endfunction()

kinet_objects(kinet_no_ffmpeg data/formats/video/ffmpeg/absent.cpp ${pages}/absent.cpp)
set_target_properties(kinet_no_ffmpeg PROPERTIES EXCLUDE_FROM_ALL ON)
if(KINET_FFMPEG)
  kinet_ffmpeg_objects(kinet_ffmpeg)
endif()
if(TARGET kinet_ffmpeg)
  set(KINET_WITH_FFMPEG ON)
  pkg_check_modules(kinet_swscale QUIET IMPORTED_TARGET GLOBAL libswscale libavutil) # For an example and a test.
else()
  message(STATUS "kinet: the only video that infer will know is Y4M, because FFmpeg is off or its libraries were not found")
  add_library(kinet_ffmpeg ALIAS kinet_no_ffmpeg)
endif()
