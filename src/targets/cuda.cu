// Compiled once for each TENON_ELEMENT.
#include "targets/run_gemm.hpp"

namespace tenon::detail {

template <>
void gemm_on_cuda<matrix_type_of<TENON_ELEMENT>>(const queue& q, const gemm_problem& problem,
                                                 pipeline_choice pipeline) {
  if (pipeline == pipeline_choice::generic) {
    run_gemm_as<TENON_ELEMENT, gpu_route<false>>(q, problem);
  } else {
    run_gemm_as<TENON_ELEMENT, gpu_route<true>>(q, problem);
  }
}

}  // namespace tenon::detail
