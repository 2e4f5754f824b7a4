// SYCL's read-only loads.
#pragma once

#include "tenon/matrix/ldg.hpp"
#include "tenon/matrix/sycl_arguments.hpp"

#define SYCL_EXT_ONEAPI_CUDA_TEX_CACHE_READ 1

namespace sycl {
inline namespace _V1 {
namespace ext::oneapi::experimental::cuda {

using ::tenon::ldg;

}  // namespace ext::oneapi::experimental::cuda
}  // namespace _V1
}  // namespace sycl
