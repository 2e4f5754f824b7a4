// Compiled once for each instruction set.
#include "targets/run_gemm.hpp"

namespace tenon::detail {

template <>
void gemm_on_cpu<architecture::TENON_CPU_ARCHITECTURE>(const queue& q,
                                                       const gemm_problem& problem) {
  run_gemm<cpu_route<true>>(q, problem);
}

}  // namespace tenon::detail
