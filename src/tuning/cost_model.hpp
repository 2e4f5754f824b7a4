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

/// Runs work_out() in the default floating-point environment. The caller's rounding mode could
/// change the plan, and so the order of summation. The caller's exception flags are kept too.
template <class WorkOut>
auto in_default_environment(const WorkOut& work_out) {
  struct restorer {
    std::fenv_t callers;
    ~restorer() { std::fesetenv(&callers); }
  } scope{};
  std::fegetenv(&scope.callers);
  std::fesetenv(FE_DFL_ENV);
  // The volatile pointer keeps the compiler from moving arithmetic across fesetenv.
  const volatile auto call = +[](const WorkOut& f) { return f(); };
  return call(work_out);
}

/// Empties this thread's cache of such plans. It is null until the thread has cached one.
template <class Plan>
inline thread_local void (*forget_plans)() = nullptr;

/// Caches work_out() for each thread, since planning is a good part of a small product's time and
/// programs repeat their shapes. The result may depend only on the schedule and `circumstances`.
template <class Circumstances, class WorkOut>
auto remembered(const tile_schedule& schedule, const Circumstances& circumstances,
                const WorkOut& work_out) {
  const std::tuple key(schedule.m, schedule.n, schedule.k, schedule.problems, schedule.splits,
                       circumstances);
  using entry = std::pair<std::remove_const_t<decltype(key)>, decltype(work_out())>;
  using cache = std::array<std::optional<entry>, 61>;
  auto* const known = of_this_thread<cache>();
  if (known == nullptr || schedule.shapes_on_host != nullptr)
    return in_default_environment(work_out);
  auto& last = (*known)[(schedule.m + 5 * schedule.n + 23 * schedule.k) % known->size()];
  if (!last || last->first != key) {
    last = entry(key, in_default_environment(work_out));
    forget_plans<decltype(work_out())> = [] {
      if (auto* const all = of_this_thread<cache>()) all->fill(std::nullopt);
    };
  }
  return last->second;
}

/// Shows tenon_tune what a call asks of a model, and lets it force the answer.
template <class Model>
struct plan_probe {
  std::optional<typename Model::product> seen;
  std::optional<typename Model::plan> forced;
};

template <class Model>
inline thread_local plan_probe<Model>* attached_probe = nullptr;

/// Only a miss in the cache looks for a probe, so attaching one empties the cache.
template <class CachedPlan, class Model>
void attach_probe(plan_probe<Model>* probe) {
  attached_probe<Model> = probe;
  if (forget_plans<CachedPlan> != nullptr) forget_plans<CachedPlan>();
}

/// The plan that a probe forces, or else the model's choice.
template <class Model>
typename Model::plan forced_or_chosen(const typename Model::product& product,
                                      const typename Model::costs& table) {
  if (plan_probe<Model>* const probe = attached_probe<Model>) {
    probe->seen = product;
    if (probe->forced) return *probe->forced;
  }
  return Model::choose(product, table);
}

}  // namespace detail
TENON_END_NAMESPACE
