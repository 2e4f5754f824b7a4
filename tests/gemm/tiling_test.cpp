// The host's side of the Hopper pipeline, which needs no GPU: its plans, and its order of jobs.
#include <gtest/gtest.h>

#include <tuple>

#include "support/dice.hpp"
#include "tenon/pipeline/hopper/job_order.hpp"
#include "tenon/pipeline/hopper/plan.hpp"

namespace tenon::test {
namespace {

using namespace detail;

TEST(gemm_tiling, a_divider_agrees_with_division) {
  dice roll(1);
  for (int i = 0; i < 100000; ++i) {
    const auto divisor = static_cast<int>(roll.size(1 << 30));
    const int most = highest_value<int>;
    const int whole = roll.pick({most, most / divisor * divisor - 1, most / divisor * divisor,
                                 static_cast<int>(roll.below(most))});
    int quotient = whole;
    ASSERT_EQ(divider(divisor).divmod(quotient), whole % divisor) << whole << " / " << divisor;
    ASSERT_EQ(quotient, whole / divisor) << whole << " / " << divisor;
  }
}

TEST(gemm_tiling, the_quick_order_has_the_same_tiles_and_covers_k_once) {
  dice roll(2);
  const auto fields = [](const tile_job& job) {
    const block_tile& tile = job.tile;
    return std::tuple(tile.problem, tile.row, tile.col, tile.rows, tile.cols, job.tile_number,
                      job.part);
  };
  for (int i = 0; i < 200; ++i) {
    const tile_schedule schedule{roll.size(6000), roll.size(1000), roll.size(2000) - 1,
                                 1 + roll.below(3)};
    const tiling tiles(schedule, roll.pick({32, 64, 256}), roll.pick({64, 192}), 64,
                       roll.pick({1, 2, 7}));
    const int band = roll.pick({8, 16});
    const job_order order(tiles, band);
    ASSERT_EQ(order.count(), tiles.job_count());
    index_t reached = 0;
    for (int number = 0; number < order.count(); ++number) {
      const tile_job job = order.job(number);
      ASSERT_EQ(fields(job), fields(tiles.job(number, band)));
      ASSERT_EQ(job.k_begin, job.part == 0 ? 0 : reached);
      ASSERT_EQ(job.k_begin % 64, 0);
      reached = job.k_end;
      ASSERT_EQ(reached == schedule.k, job.part == tiles.splits - 1);
    }
  }
}

TEST(gemm_tiling, a_plan_has_a_kernel_and_keeps_its_parts_under_64_mib) {
  using enum matrix_type;
  dice roll(3);
  device_info gpu;
  for (int i = 0; i < 20000; ++i) {
    gpu.compute_units = roll.pick({16, 114, 132});
    const matrix_type type = roll.pick({bf16, tf32, fp32, fp64, sint8, fp8_e4m3});
    tile_schedule schedule{roll.size(1e6), roll.size(1e6), roll.size(1e6) - 1,
                           roll.pick({1, 1, 50})};
    schedule.splits = roll.pick({0, 0, 1, 1000});
    const hopper_input a{roll.one_in(2), roll.one_in(2), roll.one_in(2)};
    const hopper_input b{roll.one_in(2), roll.one_in(2), roll.one_in(2)};
    const hopper_body body{size_of(type) <= 2 && type != fp8_e4m3 && roll.one_in(2),
                           roll.pick({0, 3})};
    const hopper_plan plan = plan_for_hopper(schedule, type, a, b, gpu, body);
    ASSERT_TRUE(!plan.ping_pongs || (body.is_plain && a.k_major && schedule.k != 0 &&
                                     plan.rows == 128 && plan.cols <= 128 && plan.splits == 1));
    ASSERT_TRUE(type != fp8_e4m3 || plan.cols <= 128 || (plan.cols == 256 && plan.splits == 1));

    const bool is_thin = (type == fp32 || type == fp64) && plan.cols > 128;
    ASSERT_TRUE(is_thin ? plan.rows == hopper_thin_rows && plan.cols == 256
                        : (plan.rows == 64 || plan.rows == 128) &&
                              plan.cols % (!body.is_plain || schedule.problems != 1 ? 64
                                           : plan.ping_pongs                        ? 16
                                                                                    : 32) ==
                                  0);
    ASSERT_TRUE(plan.cols >= 64 && plan.cols <= 256);
    ASSERT_TRUE((a.can_multicast || !plan.multicasts_a) && (b.can_multicast || !plan.multicasts_b));
    ASSERT_TRUE(plan.splits >= 1 && (schedule.splits == 0 || plan.splits <= schedule.splits));
    const index_t groups =
        tiles_in(schedule, plan.cluster_rows(), plan.cluster_cols()) * plan.cluster_size();
    const index_t sums = index_t{is_thin ? plan.rows : 128} * (plan.cols == 192 ? 256 : plan.cols);
    ASSERT_TRUE(plan.splits == 1 ||
                groups * plan.splits * sums * (type == fp64 ? 8 : 4) < 64 << 20);
  }
}

}  // namespace
}  // namespace tenon::test
