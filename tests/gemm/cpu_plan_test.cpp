// A CPU product's own memory, as the plan and the pipeline's buffers add it up.
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "support/device.hpp"
#include "tenon/block/cpu/pipeline.hpp"

namespace tenon::test {
namespace {

template <class Engine>
void expect_within_limit() {
  std::mt19937 random(1);
  const auto size = [&] {
    return static_cast<index_t>(std::exp2(std::uniform_real_distribution<double>(0, 24)(random)));
  };
  device_info cpu;
  cpu.l1_cache_bytes = std::size_t{32} << 10;
  for (int i = 0; i < 20000; ++i) {
    cpu.compute_units = 1 << random() % 7;
    cpu.l2_cache_bytes = std::size_t{128} << (10 + random() % 9);
    tile_schedule schedule{size(), size(), size(), random() % 4 == 0 ? 1 + random() % 1000 : 1};
    schedule.splits = random() % 4 == 0 ? 1000 : 0;
    const detail::cpu_plan plan = detail::plan_for_cpu(
        cpu, schedule,
        {Engine::rows, Engine::cols, Engine::depth_step, sizeof(typename Engine::left),
         sizeof(typename Engine::sum), random() % 2 == 0, random() % 2 == 0, random() % 2 == 0,
         false, static_cast<index_t>(random() % 3) * 1024});
    const detail::tiling<tile_schedule> tiles(schedule, plan.rows, plan.cols, plan.depth,
                                              plan.splits);
    const auto parts =
        static_cast<std::size_t>(tiles.splits == 1 ? 0 : tiles.job_count() * plan.rows * plan.cols);
    const std::size_t bytes = detail::cpu_workspace<Engine>(plan, schedule.k).bytes() +
                              parts * sizeof(typename Engine::sum);
    // Each of the two blocks may be rounded up to a huge page.
    ASSERT_LE(bytes + (std::size_t{4} << 20), (std::size_t{32} << 20) * cpu.compute_units)
        << schedule.m << " x " << schedule.n << " x " << schedule.k << " on " << cpu.compute_units
        << " threads";
  }
}

TEST(gemm_memory, stays_under_32_mib_a_thread_at_any_size) {
  expect_within_limit<detail::vector_engine<float, float>>();
  expect_within_limit<detail::vector_engine<double, double>>();
  expect_within_limit<detail::amx_engine<void, bfloat16, bfloat16>>();
}

}  // namespace
}  // namespace tenon::test
