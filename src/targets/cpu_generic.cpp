// On a CPU the generic pipeline runs only when forced, so one portable copy is enough.
#include "targets/copies.hpp"
#include "targets/entries.hpp"
#include "tenon/kernels/run_gemm.hpp"
#include "tenon/pipeline/generic/routes.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

namespace {

void multiply_generically(const queue& q, const gemm_problem& problem) {
  // Its tiles would overflow a small thread's stack. A sub-group that follows a barrier gets a
  // large one of its own.
  sub_group_scheduler stacks;
  stacks.run(2, [&](int sub_group) {
    if (sub_group == 0) return stacks.barrier();
    with_kernel_type(problem.type, [&]<class T>(type_tag<T>) {
      if constexpr (!std::is_same_v<T, either_fp8>) run_gemm<T, T, generic_cpu_route>(q, problem);
    });
  });
}

}  // namespace

generic_entries generic_entries_on_cpu() {
  return {multiply_generically, prepare_for_generic<cpu_launcher>};
}

}  // namespace detail
TENON_END_NAMESPACE
