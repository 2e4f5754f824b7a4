// On a CPU the generic pipeline runs only when forced, so one portable copy is enough.
#include "targets/run_gemm.hpp"

namespace tenon::detail {

void generic_gemm_on_cpu(const queue& q, const gemm_problem& problem) {
  run_gemm<cpu_route<false>>(q, problem);
}

}  // namespace tenon::detail
