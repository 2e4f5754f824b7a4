// The names of each cost model's constants.
#pragma once

#include <iterator>

#include "tuning/cpu_cost.hpp"
#include "tuning/hopper_cost.hpp"

namespace tenon::tuning {

using detail::cpu_model;
using detail::hopper_model;

template <class Costs>
struct constant {
  const char* name;
  double Costs::* field;
};

/// `constants` is in the struct's order, which the printed designated initialisers need.
template <class Model>
struct table_of;

#define TENON_CONSTANT(name) {#name, &costs::name}

template <>
struct table_of<cpu_model> {
  using costs = detail::cpu_costs;
  static constexpr const char* name = "cpu";
  static constexpr costs in_use = detail::cpu_table;
  static constexpr constant<costs> constants[] = {TENON_CONSTANT(near_packed),
                                                  TENON_CONSTANT(near_from_other_core),
                                                  TENON_CONSTANT(far_read),
                                                  TENON_CONSTANT(far_packed),
                                                  TENON_CONSTANT(far_from_other_core),
                                                  TENON_CONSTANT(per_byte_transposed),
                                                  TENON_CONSTANT(per_result_byte),
                                                  TENON_CONSTANT(per_spilled_byte),
                                                  TENON_CONSTANT(per_shared_row),
                                                  TENON_CONSTANT(per_short_row),
                                                  TENON_CONSTANT(per_tile),
                                                  TENON_CONSTANT(per_team),
                                                  TENON_CONSTANT(per_thread),
                                                  TENON_CONSTANT(lateness)};
  static_assert(sizeof(costs) == std::size(constants) * sizeof(double), "List every constant.");
};

template <>
struct table_of<hopper_model> {
  using costs = detail::hopper_costs;
  static constexpr const char* name = "hopper";
  static constexpr costs in_use = detail::hopper_table;
  static constexpr constant<costs> constants[] = {TENON_CONSTANT(per_line_received),
                                                  TENON_CONSTANT(per_straddling_line),
                                                  TENON_CONSTANT(per_unshared_line),
                                                  TENON_CONSTANT(per_shared_line),
                                                  TENON_CONSTANT(per_line_in_power),
                                                  TENON_CONSTANT(per_line_at_start),
                                                  TENON_CONSTANT(per_job),
                                                  TENON_CONSTANT(per_shared_job),
                                                  TENON_CONSTANT(per_store),
                                                  TENON_CONSTANT(per_epilogue_pass),
                                                  TENON_CONSTANT(per_irregular_stage),
                                                  TENON_CONSTANT(per_launch),
                                                  TENON_CONSTANT(per_cluster_launch),
                                                  TENON_CONSTANT(per_reduction),
                                                  TENON_CONSTANT(per_late_part),
                                                  TENON_CONSTANT(per_byte_of_parts),
                                                  TENON_CONSTANT(per_repacking),
                                                  TENON_CONSTANT(per_unaligned_operand),
                                                  TENON_CONSTANT(per_promoted_stage),
                                                  TENON_CONSTANT(per_fp32_column),
                                                  TENON_CONSTANT(per_fp64_column),
                                                  TENON_CONSTANT(short_warp_columns),
                                                  TENON_CONSTANT(lone_warp_factor),
                                                  TENON_CONSTANT(memory_bandwidth),
                                                  TENON_CONSTANT(parts_bandwidth),
                                                  TENON_CONSTANT(read_again),
                                                  TENON_CONSTANT(not_hidden)};
  static_assert(sizeof(costs) == std::size(constants) * sizeof(double), "List every constant.");
};

#undef TENON_CONSTANT

}  // namespace tenon::tuning
