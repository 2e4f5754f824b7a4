// Samples as JSON, with the fields that the models read.
#pragma once

#include <iterator>
#include <nlohmann/json.hpp>

#include "fit.hpp"
#include "tenon/core/message.hpp"

TENON_BEGIN_NAMESPACE
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(tile_schedule, m, n, k, problems)
namespace detail {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(cpu_work, rows, cols, row_step, col_step, depth_step,
                                   products_per_cycle, element_bytes, sum_bytes, a_readable,
                                   b_k_major)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(cpu_plan, rows, cols, depth, splits, a_in_place, b_in_place)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(cpu_cut, rows, cols, threads, keeps_a, keeps_b)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(cpu_model::product, schedule, work, largest, threads, l2_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(hopper_input, can_multicast, k_major, straddles, is_unaligned,
                                   is_irregular)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(hopper_plan, rows, cols, multicasts_a, multicasts_b, splits,
                                   loads_unaligned, ping_pongs)
// The tuner times no epilogues.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(hopper_body, is_plain)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(hopper_model::product, schedule, type, a, b, multiprocessors,
                                   body)
}  // namespace detail
TENON_END_NAMESPACE

namespace tenon::tuning {

template <class Model>
void to_json(nlohmann::json& json, const sample<Model>& one) {
  json = {{"product", one.product}, {"plans", one.plans}, {"seconds", one.seconds}};
}

template <class Model>
void from_json(const nlohmann::json& json, sample<Model>& one) {
  // The models divide by these numbers and index a table by the type, without checks of their own.
  const nlohmann::json fields = json.flatten();
  for (const auto& [path, value] : fields.items()) {
    if (!value.is_number()) continue;
    const auto number = value.template get<double>();
    const bool is_valid = path == "/product/type"
                              ? number >= 0 && number < std::size(detail::type_table)
                          : path.starts_with("/seconds") ? number > 0
                                                         : number >= 1 && number <= 1 << 30;
    if (!is_valid)
      detail::reject("a sample's ", path, " is ", value.dump(), ", which is out of range.");
  }
  json.at("product").get_to(one.product);
  json.at("plans").get_to(one.plans);
  json.at("seconds").get_to(one.seconds);
  if (one.plans.empty() || one.plans.size() != one.seconds.size()) {
    detail::reject("a sample has ", one.plans.size(), " plans and ", one.seconds.size(),
                   " times, but needs at least one plan, and a time for each.");
  }
}

}  // namespace tenon::tuning
