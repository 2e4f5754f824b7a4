# One program holds the checks, and the kernels once for each back end.
add_library(tile_checks OBJECT conformance/element_test.cpp conformance/mad_test.cpp conformance/registry.cpp
            conformance/transfer_test.cpp)
tenon_configure(tile_checks)
target_link_libraries(tile_checks PRIVATE test_support)
target_compile_options(tile_checks PRIVATE -O1)
add_test_program(tile_test amx_test.cpp $<TARGET_OBJECTS:tile_checks>)
add_run(tiles.amx_engine_and_refusal tile_test --gtest_filter=amx.*)

function(add_backend name architecture source)
  add_library(tiles_${name} OBJECT conformance/${source})
  tenon_configure(tiles_${name})
  target_link_libraries(tiles_${name} PRIVATE test_support)
  target_compile_definitions(tiles_${name} PRIVATE TENON_TEST_BACKEND=${name} TENON_TEST_ARCHITECTURE=${architecture})
  # Optimising these with the sanitizers' checks in them would take many minutes.
  target_compile_options(tiles_${name} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:$<IF:$<CONFIG:Sanitize>,-O0,-O1>>)
  # In order, plainest first, for the same reason as in the library.
  target_link_libraries(tile_test PRIVATE tiles_${name})
  add_run(tiles.${name} tile_test --backend=${name} --gtest_filter=-amx.* ${ARGN})
endfunction()

function(add_model name architecture)
  add_backend(model_${name} ${architecture} kernels.cpp ${ARGN})
  target_compile_definitions(tiles_model_${name} PRIVATE TENON_TEST_MODEL=${name}_item TENON_NO_FORCED_INLINING)
  target_compile_options(tiles_model_${name} PRIVATE -O0)
endfunction()

if(TENON_TEST_MODELS)
  add_model(sm_80 nvidia_gpu_sm_80)
  add_model(sm_90 nvidia_gpu_sm_90)
  add_model(gfx90a amd_gpu_gfx90a)
  add_model(gfx942 amd_gpu_gfx942)
  add_model(amx amx)
  # The suite must be able to fail: this one passes only if it reports a wrong product.
  add_model(wrong_map nvidia_gpu_sm_90 --gtest_filter=mads.of_whole_numbers_are_exact)
  target_compile_definitions(tiles_model_wrong_map PRIVATE TENON_TEST_ONE_MAD)
  set_tests_properties(tiles.model_wrong_map PROPERTIES PASS_REGULAR_EXPRESSION "\\) is -?[0-9]+, not -?[0-9]+")
endif()

if(TENON_CUDA)
  # The second runs the forms for older GPUs on whichever one is present.
  add_backend(cuda_sm_90 nvidia_gpu_sm_90 kernels.cu --device=cuda)
  set_target_properties(tiles_cuda_sm_90 PROPERTIES CUDA_ARCHITECTURES 90)
  if(TENON_TESTS_AS_PTX)
    set_target_properties(tiles_cuda_sm_90 PROPERTIES CUDA_ARCHITECTURES 90-virtual)
  endif()
  add_backend(cuda_sm_80 nvidia_gpu_sm_80 kernels.cu --device=cuda)
  set_target_properties(tiles_cuda_sm_80 PROPERTIES CUDA_ARCHITECTURES 80-virtual)
endif()

foreach(isa ${TENON_TESTED_SETS})
  add_backend(${isa} ${isa} kernels.cpp)
  target_compile_options(tiles_${isa} PRIVATE ${TENON_FLAGS_${isa}})
  if(NOT isa IN_LIST TENON_HOST_SETS OR CMAKE_CROSSCOMPILING)
    # It runs on an emulator or not at all, so it is not worth a minute of optimising.
    target_compile_options(tiles_${isa} PRIVATE -O0 -DTENON_NO_FORCED_INLINING)
  endif()
endforeach()
