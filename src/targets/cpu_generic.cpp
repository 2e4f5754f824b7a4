// On a CPU the generic pipeline runs only when forced, so one portable copy is enough.
#include "targets/copies.hpp"
#include "targets/entries.hpp"
#include "tenon/kernels/run_gemm.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

generic_entries generic_entries_on_cpu() {
  return {[](const queue& q, const gemm_problem& problem) {
            with_kernel_type(problem.type, [&]<class T>(type_tag<T>) {
              if constexpr (!std::is_same_v<T, either_fp8>)
                run_gemm<T, T, cpu_route<false>>(q, problem);
            });
          },
          prepare_for_generic<cpu_launcher>};
}

}  // namespace detail
TENON_END_NAMESPACE
