find_package(fmt QUIET)
find_package(CLI11 2 QUIET)
find_package(nlohmann_json 3 QUIET)
if(NOT fmt_FOUND OR NOT CLI11_FOUND OR NOT nlohmann_json_FOUND)
  message(FATAL_ERROR
    "The tenon command needs CLI11, fmt and nlohmann-json. On Debian or Ubuntu:\n"
    "  sudo apt-get install libcli11-dev libfmt-dev nlohmann-json3-dev\n"
    "To build the library alone, pass -DTENON_CLI=OFF.")
endif()

# Random products, their checking and their timing, which the benchmarks share.
add_library(tenon_measure STATIC measure/host_matrix.cpp measure/race.cpp measure/reference.cpp measure/trial.cpp)
tenon_configure(tenon_measure)
tenon_hurry(tenon_measure 1)
target_include_directories(tenon_measure PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
# Header-only, so that the installed command needs no library but Tenon's.
target_link_libraries(tenon_measure PUBLIC tenon fmt::fmt-header-only nlohmann_json::nlohmann_json)

add_executable(tenon_cli array_file.cpp bench_command.cpp coloured_voxels.cpp conv_command.cpp conv_layer.cpp
               field_features.cpp gemm_command.cpp info_command.cpp main.cpp rounding.cpp)
tenon_configure(tenon_cli)
tenon_hurry(tenon_cli 0)
target_link_libraries(tenon_cli PRIVATE tenon_io tenon_measure CLI11::CLI11)
target_compile_definitions(tenon_cli PRIVATE TENON_VERSION="${PROJECT_VERSION}")
# These only parse and print, and optimising their libraries takes most of a minute.
set_source_files_properties(main.cpp info_command.cpp bench_command.cpp conv_command.cpp
                            PROPERTIES COMPILE_OPTIONS -O0)
file(RELATIVE_PATH library_from_command ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(tenon_cli PROPERTIES
  OUTPUT_NAME tenon
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  INSTALL_RPATH "$ORIGIN/${library_from_command}")
install(TARGETS tenon_cli)
