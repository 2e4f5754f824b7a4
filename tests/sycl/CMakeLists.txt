# The kernels are compiled by icpx, into modules that the ordinary test programs load. The target
# sycl_tests builds them, and their tests have the label sycl.
include(${PROJECT_SOURCE_DIR}/cmake/sycl.cmake)
add_custom_target(sycl_tests)

add_test_program(sycl_host $<TARGET_OBJECTS:tile_checks>)
# One test installs the build.
add_dependencies(sycl_tests sycl_host attention_test gemm_test conv_test tenon_blas tenon_cli)
# ENABLE_EXPORTS would also define a macro, and so compile again what `make test` has built.
foreach(program sycl_host attention_test gemm_test conv_test)
  target_link_options(${program} PRIVATE LINKER:--export-dynamic)
endforeach()
set_target_properties(sycl_host PROPERTIES EXCLUDE_FROM_ALL ON)
set(includes -I${PROJECT_SOURCE_DIR}/tests -I${PROJECT_SOURCE_DIR}/cli)

# These run on the CPU device, so a quick build leaves out their kernels for XMX.
if(TENON_QUICK_BUILD)
  set(no_xmx -DTENON_SYCL_NATIVE_MATRIX=none)
endif()

function(add_sycl_run name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" ENVIRONMENT)
  add_run(sycl.${name} ${arg_UNPARSED_ARGUMENTS})
  set_tests_properties(sycl.${name} PROPERTIES LABELS sycl ENVIRONMENT "${TENON_SYCL_ENVIRONMENT};${arg_ENVIRONMENT}")
endfunction()

tenon_sycl_object(open_queue open_queue.cpp)
function(add_module name)
  tenon_sycl_module(${name} open_queue ${ARGN})
  add_dependencies(sycl_tests sycl_${name})
  set(${name} --load=${TENON_SYCL_OUTPUT}/${name}.so --device=sycl PARENT_SCOPE)
endfunction()

set(conformance ${includes} -DTENON_TEST_SYCL -DTENON_TEST_BACKEND=dropin)
tenon_sycl_object(conformance ../matrix/conformance/kernels.cpp ${conformance} -DTENON_TEST_ARCHITECTURE=sycl_emulated)
tenon_sycl_object(tiles tiles_test.cpp ${includes})
add_module(tile_module conformance tiles)
# The kernels ask for no size, so the variable sets it, and smaller groups give a part of a sub-group.
# Each size compiles them anew, at seconds for each, so by default the sizes share them out.
option(TENON_SYCL_ALL_SIZES "Test every kernel at every sub-group size" OFF)
set(sizes 8 16 32)
set(shares 3)
if(TENON_QUICK_BUILD)
  set(shares 6)
endif()
foreach(size ${sizes})
  list(FIND sizes ${size} number)
  add_sycl_run(tiles.${size} sycl_host ${tile_module} --backend=dropin --lanes=${size},1,5
               --share=$<IF:$<BOOL:${TENON_SYCL_ALL_SIZES}>,0/1,${number}/${shares}>
               ENVIRONMENT CL_CONFIG_CPU_VECTORIZER_MODE=${size})
  set_tests_properties(sycl.tiles.${size} PROPERTIES COST ${size} TIMEOUT 3000)
endforeach()

tenon_sycl_object(queries queries_test.cpp ${includes})
tenon_sycl_object(cutlass cutlass_test.cpp ${includes} ${no_xmx})
add_module(dropin_module queries cutlass)
add_sycl_run(dropin sycl_host ${dropin_module} --gtest_filter=dropin_*:cutlass_*)

tenon_sycl_object(queue queue_test.cpp ${includes})
tenon_sycl_object(launch ../backend/launch_test.cpp ${includes})
add_module(queue_module queue launch)
add_sycl_run(queue sycl_host ${queue_module} --gtest_filter=sycl_queues.*:launch.*)

# The tuned pipeline's kernels include the generic one's.
set(block_flags ${includes} ${no_xmx} "-DTENON_TEST_PIPELINE=tuned_pipeline,generic_pipeline")
if(TENON_QUICK_BUILD)
  list(APPEND block_flags -DTENON_TEST_FEW_TYPES)
endif()
tenon_sycl_object(block ../block/for_each_tile_test.cpp ${block_flags})
tenon_sycl_object(bodies ../block/bodies_test.cpp ${block_flags})
add_module(block_module block bodies)
add_sycl_run(block sycl_host ${block_module} --gtest_filter=block_*)

tenon_sycl_object(gemm gemm_kernels.cpp ${no_xmx})
add_module(gemm_module gemm)
add_sycl_run(gemm gemm_test ${gemm_module} --gtest_filter=*/f32_f32:*/bf16_bf16:*/u8_i8:-*large*:*middling*/bf16*:*middling*/u8*:*generic*/bf16*:*generic*/u8*)

tenon_sycl_object(conv conv_kernels.cpp ${no_xmx})
add_module(conv_module conv)
add_sycl_run(conv conv_test ${conv_module} --gtest_filter=-*.f64:*.f16)

tenon_sycl_object(attention attention_kernels.cpp ${no_xmx})
add_module(attention_module attention)
add_sycl_run(attention attention_test ${attention_module} --gtest_filter=*.bf16)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
foreach(name programs generated_code misuse lint)
  add_sycl_run(${name} ${Python3_EXECUTABLE} -B -m pytest ${CMAKE_CURRENT_SOURCE_DIR}/test_sycl_${name}.py
               ENVIRONMENT TENON_BUILD=${PROJECT_BINARY_DIR} TENON_SYCL_PREFIX=${TENON_SYCL_PREFIX})
endforeach()
add_sycl_run(intel_gpus ${Python3_EXECUTABLE} -B -m pytest ${CMAKE_CURRENT_SOURCE_DIR}/test_intel_gpus.py
             -m "not thorough" ENVIRONMENT TENON_SYCL_PREFIX=${TENON_SYCL_PREFIX})
# The long tests start first, so that none runs alone at the end.
set_tests_properties(sycl.block sycl.gemm sycl.programs sycl.generated_code sycl.lint sycl.intel_gpus
                     PROPERTIES COST 4)

if(TENON_CUDA)
  target_sources(sycl_host PRIVATE cuda_module.cpp)
  set(ptx ${TENON_FOR_NVIDIA} "-DTENON_TEST_PTX=\"ptx_module\"")
  if(TENON_QUICK_BUILD)
    set(subset -DTENON_TEST_ONLY_MADS -DTENON_TEST_FEW_TYPES)
  endif()
  tenon_sycl_object(ptx_conformance ../matrix/conformance/kernels.cpp ${ptx} ${conformance}
                    -DTENON_TEST_ARCHITECTURE=nvidia_gpu_sm_90 ${subset})
  tenon_sycl_object(ptx_tiles tiles_test.cpp ${ptx} ${includes})
  tenon_sycl_object(ptx_block ../block/for_each_tile_test.cpp ${ptx} ${includes} -DTENON_TEST_PIPELINE=ptx_pipeline
                    ${subset})
  tenon_sycl_module(ptx_module NVIDIA ptx_conformance ptx_tiles ptx_block)
  add_dependencies(sycl_tests sycl_ptx_module)
  add_sycl_run(cuda sycl_host --load=${TENON_SYCL_OUTPUT}/ptx_module.so --device=cuda --backend=dropin --lanes=32)
endif()
