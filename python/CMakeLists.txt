# The package tenon. The build's folder python/ holds it whole, ready for PYTHONPATH.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS
  src/array.cpp
  src/array_product.cpp
  src/continuous.cpp
  src/conv_arguments.cpp
  src/files.cpp
  src/grouped_matmul.cpp
  src/library_allocator.cpp
  src/matmul.cpp
  src/module.cpp
  src/pack.cpp
  src/points.cpp
  src/product_shape.cpp
  src/queues.cpp
  src/sparse.cpp
  src/stacked_product.cpp
  src/types.cpp)
tenon_configure(_core)
tenon_hurry(_core 0)
target_link_libraries(_core PRIVATE tenon)
target_compile_definitions(_core PRIVATE TENON_VERSION="${PROJECT_VERSION}")
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY tenon INSTALL_RPATH $ORIGIN)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} tenon/*.py)
foreach(source ${sources})
  configure_file(${source} ${source} COPYONLY)
endforeach()

# Only for wheels, which cannot hold the library's symbolic links.
set(in_wheel DESTINATION tenon COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS _core LIBRARY ${in_wheel})
install(FILES $<TARGET_FILE:tenon> RENAME $<TARGET_SONAME_FILE_NAME:tenon> ${in_wheel})
