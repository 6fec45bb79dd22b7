# The target `portable`: the program of `make gpu-bundle`. It needs no MPI, FFmpeg or libcurl, carries its C++ library inside
# it, and looks for the other libraries in ../lib.

add_executable(portable bundle_main.cpp older_glibc.cpp)
target_link_libraries(portable PRIVATE test_support library_tests ${KINET_COMMAND_OBJECTS}
                      kinet_internal kinet_no_mpi kinet_no_ffmpeg kinet_no_download kinet_no_markup GTest::gtest)
# The old kind of search path also applies to what the libraries themselves need.
target_link_options(portable PRIVATE -s -static-libstdc++ -static-libgcc LINKER:--disable-new-dtags,--gc-sections,--exclude-libs,ALL)
set_target_properties(portable PROPERTIES OUTPUT_NAME kinet_tests RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/portable
                      BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN/../lib)
