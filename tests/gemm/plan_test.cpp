// gemm_plan and packed_matrix, beyond the products that the property tests check.
#include <gtest/gtest.h>

#include <memory>

#include "support/allocations.hpp"
#include "support/errors.hpp"
#include "support/expect.hpp"
#include "tenon/gemm_plan.hpp"

namespace tenon::test {
namespace {

class plan : public testing::Test {
 protected:
  static constexpr index_t k = 4099;
  const queue& q = test_queue();
  const matrix<half> a{4, k, [](index_t row, index_t) { return row + 1; }};
  const matrix<half> b{k, 5, all(1)};
  matrix<float> d{4, 5, all(9)};

  static auto product() {
    return [](index_t row, index_t) { return (row + 1) * k; };
  }
};

TEST_F(plan, says_why_it_cannot_run) {
  gemm_plan bad(q, a.view(), a.view(), d.view());
  EXPECT_FALSE(bad.can_run());
  EXPECT_EQ(bad.why_not(),
            "tenon::gemm_plan: A is 4 x 4099 and B is 4 x 4099, but A needs as many columns as B "
            "has rows.");
  EXPECT_TRUE(fails_with("as many columns", [&] { bad.workspace_bytes(); }));
  EXPECT_TRUE(fails_with("as many columns", [&] { bad.initialize(); }));
  EXPECT_TRUE(fails_with("as many columns", [&] { bad.run(); }));
}

TEST_F(plan, writes_nothing_until_it_runs_and_reads_the_values_of_that_time) {
  gemm_plan first(q, a.view(), b.view(), d.view(), {.beta = 1, .c = d.view()});
  EXPECT_TRUE(first.can_run());
  EXPECT_EQ(first.why_not(), "");
  EXPECT_TRUE(fails_with("initialize() first", [&] { first.run(); }));
  first.initialize();
  EXPECT_TRUE(holds(d, all(9)));
  first.run();
  q.copy(b.view().data, matrix<half>(k, 5, all(2)).view().data, 5 * k);
  gemm_plan moved = std::move(first);
  moved.run();
  EXPECT_TRUE(holds(d, [](index_t row, index_t col) { return 9 + 3 * product()(row, col); }));
}

TEST_F(plan, refuses_a_bad_workspace) {
  gemm_plan split(q, a.view(), b.view(), d.view(), {.splits = 4});
  const std::size_t bytes = split.workspace_bytes();
  const buffer<float> memory(q, bytes);
  EXPECT_TRUE(
      fails_with("workspace_bytes() is", [&] { split.initialize(memory.data(), bytes - 1); }));
  EXPECT_TRUE(fails_with("pointer is null", [&] { split.initialize(nullptr, bytes); }));
  EXPECT_TRUE(
      fails_with("the workspace overlaps D", [&] { split.initialize(d.view().data, bytes); }));
  EXPECT_TRUE(holds(d, all(9)));
}

TEST_F(plan, allocates_nothing_when_it_runs) {
  if (!counts_allocations()) GTEST_SKIP() << "a sanitizer has replaced the allocator";
  const matrix<std::int32_t> rows(4, 1, [](index_t row, index_t) { return row; });
  const index_list list{rows.view().data, 4};
  std::vector<gemm_plan> plans;
  plans.emplace_back(q, a.view(), b.view(), d.view(),
                     gemm_options{.gather_a = list, .scatter_d = list, .splits = 4});
  plans.emplace_back(q, a.view(), packed_matrix(q, b.view()), d.view());
  plans.emplace_back(q, std::vector<gemm_operands>{{a.view(), b.view(), d.view()}});
  for (gemm_plan& one : plans) {
    one.initialize();
    // The first run may start threads and load kernels.
    one.run();
    const std::size_t before = allocations_so_far();
    one.run();
    EXPECT_EQ(allocations_so_far(), before);
    EXPECT_TRUE(holds(d, product()));
  }
}

TEST_F(plan, is_not_needed_for_a_repeated_call_on_a_cpu_to_allocate_nothing) {
  if (!counts_allocations()) GTEST_SKIP() << "a sanitizer has replaced the allocator";
  if (q.kind() != device_kind::cpu) GTEST_SKIP() << "needs a CPU";
  for (const int splits : {1, 4}) {
    gemm(q, a.view(), b.view(), d.view(), {.splits = splits});
    const std::size_t before = allocations_so_far();
    gemm(q, a.view(), b.view(), d.view(), {.splits = splits});
    EXPECT_EQ(allocations_so_far(), before) << splits;
    EXPECT_TRUE(holds(d, product()));
  }
}

TEST_F(plan, stays_inside_its_operands_if_the_indices_change) {
  const buffer<std::int64_t> from(q, {0, 1, 2, 3}), to(q, {0, 1, 2, 3});
  const matrix<half> aligned(4, 64, all(1)), ones(64, 5, all(1));
  const matrix<float> scales(4, 1, all(2));
  for (const pipeline_choice pipeline : {pipeline_choice::automatic, pipeline_choice::generic}) {
    const std::vector<std::int64_t> good{0, 1, 2, 3}, bad_from{-1, 1, 1LL << 40, 3},
        bad_to{0, 1, 2, 4};
    matrix<float> result(4, 5, {8, 1}, all(9));
    q.copy(from.data(), good.data(), 4);
    q.copy(to.data(), good.data(), 4);
    gemm_plan indexed(q, aligned.view(), ones.view(), result.view(),
                      {.beta = 1,
                       .c = result.view(),
                       .pipeline = pipeline,
                       .scale_a = scales.view(),
                       .gather_a = index_list{from.data(), 4},
                       .scatter_d = index_list{to.data(), 4}});
    indexed.initialize();
    q.copy(from.data(), bad_from.data(), 4);
    q.copy(to.data(), bad_to.data(), 4);
    indexed.run();
    EXPECT_TRUE(holds(result, [](index_t row, index_t) { return row == 1 ? 137 : 9; }));
  }
}

TEST_F(plan, keeps_its_packed_matrix_alive) {
  auto weights = std::make_unique<matrix<half>>(k, 5, all(1));
  auto packed = std::make_unique<packed_matrix>(q, weights->view());
  EXPECT_EQ(std::tuple(packed->rows(), packed->cols(), packed->type()),
            std::tuple(k, 5, matrix_type::fp16));
  gemm_plan layer(q, a.view(), *packed, d.view());
  weights.reset();
  packed.reset();
  layer.initialize();
  layer.run();
  EXPECT_TRUE(holds(d, product()));
}

TEST_F(plan, survives_running_out_of_memory) {
  const matrix_view<half> vast{b.view().data, 1 << 24, 1 << 24, 0, 0};
  EXPECT_TRUE(fails_with("", [&] { packed_matrix(q, vast); }, error_kind::out_of_memory));
  if (q.kind() == device_kind::cuda && q.info().instruction_set == "sm_90") {
    // Strides of 0 need a repacked copy.
    const buffer<float> wide(q, 1 << 24);
    const matrix_view<half> row{b.view().data, 1, 1 << 24, 0, 0};
    const matrix_view<float> result{wide.data(), 1, 1 << 24};
    EXPECT_TRUE(fails_with("", [&] { gemm(q, row, vast, result); }, error_kind::out_of_memory));
    EXPECT_TRUE(fails_with(
        "", [&] { gemm_plan(q, row, vast, result).initialize(); }, error_kind::out_of_memory));
  }
  gemm(q, a.view(), b.view(), d.view());
  EXPECT_TRUE(holds(d, product()));
}

/// Sizing reads no memory, so one allocation can stand for the operands of many shapes.
TEST_F(plan, needs_at_most_64_mib_on_a_gpu_beyond_repacked_operands) {
  if (q.kind() == device_kind::cpu) GTEST_SKIP() << "needs a GPU";
  constexpr index_t room = index_t{1} << 29;
  const buffer<std::byte> memory(q, 3 * room);
  for (const auto& [m, n, depth] : {std::array<index_t, 3>{256, 256, 65536},
                                    {1024, 1024, 32768},
                                    {4096, 4096, 4096},
                                    {16, 8192, 8192},
                                    {4095, 4097, 4093}}) {
    for (const matrix_type type : {matrix_type::bf16, matrix_type::fp64, matrix_type::sint8}) {
      for (const int splits : {0, 1000}) {
        const gemm_plan sized(q, {memory.data(), type, m, depth, depth, 1},
                              any_const_view{memory.data() + room, type, depth, n, 1, depth},
                              {memory.data() + 2 * room, matrix_type::fp32, m, n, n, 1},
                              {.splits = splits});
        const std::size_t copies =
            depth % 16 == 0 ? 0 : (m + n) * detail::round_up(depth, 128) * size_of(type);
        EXPECT_LE(sized.workspace_bytes(), (std::size_t{64} << 20) + copies)
            << m << " x " << n << " x " << depth;
      }
    }
  }
}

}  // namespace
}  // namespace tenon::test
