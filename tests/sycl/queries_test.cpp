// Both queries, and the sub-groups that programs ask for by name.
#include <gtest/gtest.h>

#include <sycl/ext/oneapi/matrix/matrix-intel.hpp>
#include <sycl/sycl.hpp>
#include <tenon/tiles.hpp>
#include <vector>

#include "support/expect.hpp"

namespace {

namespace tiles = sycl::ext::oneapi::experimental::matrix;
using sycl::ext::oneapi::bfloat16;
using sycl::ext::oneapi::experimental::architecture;
using tenon::test::matrix;
using tenon::test::test_queue;
using tiles::layout;
using tiles::use;

template <architecture Arch, class T, class Sum, int M, int N, int K>
constexpr bool best_is() {
  using best = tiles::matrix_params<Arch, T, T, Sum>;
  using checked = tiles::matrix_params<Arch, T, T, Sum, Sum, M, N, K>;
  return best::M == M && best::N == N && best::K == K &&
         std::is_same_v<
             typename checked::template joint_matrix_b<sycl::sub_group, layout::row_major>,
             tiles::joint_matrix<sycl::sub_group, T, use::b, K, N, layout::row_major>>;
}

static_assert(best_is<architecture::intel_cpu_spr, std::int8_t, std::int32_t, 16, 16, 64>());
static_assert(best_is<architecture::intel_gpu_dg2_g11, sycl::half, float, 8, 8, 16>());
static_assert(best_is<architecture::intel_gpu_pvc, bfloat16, float, 8, 16, 16>());
static_assert(best_is<architecture::intel_gpu_ptl_h, tiles::precision::tf32, float, 8, 16, 8>());
static_assert(best_is<architecture::nvidia_gpu_sm_70, sycl::half, float, 16, 16, 16>());
static_assert(best_is<architecture::nvidia_gpu_sm_90a, double, double, 8, 8, 4>());
static_assert(best_is<architecture::amd_gpu_gfx90a, double, double, 16, 16, 4>());
static_assert(tiles::matrix_params<architecture::intel_cpu_spr, bfloat16, bfloat16, float, float, 7,
                                   13, 32>::N == 13);

template <class T>
using stored = std::conditional_t<std::is_same_v<T, tiles::precision::tf32>, float, T>;

/// The calls are found by their arguments alone, and the kernel's type has an enum in it.
template <class A, class B, class C, class D, int M, int N, int K, int Lanes, layout Order>
struct product {
  const stored<A>* a;
  const stored<B>* b;
  D* d;

  [[sycl::reqd_sub_group_size(Lanes)]] void operator()(sycl::nd_item<1> item) const {
    const sycl::sub_group sg = item.get_sub_group();
    tiles::joint_matrix<sycl::sub_group, A, use::a, M, K, Order> left;
    tiles::joint_matrix<sycl::sub_group, B, use::b, K, N, Order> right;
    tiles::joint_matrix<sycl::sub_group, C, use::accumulator, M, N> ones;
    tiles::joint_matrix<sycl::sub_group, D, use::accumulator, M, N> sum;
    joint_matrix_load(sg, left, a, K);
    joint_matrix_load(sg, right, b, N);
    joint_matrix_fill(sg, ones, 1);
    joint_matrix_mad(sg, sum, left, right, ones);
    joint_matrix_store(sg, sum, d, N, Order);
  }
};

template <class A, class B, class C, class D, int M, int N, int K, int Lanes>
void check_product() {
  const auto small = [](int seed) {
    return
        [seed](auto row, auto col) { return std::abs(tenon::test::whole_numbers(seed)(row, col)); };
  };
  const matrix<stored<A>> a(M, K, small(1));
  const matrix<stored<B>> b(K, N, small(2));
  matrix<D> d(M, N, tenon::test::all(0));
  tenon::sycl_queue(test_queue())
      .parallel_for(sycl::nd_range<1>(Lanes, Lanes),
                    product<A, B, C, D, M, N, K, Lanes, layout::row_major>{
                        a.view().data, b.view().data, d.view().data})
      .wait_and_throw();
  EXPECT_TRUE(holds(d, [&](auto row, auto col) { return product_of(a, b, K)(row, col) + 1; }))
      << M << "x" << N << "x" << K << " on " << Lanes;
}

std::vector<tiles::combination> listed() {
  return tenon::sycl_queue(test_queue())
      .get_device()
      .get_info<sycl::ext::oneapi::experimental::info::device::matrix_combinations>();
}

/// The conformance suite runs all that Tenon's own list names, so each entry here must be one of
/// those, or that with 8 columns.
TEST(dropin_queries, list_only_what_works) {
  const std::vector<tiles::combination> list = listed();
  const std::vector<tenon::combination> own = tenon::matrix_combinations(test_queue());
  ASSERT_GE(list.size(), 15U);
  for (const tiles::combination& c : list) {
    const auto same = [](tiles::matrix_type type, tenon::matrix_type other) {
      return static_cast<int>(type) == static_cast<int>(other);
    };
    EXPECT_LE(c.atype, tiles::matrix_type::uint64);
    EXPECT_EQ(c.max_msize + c.max_nsize + c.max_ksize, 0U);
    EXPECT_TRUE(std::ranges::any_of(own, [&](const tenon::combination& o) {
      return same(c.atype, o.atype) && same(c.btype, o.btype) && same(c.ctype, o.ctype) &&
             same(c.dtype, o.dtype) && c.msize == o.msize && (c.nsize == o.nsize || c.nsize == 8) &&
             c.ksize == o.ksize;
    }));
  }
  EXPECT_EQ(list.front().atype, tiles::matrix_type::bf16);
  EXPECT_EQ(list.front().dtype, tiles::matrix_type::fp32);
  check_product<bfloat16, bfloat16, float, float, 8, 8, 16, 8>();
  check_product<sycl::half, sycl::half, sycl::half, sycl::half, 8, 8, 16, 8>();
  check_product<std::uint8_t, std::int8_t, std::int32_t, std::int32_t, 8, 8, 32, 8>();
  check_product<tiles::precision::tf32, tiles::precision::tf32, float, float, 8, 8, 8, 8>();
}

TEST(dropin_queries, begin_with_the_size_that_a_kernel_gets_unasked) {
  const tenon::buffer<std::size_t> size(test_queue(), 1);
  tenon::sycl_queue(test_queue())
      .parallel_for(sycl::nd_range<1>(64, 64),
                    [out = size.data()](sycl::nd_item<1> item) {
                      *out = item.get_sub_group().get_max_local_range()[0];
                    })
      .wait_and_throw();
  EXPECT_EQ(listed().front().nsize, size.to_host().front());
}

TEST(dropin_queries, tiles_work_on_the_smallest_and_the_largest_sub_groups) {
  check_product<bfloat16, bfloat16, float, float, 3, 4, 6, 4>();
  check_product<float, float, float, float, 2, 70, 66, 64>();
}

}  // namespace
