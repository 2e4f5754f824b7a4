add_test_program(blas_test errors_test.cpp lifetime_test.cpp products_test.cpp)
target_link_libraries(blas_test PRIVATE tenon_blas)
# The tests use enumerators that not every cblas.h has.
target_compile_definitions(blas_test PRIVATE TENON_NO_CBLAS_H)
if(CMAKE_CROSSCOMPILING)
  # These start processes, which an emulator does not do reliably.
  set(blas_filter --gtest_filter=-*_process.*)
endif()
add_run(blas blas_test ${blas_filter})
set_tests_properties(blas PROPERTIES ENVIRONMENT TENON_NUM_THREADS=3)

# This machine's programs can load neither another CPU's library nor one that needs a sanitizer.
if(COMMAND add_pytest AND NOT CMAKE_CROSSCOMPILING AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  add_pytest(blas.netlib test_netlib.py)
  add_pytest(blas.linking test_linking.py)
endif()
