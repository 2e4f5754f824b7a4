// What the cost models of a CPU and of Hopper share.
#pragma once

#include <array>
#include <optional>
#include <tuple>
#include <utility>

#include "tenon/block/schedule.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

inline double real(index_t count) { return static_cast<double>(count); }

/// work_out(), which may depend only on the schedule and on `circumstances`. It takes a good part
/// of a small product's time, and programs repeat their shapes, so each thread keeps its latest.
template <class Circumstances, class WorkOut>
auto remembered(const tile_schedule& schedule, const Circumstances& circumstances,
                const WorkOut& work_out) {
  if (schedule.shapes_on_host != nullptr) return work_out();
  const std::tuple key(schedule.m, schedule.n, schedule.k, schedule.problems, schedule.splits,
                       circumstances);
  using entry = std::pair<std::remove_const_t<decltype(key)>, decltype(work_out())>;
  thread_local std::array<std::optional<entry>, 61> known;
  auto& last = known[(schedule.m + 5 * schedule.n + 23 * schedule.k) % known.size()];
  if (!last || last->first != key) last = entry(key, work_out());
  return last->second;
}

}  // namespace detail
TENON_END_NAMESPACE
