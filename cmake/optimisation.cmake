# How hard the compiler works on code whose speed does not matter.

option(TENON_QUICK_BUILD "Optimise only the library's kernels for this CPU and for Hopper. Not for timing." OFF)

# nvcc passes its own -O to the host compiler last, where it would override a target's.
string(REGEX REPLACE "(^| )(-O[0-3])" "\\1-Xcompiler=\\2" CMAKE_CUDA_FLAGS_RELEASE "${CMAKE_CUDA_FLAGS_RELEASE}")

# Sets the -O of a target's host code.
function(tenon_optimise target level)
  # Optimising code with the sanitizers' checks in it takes several times as long.
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=>-O$<IF:$<CONFIG:Sanitize>,0,${level}>")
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
