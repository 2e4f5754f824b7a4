#include "gemm/sycl_kernels.hpp"

#include "runtime/sycl_registry.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

std::optional<sycl_gemm> find(std::optional<matrix_type> a, matrix_type b) {
  return sycl_registry<sycl_gemm>::find([&](const sycl_gemm& kernels) {
    return kernels.a == a.value_or(kernels.a) && kernels.b == b;
  });
}

}  // namespace

bool register_sycl_gemm(const sycl_gemm& kernels) {
  sycl_registry<sycl_gemm>::add(kernels);
  return true;
}

sycl_gemm sycl_kernels_for(std::optional<matrix_type> a, matrix_type b) {
  auto found = find(a, b);
  if (!found && b == matrix_type::tf32) found = find(matrix_type::fp32, matrix_type::fp32);
  if (found) return *found;
  throw error(
      error_kind::unavailable,
      message("tenon::gemm: this program has no SYCL kernels for ", name_of(a.value_or(b)), " by ",
              name_of(b),
              ". Call tenon::compile_gemm<A, B>() in a file that is compiled with -fsycl."));
}

}  // namespace detail
TENON_END_NAMESPACE
