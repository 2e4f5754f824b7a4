// Every kind of call on shapes that Intel's hardware has, on shapes that it lacks, and on a mix.
#include <sycl/sycl.hpp>
#include <tenon/matrix/slice.hpp>

using namespace sycl::ext::intel::experimental::matrix;
using sycl::sub_group;
using sycl::ext::oneapi::bfloat16;

template <class T, class Stored, class Sum, int M, int N, int K>
struct probe {
  Stored* in;
  Sum* out;
  std::size_t stride;

  void operator()(sycl::nd_item<1> item) const {
    const sub_group sg = item.get_sub_group();
    joint_matrix<sub_group, T, use::a, M, K, layout::row_major> a;
    joint_matrix<sub_group, T, use::b, K, N, layout::ext_intel_packed> b;
    joint_matrix<sub_group, Sum, use::accumulator, M, N> c, d;
    joint_matrix<sub_group, Stored, use::a, M, N, layout::row_major> again;
    joint_matrix_load(sg, a, in, stride);
    joint_matrix_load_checked(sg, b, in, stride, stride, stride, 0, 0);
    joint_matrix_fill(sg, c, 1);
    joint_matrix_mad(sg, d, a, b, c);
    joint_matrix_apply(sg, d, [](Sum& x, std::size_t row, std::size_t /*col*/) { x += row; });
    sycl::ext::oneapi::detail::get_wi_data(sg, d)[0] *= 2;
    // Once by whole instruction shapes, and once across them.
    joint_matrix<sub_group, Sum, use::accumulator, 8, 16> part;
    tenon::joint_matrix_extract<0, 0>(sg, d, part);
    tenon::joint_matrix_insert<M - 8, (N - 16) / 2>(sg, part, d);
    joint_matrix_copy(sg, d, again);
    joint_matrix_store(sg, again, in, stride);
    joint_matrix_store(sg, d, out, stride, layout::row_major);
  }
};

void submit(sycl::queue& q, const sycl::nd_range<1>& range) {
  q.parallel_for(range, probe<bfloat16, bfloat16, float, 16, 32, 32>{});
  q.parallel_for(range, probe<std::int8_t, std::int8_t, std::int32_t, 8, 16, 64>{});
  q.parallel_for(range, probe<sycl::half, sycl::half, float, 8, 16, 16>{});
  q.parallel_for(range, probe<precision::tf32, float, float, 8, 16, 8>{});
  q.parallel_for(range, probe<float, float, float, 8, 16, 4>{});
  q.parallel_for(range, probe<bfloat16, bfloat16, float, 19, 21, 6>{});
}
