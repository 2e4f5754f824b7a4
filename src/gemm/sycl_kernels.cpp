#include "gemm/sycl_kernels.hpp"

#include <mutex>
#include <vector>

namespace tenon::detail {
namespace {

struct kernel_list {
  std::mutex mutex;
  std::vector<sycl_gemm> kernels;
};

kernel_list& registry() {
  static kernel_list list;
  return list;
}

std::optional<sycl_gemm> find(std::optional<matrix_type> a, matrix_type b) {
  const std::scoped_lock lock(registry().mutex);
  for (const sycl_gemm& kernels : registry().kernels) {
    if (kernels.a == a.value_or(kernels.a) && kernels.b == b) return kernels;
  }
  return std::nullopt;
}

}  // namespace

bool register_sycl_gemm(const sycl_gemm& kernels) {
  const std::scoped_lock lock(registry().mutex);
  registry().kernels.push_back(kernels);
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

}  // namespace tenon::detail
