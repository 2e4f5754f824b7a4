cmake_minimum_required(VERSION 3.25)
project(consumer CXX)

if(TENON_SOURCE)
  add_subdirectory(${TENON_SOURCE} tenon)
else()
  find_package(tenon 0.1 REQUIRED)
endif()
add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE tenon::tenon)

add_executable(blas_consumer blas.cpp)
target_link_libraries(blas_consumer PRIVATE tenon::blas)
