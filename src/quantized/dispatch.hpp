// The choice among the compiled micro-kernels for codes.
#pragma once

#include "tenon/pipeline/cpu/decoding.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// `exact` is null if the instruction set adds only dot products to a plainer one.
struct decoding_kernels {
  void (*exact)(const code_product& product);
  void (*rounded)(const code_product& product);
};

template <architecture Arch>
decoding_kernels cpu_decoding_kernels();

}  // namespace detail
TENON_END_NAMESPACE
