find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)

function(tenon_library_part target)
  tenon_configure(${target})
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-Xfatbin=-compress-all>)
  target_link_libraries(${target} PRIVATE tenon_headers)
  # A sum contracted in a vector loop but not in its tail would depend on where tiles are cut.
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off>)
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    CXX_VISIBILITY_PRESET hidden
    CUDA_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON)
endfunction()

add_library(tenon_common OBJECT
  tuning/cpu_cost.cpp
  tuning/cpu_plan.cpp
  tuning/decoding_plan.cpp
  tuning/hopper_plan.cpp
  runtime/operand_copy.cpp
  attention/attention.cpp
  attention/checks.cpp
  attention/dispatch.cpp
  conv/checks.cpp
  conv/continuous.cpp
  conv/dispatch.cpp
  conv/neighbour_map.cpp
  conv/points.cpp
  conv/sparse.cpp
  conv/steps/primitives.cpp
  gemm/check_indices.cpp
  gemm/check_memory.cpp
  gemm/check_shapes.cpp
  gemm/check_types.cpp
  gemm/dispatch.cpp
  gemm/gemm.cpp
  gemm/job.cpp
  gemm/long_sums.cpp
  gemm/orientation.cpp
  gemm/overlap.cpp
  gemm/packed_matrix.cpp
  gemm/plan.cpp
  gemm/shares.cpp
  gemm/small_product.cpp
  gemm/sycl_kernels.cpp
  gemm/workspace.cpp
  quantized/dispatch.cpp
  quantized/encoding.cpp
  quantized/quantized_matrix.cpp
  runtime/cpu_device.cpp
  runtime/cpu_features.cpp
  runtime/cpu_quota.cpp
  runtime/environment.cpp
  runtime/fiber.cpp
  runtime/gpu_pointers.cpp
  runtime/host_openmp.cpp
  runtime/queue.cpp
  runtime/stream_users.cpp
  runtime/sub_group_scheduler.cpp
  runtime/threads.cpp
  runtime/worker_pool.cpp
  targets/cpu_generic.cpp)
tenon_library_part(tenon_common)
target_link_libraries(tenon_common PRIVATE OpenMP::OpenMP_CXX)
tenon_hurry(tenon_common 1)
set(standard_headers algorithm array cmath filesystem fstream memory mutex optional string vector)
list(TRANSFORM standard_headers REPLACE "(.+)" "$<$<COMPILE_LANGUAGE:CXX>:<\\1$<ANGLE-R>>")
target_precompile_headers(tenon_common PRIVATE ${standard_headers})
list(JOIN TENON_LIBRARY_TARGETS "," target_list)
set_source_files_properties(gemm/dispatch.cpp PROPERTIES
  COMPILE_DEFINITIONS "TENON_CPU_TARGETS=${target_list}")
# Their `using enum` would hide the types of the same names from the files that follow.
set_source_files_properties(gemm/check_types.cpp io/pcd.cpp io/ply.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# The fast stack switch cannot keep a shadow stack. This leaves that mark off the whole library.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_source_files_properties(runtime/fiber.cpp runtime/sub_group_scheduler.cpp PROPERTIES
    COMPILE_OPTIONS "-fcf-protection=none;-fcf-protection=branch" SKIP_PRECOMPILE_HEADERS ON)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set_source_files_properties(runtime/fiber.cpp runtime/sub_group_scheduler.cpp PROPERTIES
    COMPILE_OPTIONS -mbranch-protection=bti SKIP_PRECOMPILE_HEADERS ON)
endif()
# It runs only when forced, and optimising it in full would take minutes.
set_source_files_properties(targets/cpu_generic.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CONFIG:Release,RelWithDebInfo,>:-O1>
  COMPILE_DEFINITIONS TENON_NO_FORCED_INLINING SKIP_PRECOMPILE_HEADERS ON)

list(JOIN TENON_CONV_TARGETS "," target_list)
set_source_files_properties(attention/dispatch.cpp conv/dispatch.cpp PROPERTIES
  COMPILE_DEFINITIONS "TENON_CPU_TARGETS=${target_list}")

list(JOIN TENON_DECODING_TARGETS "," target_list)
set_source_files_properties(quantized/dispatch.cpp PROPERTIES COMPILE_DEFINITIONS "TENON_CPU_TARGETS=${target_list}")

# Without these, the loops that place pairs in a filter are not vectorised.
set_source_files_properties(targets/cpu_conv.cpp PROPERTIES COMPILE_OPTIONS "-fno-math-errno;-fno-trapping-math")

# The softmax's polynomial needs fused multiply-adds. Its loops are cut by the sizes alone.
set_source_files_properties(targets/cpu_attention.cpp PROPERTIES
  COMPILE_OPTIONS "-ffp-contract=fast;-fno-math-errno;-fno-trapping-math")
if(TENON_QUICK_BUILD)
  # Optimising it takes a minute for each target.
  set(is_portable "$<STREQUAL:$<TARGET_PROPERTY:NAME>,tenon_portable>")
  set_property(SOURCE targets/cpu_attention.cpp APPEND PROPERTY
    COMPILE_OPTIONS "$<${is_portable}:-O0>" "$<${is_portable}:-DTENON_NO_FORCED_INLINING>")
endif()

set(steps bins forms lists pooling search tables voxels)
list(TRANSFORM steps REPLACE "(.+)" "conv/steps/\\1.cpp")
list(APPEND steps quantized/decoding.cpp)
target_sources(tenon_common PRIVATE ${steps})
set(parts tenon_common tenon_io_objects)

function(tenon_cuda_kernels pipeline gpus)
  foreach(element ${ARGN})
    set(part tenon_${pipeline}_${element})
    add_library(${part} OBJECT targets/cuda_${pipeline}.cu)
    tenon_library_part(${part})
    set_target_properties(${part} PROPERTIES CUDA_ARCHITECTURES "${gpus}")
    target_compile_definitions(${part} PRIVATE TENON_ELEMENT=${element})
    if(NOT pipeline MATCHES "hopper|promoted|training")
      tenon_hurry(${part} 0)
    elseif(TENON_QUICK_BUILD)
      tenon_optimise(${part} 0)
    endif()
    list(APPEND parts ${part})
  endforeach()
  set(parts ${parts} PARENT_SCOPE)
endfunction()

if(TENON_CUDA)
  target_sources(tenon_common PRIVATE runtime/cuda_driver.cu targets/cuda_copies.cu targets/cuda_direct.cu
                 targets/cuda_shares.cu)
  target_compile_definitions(tenon_common PRIVATE TENON_WITH_CUDA)
  target_sources(tenon_common PRIVATE conv/steps/cuda_primitives.cu)
  # Without contraction, a search finds the same pairs on both devices.
  set_source_files_properties(${steps} PROPERTIES
    LANGUAGE CUDA COMPILE_OPTIONS "-fmad=false;-Xcompiler=-ffp-contract=off")
  set(elements bfloat16 half tf32 float double either_integer)
  set(generic_gpus ${TENON_CUDA_ARCHITECTURES})
  if(generic_gpus MATCHES "90a")
    target_compile_definitions(tenon_common PRIVATE TENON_WITH_HOPPER)
    tenon_cuda_kernels(hopper 90a-real ${elements} either_fp8)
    tenon_cuda_kernels(promoted 90a-real all)
    tenon_cuda_kernels(training 90a-real bfloat16 half)
    # Hopper runs the generic pipeline only when forced, and can make it from an older GPU's PTX.
    if(generic_gpus MATCHES "(^|;)8[0-9](-virtual)?(;|$)")
      list(FILTER generic_gpus EXCLUDE REGEX "^90a")
    endif()
  endif()
  tenon_cuda_kernels(generic "${generic_gpus}" ${elements})
  tenon_cuda_kernels(scaled "${generic_gpus}" either_fp8)
  set(conv_gpus ${TENON_CUDA_ARCHITECTURES})
  if(TENON_QUICK_BUILD)
    set(conv_gpus ${generic_gpus})
    set_target_properties(tenon_common PROPERTIES CUDA_ARCHITECTURES "${generic_gpus}")
  endif()
  tenon_cuda_kernels(codes "${conv_gpus}" bfloat16 half)
  tenon_cuda_kernels(conv "${conv_gpus}" bfloat16 half float double)
  tenon_cuda_kernels(attention "${conv_gpus}" bfloat16 half float)
endif()

foreach(isa ${TENON_LIBRARY_TARGETS})
  add_library(tenon_${isa} OBJECT targets/cpu.cpp)
  if(isa IN_LIST TENON_CONV_TARGETS)
    target_sources(tenon_${isa} PRIVATE targets/cpu_attention.cpp targets/cpu_conv.cpp)
  endif()
  if(isa IN_LIST TENON_DECODING_TARGETS)
    target_sources(tenon_${isa} PRIVATE targets/cpu_decoding.cpp)
  endif()
  tenon_library_part(tenon_${isa})
  target_compile_options(tenon_${isa} PRIVATE ${TENON_FLAGS_${isa}})
  if(NOT isa IN_LIST TENON_RUN_SETS)
    tenon_hurry(tenon_${isa} 0)
  endif()
  tenon_isolate(isolated tenon_${isa} *entries_for* *cpu_attention_kernels* *cpu_conv_kernels*
                *cpu_decoding_kernels*)
  list(APPEND isolated_objects ${isolated})
endforeach()

# The library exports only read_cloud, so the command links the rest for itself.
set(readers bin cloud cloud_table lzf pcd ply text_cloud text_header text_row)
list(TRANSFORM readers REPLACE "(.+)" "io/\\1.cpp")
target_sources(tenon_common PRIVATE ${readers})
add_library(tenon_io_objects OBJECT io/atomic_file.cpp io/npy.cpp io/npy_header.cpp io/text_lines.cpp)
tenon_library_part(tenon_io_objects)
add_library(tenon_io STATIC EXCLUDE_FROM_ALL $<TARGET_OBJECTS:tenon_io_objects>)
set_target_properties(tenon_io PROPERTIES LINKER_LANGUAGE CXX)
target_include_directories(tenon_io PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})

list(TRANSFORM parts REPLACE "(.+)" "$<TARGET_OBJECTS:\\1>")
add_library(tenon SHARED ${parts} ${isolated_objects})
# For the tests' build on a mock of CUDA's runtime.
set(TENON_OBJECTS ${parts} ${isolated_objects} PARENT_SCOPE)
add_library(tenon::tenon ALIAS tenon)
target_link_libraries(tenon PUBLIC tenon_headers PRIVATE OpenMP::OpenMP_CXX Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(tenon PROPERTIES
  LINKER_LANGUAGE CXX
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
if(TENON_CUDA)
  # The static runtime finds the driver when first used, so the library also loads where there is none.
  target_link_libraries(tenon PRIVATE CUDA::cudart_static)
  target_link_options(tenon PRIVATE "LINKER:--exclude-libs,ALL")
endif()
