// A double 8×8×4 kernel amid other headers' `detail` namespaces, before and after SYCL's.
#include <cstdio>

namespace detail {}
namespace sycl {
inline namespace _V1 {
namespace ext::oneapi::experimental::matrix::detail {}
namespace ext::intel::experimental::matrix::detail {}
}  // namespace _V1
}  // namespace sycl

#include <sycl/detail/core.hpp>
#include <sycl/ext/oneapi/matrix/matrix.hpp>
#include <sycl/usm.hpp>

namespace sycl::ext::oneapi::experimental::cuda::detail {}

using namespace sycl;
using namespace sycl::ext::oneapi::experimental::matrix;
using namespace sycl::ext::intel::experimental::matrix;

static_assert(SYCL_EXT_ONEAPI_MATRIX && SYCL_EXT_ONEAPI_CUDA_TEX_CACHE_READ);

template <class T, use Use, layout Layout>
class kernel_name;

int main() {
  queue q;
  auto* const values = malloc_shared<double>(64, q);
  q.fill(values, 1.0, 64).wait();
  q.parallel_for<kernel_name<precision::tf32, use::a, layout::row_major>>(
       nd_range<1>(1, 1),
       [=](nd_item<1> item) {
         const sub_group sg = item.get_sub_group();
         const auto p =
             address_space_cast<access::address_space::global_space, access::decorated::no>(values);
         joint_matrix<sub_group, double, use::a, 8, 4, layout::row_major> a;
         joint_matrix<sub_group, double, use::b, 4, 8, layout::col_major> b;
         joint_matrix<sub_group, double, use::accumulator, 8, 8> c;
         joint_matrix_load(sg, a, p, 4);
         joint_matrix_load_checked(sg, b, p, 4, 8, 4, 0, 0);
         joint_matrix_fill(sg, c, ext::oneapi::experimental::cuda::ldg(values) - 1);
         joint_matrix_mad(sg, c, a, b, c);
         joint_matrix_apply(sg, c, [](auto& x) { x = sycl::fabs(x); });
         joint_matrix_apply(sg, c, [](auto& x, auto row, auto col) { x += 8 * row + col; });
         joint_matrix_store(sg, c, p, 8, layout::row_major);
       })
      .wait();
  std::printf("4 + 8 * 7 + 7 = %g\n", values[63]);
  free(values, q);
}
