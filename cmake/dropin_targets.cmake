# Gives the drop-in's users the flags for the SYCL targets that TENON_SYCL_TARGETS lists.
function(tenon_name_sycl_targets dropin)
  if(TENON_SYCL_TARGETS)
    string(REPLACE ";" "," targets "${TENON_SYCL_TARGETS}")
    set(flags "$<BUILD_INTERFACE:-fsycl;-fsycl-targets=${targets}>")
    target_compile_options(${dropin} INTERFACE "${flags}")
    target_link_options(${dropin} INTERFACE "${flags}")
  endif()
endfunction()
