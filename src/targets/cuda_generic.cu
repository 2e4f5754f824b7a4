// Compiled once for each TENON_ELEMENT.
#include "targets/entries.hpp"
#include "tenon/kernels/run_gemm.hpp"
#include "tenon/pipeline/generic/routes.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

using tf32 = precision::tf32;

template <>
void generic_gemm_on_cuda<TENON_ELEMENT>(const queue& q, const gemm_problem& problem) {
  run_gemm<TENON_ELEMENT, TENON_ELEMENT, generic_gpu_route>(q, problem);
}

}  // namespace detail
TENON_END_NAMESPACE
