// The fit and the probe, on made-up machines. Nothing is timed.
#include "tuning/fit.hpp"

#include <gtest/gtest.h>

#include "support/dice.hpp"
#include "tuning/cost_model.hpp"

namespace tenon::test {
namespace {

using tuning::cpu_model;
using tuning::hopper_model;
using tuning::table_of;

struct random_cpu_call {
  using model = cpu_model;

  explicit random_cpu_call(dice& roll)
      : schedule(roll.size(2000), 16 + roll.size(2000), roll.size(2000)) {
    cpu.compute_units = 16;
    cpu.l1_cache_bytes = std::size_t{32} << 10;
    cpu.l2_cache_bytes = std::size_t{1} << 20;
    work.a_readable = roll.one_in(2);
    work.b_k_major = roll.one_in(2);
    work.b_readable = !work.b_k_major;
  }

  /// Keeping is left out, since the plan may drop it to bound its memory.
  bool gets(const detail::cpu_cut& cut) const {
    const detail::cpu_plan plan = detail::plan_for_cpu(cpu, schedule, work);
    return plan.rows == cut.rows && plan.cols == cut.cols && plan.threads == cut.threads;
  }

  tile_schedule schedule;
  device_info cpu;
  detail::cpu_work work{6, 64, 1, 16, 1, 32, 4, 4, false, false, false};
};

struct random_hopper_call {
  using model = hopper_model;

  explicit random_hopper_call(dice& roll)
      : schedule(16 + roll.size(8000), 64 + roll.size(8000), 64 + roll.size(16000)),
        type(roll.pick(
            {matrix_type::bf16, matrix_type::tf32, matrix_type::sint8, matrix_type::fp32})),
        a{true, true, roll.one_in(4), roll.one_in(6)},
        b{true, roll.one_in(2), roll.one_in(4), roll.one_in(6)} {
    gpu.compute_units = 132;
  }

  bool gets(const detail::hopper_plan& plan) const {
    return detail::plan_for_hopper(schedule, type, a, b, gpu) == plan;
  }

  tile_schedule schedule;
  matrix_type type;
  detail::hopper_input a, b;
  device_info gpu;
};

/// What the call asks of its model.
template <class Call>
auto product_of(const Call& call) {
  detail::plan_probe<typename Call::model> probe;
  Call::model::attach(&probe);
  call.gets({});
  Call::model::attach(nullptr);
  EXPECT_TRUE(probe.seen);
  return probe.seen.value_or(typename Call::model::product{});
}

template <class Call>
class tuner : public testing::Test {};
using calls = testing::Types<random_cpu_call, random_hopper_call>;
TYPED_TEST_SUITE(tuner, calls);

TYPED_TEST(tuner, a_probe_forces_each_candidate_and_leaves_no_trace) {
  using model = typename TypeParam::model;
  dice roll(1);
  for (int i = 0; i < 50; ++i) {
    const TypeParam call(roll);
    const auto product = product_of(call);
    const auto chosen = model::choose(product, table_of<model>::in_use);
    const auto candidates = model::candidates(product);
    EXPECT_EQ(std::ranges::count(candidates, chosen), 1);
    for (const auto& candidate : candidates) {
      detail::plan_probe<model> probe{.seen = {}, .forced = candidate};
      model::attach(&probe);
      EXPECT_TRUE(call.gets(candidate));
      model::attach(nullptr);
      ASSERT_TRUE(call.gets(chosen));
    }
  }
}

TYPED_TEST(tuner, the_fit_recovers_most_of_the_loss_on_another_machine) {
  using model = typename TypeParam::model;
  dice roll(1);
  auto machine = table_of<model>::in_use;
  for (const auto& [name, field] : table_of<model>::constants)
    machine.*field *= std::pow(4, roll.real());

  std::mt19937_64 random(1);
  std::vector<tuning::sample<model>> samples(400);
  for (tuning::sample<model>& one : samples) {
    one.product = product_of(TypeParam(roll));
    one.plans = tuning::shortlist<model>(one.product, random);
    // A clock rate that the fit does not know, and 1% of noise.
    for (const auto& plan : one.plans)
      one.seconds.push_back(model::cycles(one.product, plan, machine) / 2e9 *
                            (1 + 0.01 * roll.real()));
  }
  const auto fitted = tuning::fit<model>(std::span(samples).first(80));
  const auto held_out = std::span(samples).subspan(80);
  const tuning::loss before = tuning::loss_of<model>(held_out, table_of<model>::in_use);
  const tuning::loss after = tuning::loss_of<model>(held_out, fitted);
  EXPECT_EQ(before.untimed, 0);
  EXPECT_GT(before.mean, 0.02);
  EXPECT_LT(after.mean, before.mean / 4);

  // The same with the machine's own times, which also cover the plans that were not sampled.
  double slowdown = 0;
  for (const tuning::sample<model>& one : held_out) {
    const auto cycles_with = [&](const typename model::costs& table) {
      return model::cycles(one.product, model::choose(one.product, table), machine);
    };
    slowdown += cycles_with(fitted) / cycles_with(machine) - 1;
  }
  EXPECT_LT(slowdown / static_cast<double>(held_out.size()), before.mean / 4);
}

TYPED_TEST(tuner, constants_are_listed_in_the_order_that_initialisers_need) {
  using table = table_of<typename TypeParam::model>;
  for (std::size_t i = 1; i < std::size(table::constants); ++i) {
    EXPECT_LT(&(table::in_use.*table::constants[i - 1].field),
              &(table::in_use.*table::constants[i].field))
        << table::constants[i].name;
  }
}

}  // namespace
}  // namespace tenon::test
