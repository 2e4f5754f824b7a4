# How hard the compiler works on code whose speed does not matter.

option(TENON_QUICK_BUILD "Optimise only the library's kernels for this CPU and for Hopper. Not for timing." OFF)

if(TENON_QUICK_BUILD)
  # Most files take longer to read their headers than to compile.
  set(CMAKE_UNITY_BUILD ON)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
  set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
endif()

# Lowers the -O of a target's host code to 1 or 0.
function(tenon_optimise target level)
  set(flag "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=>-O${level}")
  target_compile_options(${target} PRIVATE "$<$<OR:$<CONFIG:Release>,$<EQUAL:${level},0>>:${flag}>")
endfunction()

# In a quick build, does the same, and compiles the target's device code without optimising it.
function(tenon_hurry target level)
  if(NOT TENON_QUICK_BUILD)
    return()
  endif()
  tenon_optimise(${target} ${level})
  target_compile_definitions(${target} PRIVATE TENON_NO_FORCED_INLINING)
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--Ofast-compile=max>)
  endif()
endfunction()
