# The package tenon. The build's folder python/ holds it whole, ready for PYTHONPATH.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NOMINSIZE STABLE_ABI NB_SUPPRESS_WARNINGS
  src/array.cpp
  src/array_product.cpp
  src/attention.cpp
  src/continuous.cpp
  src/conv_arguments.cpp
  src/direct.cpp
  src/experts.cpp
  src/files.cpp
  src/grouped_matmul.cpp
  src/library_allocator.cpp
  src/loaded.cpp
  src/matmul.cpp
  src/module.cpp
  src/pack.cpp
  src/points.cpp
  src/product_shape.cpp
  src/quantized.cpp
  src/queues.cpp
  src/sparse.cpp
  src/stacked_product.cpp
  src/training.cpp
  src/types.cpp)
tenon_configure(_core)
tenon_hurry(_core 0)
target_link_libraries(_core PRIVATE tenon)
target_compile_definitions(_core PRIVATE TENON_VERSION="${PROJECT_VERSION}")
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY tenon INSTALL_RPATH $ORIGIN/lib)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} tenon/*.py)
foreach(source ${sources})
  configure_file(${source} ${source} COPYONLY)
endforeach()

if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION .)
  if(TENON_CLI)
    install(PROGRAMS command.py RENAME tenon DESTINATION ${SKBUILD_SCRIPTS_DIR})
  endif()
else()
  # tenon.torch.load finds these where a wheel has them.
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_BINARY_DIR}/tenon/include SYMBOLIC)
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/src ${CMAKE_CURRENT_BINARY_DIR}/tenon/lib SYMBOLIC)
endif()
