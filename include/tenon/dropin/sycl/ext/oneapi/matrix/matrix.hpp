// SYCL's matrix extensions, on Tenon's tiles. The calls are Tenon's own and not wrappers, so no mix
// of `using namespace` and argument-dependent lookup can make one ambiguous.
#pragma once

// Programs count on DPC++'s header to bring this one.
#include <sycl/builtins.hpp>

#include "tenon/dropin/detail/queries.hpp"
#include "tenon/dropin/detail/work_item_data.hpp"
#include "tenon/dropin/sycl/ext/oneapi/experimental/cuda/builtins.hpp"
#include "tenon/dropin/sycl/ext/oneapi/matrix/matrix-unified-utils.hpp"
#include "tenon/matrix/load_store.hpp"
#include "tenon/matrix/mad.hpp"
#include "tenon/matrix/sycl_arguments.hpp"

namespace sycl {
inline namespace _V1 {

namespace ext::oneapi::experimental::matrix {

using ::tenon::joint_matrix;
using ::tenon::joint_matrix_apply;
using ::tenon::joint_matrix_copy;
using ::tenon::joint_matrix_fill;
using ::tenon::joint_matrix_load;
using ::tenon::joint_matrix_mad;
using ::tenon::joint_matrix_prefetch;
using ::tenon::joint_matrix_store;
using ::tenon::round_to_tf32;

}  // namespace ext::oneapi::experimental::matrix

namespace ext::oneapi::detail {

using ::tenon::detail::get_wi_data;

}  // namespace ext::oneapi::detail

namespace ext::intel::experimental::matrix {

using namespace ::sycl::ext::oneapi::experimental::matrix;
using ::tenon::joint_matrix_fill_checked;
using ::tenon::joint_matrix_load_checked;
using ::tenon::joint_matrix_store_checked;

}  // namespace ext::intel::experimental::matrix

}  // namespace _V1
}  // namespace sycl
