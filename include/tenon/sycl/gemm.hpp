// tenon::gemm on SYCL queues. The library has no SYCL code, so a program brings its own kernels.
#pragma once

#include "tenon/kernels/run_gemm.hpp"
#include "tenon/pipeline/common/repack.hpp"
#include "tenon/pipeline/pipelines.hpp"

#ifdef TENON_SYCL_COMPILER
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

template <class T>
dynamic_matrix pack_on_sycl(const queue& q, const dynamic_matrix& b) {
  operand_copy memory(q);
  const auto bits = make_operand<false>(dynamic_view<const unsigned_of_size<sizeof(T)>>{b});
  const copy_form form{false, bits.k_major, false};
  return as_operand(repack<sycl_launcher, false>(q, memory, {0, b.first.cols, b.first.rows}, bits,
                                                 form, b.first.type),
                    form);
}

template <class A, class B>
inline const bool has_sycl_gemm =
    register_sycl_gemm({matrix_type_of<A>, matrix_type_of<B>, run_gemm<A, B, sycl_route<true>>,
                        run_gemm<A, B, sycl_route<false>>, pack_on_sycl<stored_type<B>>});

}  // namespace TENON_TARGET
}  // namespace detail

/// Compiles the kernels for A by B into the program, for every SYCL queue and from its start. A
/// call of gemm with typed views does so by itself.
template <class A, class B = A>
void compile_gemm() {
  static_assert(detail::multiplies<detail::own_type<A>, detail::own_type<B>>,
                "tenon::compile_gemm: A and B must both be double, float, tf32, bfloat16 or half, "
                "or both 8-bit integers, or both fp8.");
  static_cast<void>(detail::has_sycl_gemm<detail::own_type<A>, detail::own_type<B>>);
  // A column-major D swaps the operands.
  static_cast<void>(detail::has_sycl_gemm<detail::own_type<B>, detail::own_type<A>>);
}

TENON_END_NAMESPACE
#endif
