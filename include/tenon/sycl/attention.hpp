// Attention on SYCL queues. The library has no SYCL code, so a program brings its own kernels.
#pragma once

#include "tenon/backend/target.hpp"

#ifdef TENON_SYCL_COMPILER
#include "tenon/kernels/attention/kernels.hpp"
#include "tenon/pipeline/pipelines.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

struct sycl_attention_target {
  using launcher = sycl_launcher;
  using pipeline = sycl_route</*Tuned=*/true>;
  static constexpr int widest_for_two_sums = 64;
};

template <class T, int Width>
inline const bool has_sycl_attention = register_sycl_attention(
    matrix_type_of<T>, Width, compile_attention_kernels<T, Width, sycl_attention_target>());

}  // namespace TENON_TARGET
}  // namespace detail

/// Compiles attention on T, for widths up to Width, into the program.
template <class T, int Width>
void compile_attention() {
  static_assert(detail::is_one_of<detail::own_type<T>, float, bfloat16, half> && Width >= 16 &&
                    Width <= detail::widest_attention && (Width & (Width - 1)) == 0,
                "tenon::compile_attention: T must be float, bfloat16 or half, and Width a power of "
                "two from 16 to 256.");
  static_cast<void>(detail::has_sycl_attention<detail::own_type<T>, Width>);
}

TENON_END_NAMESPACE
#endif
