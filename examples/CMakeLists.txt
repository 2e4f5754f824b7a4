foreach(name product ragged_gemm quantised_gemm fused_mlp layer_norm fused_epilogue embedding_layer
        attention gated_mlp log_sum_exp)
  add_executable(example_${name})
  tenon_configure(example_${name})
  tenon_hurry(example_${name} 1)
  tenon_kernel_sources(example_${name} ${name}.cpp)
  add_test(NAME example.${name} COMMAND example_${name})
endforeach()
