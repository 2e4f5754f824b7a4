// Small kernels for Intel's GPU compiler. With TENON_TEST_ONE_SHAPE, DPC++'s headers take them too.
#include <cstdint>
#include <sycl/sycl.hpp>

namespace shape_probes {

namespace oneapi = sycl::ext::oneapi::experimental;
namespace intel = sycl::ext::intel::experimental;
using namespace oneapi::matrix;
using sycl::sub_group;
using sycl::ext::oneapi::bfloat16;

template <class T>
auto global(T* pointer) {
  return sycl::address_space_cast<sycl::access::address_space::global_space,
                                  sycl::access::decorated::no>(pointer);
}

template <class T, class Stored, class Sum, int M, layout Layout = layout::row_major>
struct one_product {
  Stored *left, *right;
  Sum* out;
  std::size_t stride;

  void operator()(sycl::nd_item<1> item) const {
    constexpr int depth = 32 / sizeof(Stored);
    const sub_group sg = item.get_sub_group();
    joint_matrix<sub_group, T, use::a, M, depth, Layout> a;
    joint_matrix<sub_group, T, use::b, depth, 16, Layout> b;
    joint_matrix<sub_group, Sum, use::accumulator, M, 16> sums;
    joint_matrix_fill(sg, sums, Sum{});
    joint_matrix_load(sg, a, global(left), stride);
    joint_matrix_load(sg, b, global(right), stride);
    joint_matrix_mad(sg, sums, a, b, sums);
    joint_matrix_store(sg, sums, global(out), stride, Layout);
  }
};

struct hinted {
  bfloat16* in;
  float* out;
  std::size_t size;

  void operator()(sycl::nd_item<1> item) const {
    const sub_group sg = item.get_sub_group();
    using uncached = intel::cache_control<intel::cache_mode::uncached, oneapi::cache_level::L1,
                                          oneapi::cache_level::L2>;
    const oneapi::annotated_ptr passing{in, oneapi::properties{intel::read_hint<uncached>}};
    joint_matrix<sub_group, bfloat16, use::a, 8, 16, layout::row_major> a;
    joint_matrix<sub_group, bfloat16, use::b, 16, 16, layout::row_major> b;
    joint_matrix<sub_group, float, use::accumulator, 8, 16> sums;
    // Intel's own tests declare such a one.
    [[maybe_unused]] joint_matrix<sub_group, float, use::accumulator, 8, 16, layout::row_major> odd;
    joint_matrix_prefetch<8, 32>(sg, in, size, layout::row_major,
                                 oneapi::properties{oneapi::prefetch_hint_L1});
    joint_matrix_fill(sg, sums, 0);
    intel::matrix::joint_matrix_load_checked(sg, a, passing, size, size, size, 0, 0);
    intel::matrix::joint_matrix_load_checked(sg, b, global(in), size, size, size, 8, 0);
    joint_matrix_mad(sg, sums, a, b, sums);
    intel::matrix::joint_matrix_store_checked(sg, sums, global(out), size, layout::row_major, size,
                                              size, 0, 0);
  }
};

void submit(sycl::queue& q, const sycl::nd_range<1>& range) {
  q.parallel_for(range, one_product<bfloat16, bfloat16, float, 8>{});
#ifndef TENON_TEST_ONE_SHAPE
  q.parallel_for(range, one_product<bfloat16, bfloat16, float, 1>{});
  q.parallel_for(range, one_product<sycl::half, sycl::half, float, 3, layout::col_major>{});
  q.parallel_for(range, one_product<std::int8_t, std::int8_t, std::int32_t, 4>{});
  q.parallel_for(range, one_product<precision::tf32, float, float, 8>{});
  q.parallel_for(range, one_product<precision::tf32, float, float, 8, layout::col_major>{});
  q.parallel_for(range, hinted{});
#endif
}

}  // namespace shape_probes
