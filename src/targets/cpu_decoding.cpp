// Compiled once for each instruction set that speeds products of codes up.
#include "quantized/dispatch.hpp"
#include "quantized/rounded_product.hpp"

// Dot products add nothing to the exact product.
#ifndef TENON_INT8_DOT
#include "quantized/exact_product.hpp"
#endif

TENON_BEGIN_NAMESPACE
namespace detail {

template <>
decoding_kernels cpu_decoding_kernels<architecture::TENON_CPU_ARCHITECTURE>() {
#ifdef TENON_INT8_DOT
  return {nullptr, rounded_product::run};
#else
  return {exact_product::run, rounded_product::run};
#endif
}

}  // namespace detail
TENON_END_NAMESPACE
