cmake_minimum_required(VERSION 3.25)
file(STRINGS include/tenon/core/version.hpp version REGEX "^#define TENON_VERSION_")
string(REGEX MATCHALL "[0-9]+" version "${version}")
list(JOIN version . version)
project(tenon VERSION ${version} DESCRIPTION "Tile kernels that run on any CPU and GPU" LANGUAGES CXX)

option(TENON_CLI "Build the tenon command" ${PROJECT_IS_TOP_LEVEL})
option(TENON_PYTHON "Build the Python package" OFF)
option(TENON_TESTS "Build the tests and examples" OFF)
option(TENON_BENCHMARKS "Build the benchmarks against other libraries" OFF)
option(TENON_NATIVE "Compile only for this machine's CPU and GPU" OFF)
option(TENON_WARNINGS_AS_ERRORS "Fail the build on a warning" OFF)
set(TENON_SYCL_PREFIX "" CACHE PATH "A conda prefix with DPC++, for the SYCL tests and benchmarks")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

option(TENON_CCACHE "Compile through ccache, where it is installed" OFF)
find_program(TENON_CCACHE_PROGRAM ccache)
if(TENON_CCACHE AND TENON_CCACHE_PROGRAM)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${TENON_CCACHE_PROGRAM})
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${TENON_CCACHE_PROGRAM})
endif()

if(SKBUILD)
  # The Python package's folder is the prefix.
  set(CMAKE_INSTALL_LIBDIR lib)
endif()
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
include(cmake/instruction_sets.cmake)
include(cmake/optimisation.cmake)
include(cmake/cuda.cmake)

# The language level and warnings of everything that this project compiles.
function(tenon_configure target)
  set_target_properties(${target} PROPERTIES
    CXX_STANDARD 20 CXX_STANDARD_REQUIRED ON CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF
    CUDA_STANDARD 17 CUDA_ARCHITECTURES "${TENON_CUDA_ARCHITECTURES}")
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra>"
    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>"
    # A parent project that names no build type still wants fast kernels.
    "$<$<CONFIG:>:$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=>-O3>")
  set_target_properties(${target} PROPERTIES COMPILE_WARNING_AS_ERROR ${TENON_WARNINGS_AS_ERRORS})
endfunction()

# Compiles one-source kernel files with nvcc where CUDA is on, and for this machine's CPU.
function(tenon_kernel_sources target)
  if(TENON_CUDA)
    set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CUDA)
  endif()
  target_sources(${target} PRIVATE ${ARGN})
  set(flags ${TENON_FLAGS_${TENON_BEST_HOST_SET}})
  list(TRANSFORM flags PREPEND "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=>")
  target_compile_options(${target} PRIVATE ${flags})
  target_link_libraries(${target} PRIVATE tenon)
endfunction()

add_library(tenon_headers INTERFACE)
set_target_properties(tenon_headers PROPERTIES EXPORT_NAME headers)
target_compile_features(tenon_headers INTERFACE cxx_std_17)
target_include_directories(tenon_headers INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

# Its headers take the place of the SYCL compiler's, and there is nothing to link.
add_library(tenon_dropin INTERFACE)
add_library(tenon::dropin ALIAS tenon_dropin)
set_target_properties(tenon_dropin PROPERTIES EXPORT_NAME dropin EXPORT_NO_SYSTEM ON)
target_include_directories(tenon_dropin INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include/tenon/dropin>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/tenon/dropin>)
target_link_libraries(tenon_dropin INTERFACE tenon_headers)
include(cmake/dropin_targets.cmake)
tenon_name_sycl_targets(tenon_dropin)

add_subdirectory(src)
add_subdirectory(blas)
if(TENON_CLI OR TENON_BENCHMARKS)
  add_subdirectory(cli)
  add_subdirectory(benchmarks/tuning)
endif()
if(TENON_PYTHON)
  add_subdirectory(python)
endif()
if(TENON_QUICK_BUILD)
  set(TENON_CUDA_ARCHITECTURES 90a-virtual)
elseif(TENON_CUDA_ARCHITECTURES MATCHES "^90a-real;80(;|$)")
  # Tests and examples can wait for the driver to compile PTX.
  set(TENON_CUDA_ARCHITECTURES 90a-real 80-virtual)
endif()
if(TENON_TESTS)
  enable_testing()
  # The tests give the sanitizers the same kinds of kernel.
  if(NOT CMAKE_BUILD_TYPE STREQUAL Sanitize)
    add_subdirectory(examples)
  endif()
  add_subdirectory(tests)
endif()
if(TENON_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tenon)
write_basic_package_version_file(tenon-config-version.cmake COMPATIBILITY AnyNewerVersion)
if(SKBUILD)
  # A wheel cannot hold symbolic links, so each library is one file.
  set_property(TARGET tenon tenon_blas PROPERTY VERSION)
  set(without_links LIBRARY NAMELINK_SKIP)
endif()
install(TARGETS tenon tenon_blas tenon_headers tenon_dropin EXPORT tenon-targets ${without_links})
install(DIRECTORY include/tenon TYPE INCLUDE PATTERN .clang-tidy EXCLUDE)
install(EXPORT tenon-targets NAMESPACE tenon:: DESTINATION ${package_folder})
install(FILES cmake/tenon-config.cmake cmake/dropin_targets.cmake ${PROJECT_BINARY_DIR}/tenon-config-version.cmake
        DESTINATION ${package_folder})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/tenon)
