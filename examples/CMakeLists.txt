foreach(name product ragged_gemm quantised_gemm fused_mlp layer_norm fused_epilogue embedding_layer
        attention gated_mlp log_sum_exp)
  add_executable(example_${name})
  tenon_configure(example_${name})
  tenon_hurry(example_${name} 1)
  tenon_kernel_sources(example_${name} ${name}.cpp)
  add_test(NAME example.${name} COMMAND example_${name})
endforeach()

add_executable(example_mxfp4 mxfp4.cpp)
tenon_configure(example_mxfp4)
tenon_hurry(example_mxfp4 0)
target_link_libraries(example_mxfp4 PRIVATE tenon)
add_test(NAME example.mxfp4 COMMAND example_mxfp4)
