// The CPU's two uses of AMX, on its model: the pipeline's engine, and the fall-back when Linux
// refuses.
#include <tenon/tenon.hpp>

#include "matrix/models/amx.hpp"
#include "support/expect.hpp"

namespace tenon::test {
namespace {

template <bool Permitted>
struct route {
  template <class A, class B, class... Arguments>
  static void run(const queue& q, const Arguments&... arguments) {
    detail::run_cpu_pipeline<A, B, amx_model<Permitted>>(q, arguments...);
  }
};

struct store {
  matrix_view<float> d;
  template <class Group>
  void operator()(Group& group, block_accumulator<Group>& sum, const block_tile& /*tile*/) const {
    block_store(group, sum, d);
  }
};

template <bool Permitted>
void check_pipeline() {
  constexpr index_t m = 45, n = 70, k = 601;
  for (const bool by_rows : {true, false}) {
    const matrix<bfloat16> a(m, k, by_rows ? placement{k, 1} : placement{1, m}, whole_numbers(1));
    const matrix<bfloat16> b(k, n, by_rows ? placement{n, 1} : placement{1, k}, whole_numbers(2));
    matrix<float> d(m, n, all(0));
    for_each_tile(test_queue(), tile_schedule{m, n, k}, a.view(), b.view(),
                  gemm_body{store{d.view()}}, route<Permitted>{});
    EXPECT_TRUE(holds(d, product_of(a, b, k)));
  }
}

TEST(amx, pipeline_is_right_on_the_model) { check_pipeline<true>(); }
TEST(amx, pipeline_falls_back_when_refused) { check_pipeline<false>(); }

TEST(amx, tiles_fall_back_when_refused) {
  using item = model_item<detail::cpu_tiles<amx_model<false>>, 1>;
  using group = basic_sub_group<item>;
  const group sg(item{0, 0});
  joint_matrix<group, std::uint8_t, use::a, 16, 64, layout::row_major> a;
  joint_matrix<group, std::int8_t, use::b, 64, 16, layout::ext_intel_packed> b;
  joint_matrix<group, std::int32_t, use::accumulator, 16, 16> sum;
  joint_matrix_fill(sg, a, 255);
  joint_matrix_fill(sg, b, -128);
  joint_matrix_fill(sg, sum, 1);
  joint_matrix_mad(sg, sum, a, b, sum);
  joint_matrix_apply(sg, sum, [](std::int32_t& x) { EXPECT_EQ(x, 1 - 64 * 255 * 128); });
}

}  // namespace
}  // namespace tenon::test
