// Compiled once for each width of vector.
#include "conv/dispatch.hpp"
#include "tenon/kernels/conv_kernels.hpp"
#include "tenon/pipeline/gather/cpu_products.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

template <>
conv_kernels cpu_conv_kernels<architecture::TENON_CPU_ARCHITECTURE>(matrix_type type) {
  return with_conv_type(
      type, []<class T>(type_tag<T>) { return compile_conv_kernels<T, cpu_gather<T>>(); });
}

}  // namespace detail
TENON_END_NAMESPACE
