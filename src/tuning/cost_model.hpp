// What the cost models of a CPU and of Hopper share.
#pragma once

#include <array>
#include <cfenv>
#include <optional>
#include <tuple>
#include <utility>

#include "runtime/per_thread.hpp"
#include "tenon/block/schedule.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

inline double real(index_t count) { return static_cast<double>(count); }

/// A model's arithmetic must neither follow the caller's rounding, which would change the order of
/// sums, nor raise its floating-point flags.
template <class WorkOut>
auto in_default_environment(const WorkOut& work_out) {
  struct restorer {
    std::fenv_t callers;
    ~restorer() { std::fesetenv(&callers); }
  } scope{};
  std::fegetenv(&scope.callers);
  std::fesetenv(FE_DFL_ENV);
  // Through a pointer that it cannot see, the compiler moves no arithmetic out.
  const volatile auto call = +[](const WorkOut& f) { return f(); };
  return call(work_out);
}

/// work_out(), which may depend only on the schedule and on `circumstances`. It takes a good part
/// of a small product's time, and programs repeat their shapes, so each thread keeps its latest.
template <class Circumstances, class WorkOut>
auto remembered(const tile_schedule& schedule, const Circumstances& circumstances,
                const WorkOut& work_out) {
  const std::tuple key(schedule.m, schedule.n, schedule.k, schedule.problems, schedule.splits,
                       circumstances);
  using entry = std::pair<std::remove_const_t<decltype(key)>, decltype(work_out())>;
  auto* const known = of_this_thread<std::array<std::optional<entry>, 61>>();
  if (known == nullptr || schedule.shapes_on_host != nullptr)
    return in_default_environment(work_out);
  auto& last = (*known)[(schedule.m + 5 * schedule.n + 23 * schedule.k) % known->size()];
  if (!last || last->first != key) last = entry(key, in_default_environment(work_out));
  return last->second;
}

}  // namespace detail
TENON_END_NAMESPACE
