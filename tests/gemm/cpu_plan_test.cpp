// A CPU's plans, for machines that the tests do not run on.
#include <gtest/gtest.h>

#include "support/dice.hpp"
#include "tenon/pipeline/cpu/pipeline.hpp"

namespace tenon::test {
namespace {

using detail::cpu_plan;
using detail::plan_for_cpu;

struct random_case {
  device_info cpu;
  tile_schedule schedule;
  detail::cpu_work work;
};

template <class Microkernel>
random_case roll_case(dice& roll) {
  constexpr double longest = 1 << 24;
  random_case one{{},
                  {roll.size(longest), roll.size(longest), roll.size(longest),
                   roll.one_in(4) ? 1 + roll.below(1000) : 1},
                  {Microkernel::rows, Microkernel::cols, Microkernel::row_step,
                   Microkernel::col_step, Microkernel::depth_step, Microkernel::products_per_cycle,
                   sizeof(typename Microkernel::left), sizeof(typename Microkernel::sum),
                   roll.one_in(2), roll.one_in(2), roll.one_in(2), false, roll.below(3) * 1024}};
  one.cpu.compute_units = roll.pick({1, 2, 3, 4, 8, 12, 16, 32, 64, 192});
  one.cpu.l1_cache_bytes = std::size_t{32} << 10;
  one.cpu.l2_cache_bytes = std::size_t{128} << (10 + roll.below(9));
  one.schedule.splits = roll.one_in(4) ? 1000 : 0;
  return one;
}

/// Calls check(type_tag<an microkernel>, a case for it) until it fails.
template <class Check>
void for_random_cases(Check check) {
  dice roll(1);
  const auto with = [&]<class Microkernel>(detail::type_tag<Microkernel> microkernel) {
    for (int i = 0; i < 20000 && !testing::Test::HasFailure(); ++i) {
      const random_case one = roll_case<Microkernel>(roll);
      SCOPED_TRACE(testing::Message() << one.schedule.m << " x " << one.schedule.n << " x "
                                      << one.schedule.k << " on " << one.cpu.compute_units);
      check(microkernel, one);
    }
  };
  with(detail::type_tag<detail::simd_microkernel<float, float>>{});
  with(detail::type_tag<detail::simd_microkernel<double, double>>{});
  with(detail::type_tag<detail::amx_microkernel<void, bfloat16, bfloat16>>{});
}

using gemm_layout = detail::input_layout<0, detail::input_axes<axis::m, axis::k>,
                                         detail::input_axes<axis::k, axis::n>>;

TEST(cpu_plan, stays_under_32_mib_a_thread_at_any_size) {
  for_random_cases([]<class Microkernel>(detail::type_tag<Microkernel>, const random_case& one) {
    const cpu_plan plan = plan_for_cpu(one.cpu, one.schedule, one.work);
    const detail::tiling<tile_schedule> tiles(one.schedule, plan.rows, plan.cols, plan.depth,
                                              plan.splits);
    const std::size_t bytes =
        detail::cpu_workspace<Microkernel, gemm_layout>(plan, one.schedule.k, false).bytes() +
        detail::split_k<typename Microkernel::sum>::bytes_for(tiles, 1, plan.rows * plan.cols);
    // The block may be rounded up to a huge page, and as much again is kept in hand.
    ASSERT_LE(bytes + (std::size_t{4} << 20), (std::size_t{32} << 20) * one.cpu.compute_units);
  });
}

TEST(cpu_plan, sums_in_one_order_whatever_the_threads) {
  for_random_cases([](auto /*microkernel*/, random_case one) {
    const cpu_plan shared = plan_for_cpu(one.cpu, one.schedule, one.work);
    ASSERT_TRUE(shared.threads >= 1 && shared.threads <= one.cpu.compute_units);
    ASSERT_TRUE(shared.rows > 0 && shared.rows % one.work.rows == 0);
    ASSERT_TRUE(shared.cols > 0 && shared.cols % one.work.cols == 0);
    one.cpu.compute_units = 1;
    const cpu_plan alone = plan_for_cpu(one.cpu, one.schedule, one.work);
    ASSERT_EQ(alone.threads, 1);
    ASSERT_EQ(alone.depth, shared.depth);
    ASSERT_EQ(alone.splits, shared.splits);
    ASSERT_EQ(alone.b_along_k, shared.b_along_k);
  });
}

TEST(cpu_plan, takes_most_threads_for_much_work_and_one_for_little) {
  for_random_cases([](auto /*microkernel*/, random_case one) {
    one.schedule = {4096, 4096, 4096};
    ASSERT_GT(2 * plan_for_cpu(one.cpu, one.schedule, one.work).threads, one.cpu.compute_units);
    one.schedule = {16, 16, 16};
    ASSERT_EQ(plan_for_cpu(one.cpu, one.schedule, one.work).threads, 1);
  });
}

}  // namespace
}  // namespace tenon::test
