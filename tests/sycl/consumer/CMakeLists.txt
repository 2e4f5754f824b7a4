cmake_minimum_required(VERSION 3.25)
project(consumer CXX)

find_package(tenon 0.1 REQUIRED)
add_executable(consumer main.cpp)
target_compile_options(consumer PRIVATE -fsycl -O2 -Wall -Wextra -Werror)
target_compile_definitions(consumer PRIVATE SYCL_EXT_ONEAPI_MATRIX_VERSION=4)
target_link_options(consumer PRIVATE -fsycl)
target_link_libraries(consumer PRIVATE tenon::dropin)
