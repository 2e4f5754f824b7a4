// for_each_tile without any pipeline, for files that compile just one.
#pragma once

#include <type_traits>

#include "tenon/block/accumulator.hpp"
#include "tenon/pipeline/common/operand.hpp"
#include "tenon/pipeline/common/plan.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

template <class Operand>
TENON_HOST_INLINE void check_extent([[maybe_unused]] const char* name,
                                    [[maybe_unused]] const Operand& from,
                                    [[maybe_unused]] bool rows_along_k,
                                    [[maybe_unused]] index_t rows, [[maybe_unused]] index_t cols) {
  if constexpr (is_dense<typename Operand::lines_type>) {
    const auto view =
        from.k_major == rows_along_k ? from.lines.first : from.lines.first.transposed();
    check_operand(name, view.rows, view.cols, rows, cols);
  }
}

inline namespace TENON_TARGET {

/// A Route takes the call to a pipeline, with `run<A, B>(q, schedule, a, b, body)`.
template <class Route, class Schedule, class SourceA, class SourceB, class Body>
TENON_HOST_INLINE void run_tiles(const queue& q, const Schedule& schedule, const SourceA& a,
                                 const SourceB& b, const Body& body) {
  check_schedule(schedule);
  const auto left = make_operand(a, true);
  const auto right = make_operand(b, false);
  check_extent("A", left, true, schedule.m, schedule.k);
  check_extent("B", right, false, schedule.k, schedule.n);
  if (schedule.m == 0 || schedule.n == 0 || schedule.problems == 0) return;
  Route::template run<typename SourceA::value_type, typename SourceB::value_type>(q, schedule, left,
                                                                                  right, body);
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
