add_library(tenon_blas SHARED arguments.cpp entries.cpp products.cpp xerbla.cpp)
add_library(tenon::blas ALIAS tenon_blas)
tenon_configure(tenon_blas)
target_link_libraries(tenon_blas PRIVATE tenon ${CMAKE_DL_LIBS})
target_compile_definitions(tenon_blas PRIVATE TENON_NO_CBLAS_H)
# Not tenon_headers, which asks for a C++ compiler.
target_include_directories(tenon_blas INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# OpenMP's threads outlive a call, so dlclose must not unmap their code.
target_link_options(tenon_blas PRIVATE "LINKER:--version-script=${exports}" "LINKER:-z,nodelete")
set_target_properties(tenon_blas PROPERTIES
  EXPORT_NAME blas
  LINK_DEPENDS ${exports}
  INSTALL_RPATH "$ORIGIN"
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR})
