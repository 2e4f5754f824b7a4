// The tags of SYCL's matrix extension. SYCL's own headers include this one early, so it must not
// include them back.
#pragma once

#include "tenon/core/layout.hpp"
#include "tenon/core/numbers.hpp"

namespace sycl {
inline namespace _V1 {
namespace ext::oneapi::experimental::matrix {

using ::tenon::layout;
using ::tenon::use;
namespace precision = ::tenon::precision;

}  // namespace ext::oneapi::experimental::matrix
}  // namespace _V1
}  // namespace sycl
