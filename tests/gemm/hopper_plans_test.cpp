// Every plan that Hopper's cost model could choose, whichever it does.
#include <gtest/gtest.h>

#include "gemm/scenario.hpp"
#include "support/device.hpp"
#include "tuning/cost_model.hpp"
#include "tuning/hopper_cost.hpp"

namespace tenon::test {
namespace {

using detail::hopper_model;

struct attached_probe : detail::plan_probe<hopper_model> {
  attached_probe() { hopper_model::attach(this); }
  attached_probe(const attached_probe&) = delete;
  attached_probe& operator=(const attached_probe&) = delete;
  ~attached_probe() { hopper_model::attach(nullptr); }
};

TEST(hopper_plans, each_gives_the_right_result) {
  if (!detail::suits_hopper(test_queue().info(), {1, 1, 1})) GTEST_SKIP() << "this needs a Hopper";
  using enum matrix_type;
  int narrow = 0;
  for (unsigned seed = 0; seed < 24; ++seed) {
    const matrix_type type = std::array{bf16, sint8, fp16, tf32, bf16, fp64}[seed % 6];
    const scenario plot{.types = {type, type},
                        .shapes = {{144, seed % 5 == 0 ? 256 : 272, seed % 4 == 0 ? 528 : 80}},
                        .has_epilogue = seed % 12 >= 6};
    const auto runs_with = [&](std::optional<detail::hopper_plan> plan, attached_probe& probe) {
      probe.forced = plan;
      dice roll(seed);
      return runs_right(plot, roll);
    };
    attached_probe first;
    ASSERT_TRUE(runs_with({}, first)) << seed;
    if (!first.seen) continue;
    for (const detail::hopper_plan& plan : hopper_model::candidates(*first.seen)) {
      attached_probe probe;
      narrow += int{plan.cols % 64 != 0};
      ASSERT_TRUE(runs_with(plan, probe)) << seed << ": " << plan.rows << " by " << plan.cols;
    }
  }
  EXPECT_GT(narrow, 20);
}

}  // namespace
}  // namespace tenon::test
