# Building the SYCL tests and benchmarks with the icpx in TENON_SYCL_PREFIX, beside the project's own
# compiler. Each version has its own folder.
include_guard(GLOBAL)

get_filename_component(version ${TENON_SYCL_PREFIX} NAME)
set(TENON_SYCL_OUTPUT ${PROJECT_BINARY_DIR}/sycl-${version} CACHE INTERNAL "")
set(TENON_SYCL_ENVIRONMENT
    LD_LIBRARY_PATH=${TENON_SYCL_PREFIX}/lib OCL_ICD_VENDORS=${TENON_SYCL_PREFIX}/etc/OpenCL/vendors CACHE INTERNAL "")
set(TENON_ICPX ${CMAKE_COMMAND} -E env ${TENON_SYCL_ENVIRONMENT} ${TENON_SYCL_PREFIX}/bin/icpx -fsycl CACHE INTERNAL "")
set(TENON_FOR_NVIDIA -fsycl-targets=nvidia_gpu_sm_90 -Wno-unknown-cuda-version CACHE INTERNAL "")
file(MAKE_DIRECTORY ${TENON_SYCL_OUTPUT})

# Further arguments are flags. With DPCPP_HEADERS among them, the drop-in is left out.
function(tenon_sycl_object name source)
  cmake_parse_arguments(PARSE_ARGV 2 arg DPCPP_HEADERS "" "")
  set(flags -std=c++20 -fPIC -Wall -Wextra -I${PROJECT_SOURCE_DIR}/include ${arg_UNPARSED_ARGUMENTS})
  if(NOT arg_DPCPP_HEADERS)
    list(PREPEND flags -I${PROJECT_SOURCE_DIR}/include/tenon/dropin)
  endif()
  if(TENON_WARNINGS_AS_ERRORS)
    list(APPEND flags -Werror)
  endif()
  if(TENON_QUICK_BUILD)
    list(APPEND flags -Xarch_host -DTENON_NO_FORCED_INLINING)
  endif()
  set(object ${TENON_SYCL_OUTPUT}/${name}.o)
  add_custom_command(OUTPUT ${object} DEPENDS ${source} DEPFILE ${object}.d COMMENT "Building SYCL object ${name}"
    # Only the kernels are worth optimising.
    COMMAND ${TENON_ICPX} -O2 -Xarch_host -O0 ${flags} -MD -MF ${object}.d -c ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${object}
    VERBATIM)
endfunction()

# Links objects to NAME.so, as the target sycl_NAME. With NVIDIA, the cubins go to the folder NAME
# beside the programs.
function(tenon_sycl_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg NVIDIA "" "")
  list(TRANSFORM arg_UNPARSED_ARGUMENTS REPLACE "(.+)" "${TENON_SYCL_OUTPUT}/\\1.o" OUTPUT_VARIABLE objects)
  set(module ${TENON_SYCL_OUTPUT}/${name}.so)
  set(link ${TENON_ICPX} -O2 -shared -static-intel ${objects} -o ${module})
  if(arg_NVIDIA)
    set(link ${PROJECT_SOURCE_DIR}/scripts/link_sycl_for_nvidia.sh ${CUDAToolkit_LIBRARY_ROOT}
             ${CMAKE_CURRENT_BINARY_DIR}/${name} ${link} ${TENON_FOR_NVIDIA})
    if(TENON_QUICK_BUILD)
      list(APPEND link -Xcuda-ptxas -O0)
    endif()
  else()
    # So that a kernel is compiled for the device only when it is launched.
    list(APPEND link -fsycl-device-code-split=per_kernel)
  endif()
  add_custom_command(OUTPUT ${module} DEPENDS ${objects} COMMAND ${link} COMMENT "Linking SYCL module ${name}" VERBATIM)
  add_custom_target(sycl_${name} DEPENDS ${module})
endfunction()
