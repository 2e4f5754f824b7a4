// Compiled once for each TENON_ELEMENT.
#include "conv/dispatch.hpp"
#include "tenon/kernels/conv_kernels.hpp"
#include "tenon/pipeline/gather/group_products.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

template <>
conv_kernels cuda_conv_kernels<TENON_ELEMENT>() {
  return compile_conv_kernels<TENON_ELEMENT, group_gather<TENON_ELEMENT, gpu_launcher, true>>();
}

}  // namespace detail
TENON_END_NAMESPACE
