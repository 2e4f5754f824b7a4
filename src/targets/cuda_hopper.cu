// Compiled once for each TENON_ELEMENT, for sm_90a alone.
#include "targets/entries.hpp"
#include "tenon/kernels/run_gemm.hpp"
#include "tenon/pipeline/hopper/pipeline.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

using tf32 = precision::tf32;

/// With no generic pipeline to fall back on: the caller has made sure that this one suits.
struct hopper_route {
  template <class Call>
  static void run(const queue& q, const Call& call) {
    if (!run_hopper_pipeline(q, call)) throw_not_compiled_for(q.info(), "tenon::gemm");
  }
};

}  // namespace

template <>
void gemm_on_hopper<TENON_ELEMENT>(const queue& q, const gemm_problem& problem) {
  run_gemm<TENON_ELEMENT, TENON_ELEMENT, hopper_route>(q, problem);
}

}  // namespace detail
TENON_END_NAMESPACE
