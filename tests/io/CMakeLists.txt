add_test_program(io_test readers_test.cpp sample_files.cpp)
# Its time goes into the library, and optimising GoogleTest's macros is slow.
tenon_optimise(io_test 0)
add_run(io io_test)

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  return()
endif()

# The readers again, with libFuzzer's counters, and none of the rest of the library.
file(GLOB readers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/io/*.cpp)
add_executable(fuzz_readers EXCLUDE_FROM_ALL fuzz_readers.cpp sample_files.cpp ${readers})
tenon_configure(fuzz_readers)
target_include_directories(fuzz_readers PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(fuzz_readers PRIVATE tenon_headers)
target_compile_definitions(fuzz_readers PRIVATE _GLIBCXX_ASSERTIONS)
target_compile_options(fuzz_readers PRIVATE -fsanitize=fuzzer)
target_link_options(fuzz_readers PRIVATE -fsanitize=fuzzer)

if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=address")
  # As one file, the standard library's templates are compiled and instrumented once.
  set_target_properties(fuzz_readers PROPERTIES EXCLUDE_FROM_ALL OFF UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  set_source_files_properties(fuzz_readers.cpp sample_files.cpp PROPERTIES
    SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O0)
  add_run(io.fuzz fuzz_readers -seed=1 -runs=40000 -max_len=2048 -malloc_limit_mb=32 -timeout=10
          -reload=0 -verbosity=0)
endif()
