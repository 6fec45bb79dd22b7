# Adds examples/tiny/ as docs/contributing/extending.md says: its folder, and one line in a copy of the catalogue. The linker takes
# that copy in place of the library's.

set(catalogue ${PROJECT_SOURCE_DIR}/models/catalogue.cpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${catalogue})
file(READ ${catalogue} text)
string(REPLACE "  KINET_MODELS_OF(dla);" "  KINET_MODELS_OF(dla);\n  KINET_MODELS_OF(tiny);" text "${text}")
file(CONFIGURE OUTPUT catalogue.cpp CONTENT "${text}" @ONLY)

kinet_test_objects(added_model *.cpp ${PROJECT_SOURCE_DIR}/examples/tiny/*.cpp)
target_sources(added_model PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/catalogue.cpp)
kinet_test_program(kinet_added_model_tests added_model app_train app_evaluate app_infer app_common kinet_internal kinet_no_mpi kinet_no_download
                   kinet_no_ffmpeg)
kinet_register(kinet_added_model_tests commands AddedModel.*)
