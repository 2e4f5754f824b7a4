// The calls on points and their lists of neighbours.
#include <algorithm>
#include <cmath>

#include "conv/lists.hpp"
#include "conv/steps/steps.hpp"
#include "conv/transfer.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

/// Without `has_index`, only the splits.
void check_parts(conv_call& call, const queue& q, const neighbour_list& list, bool has_index,
                 index_t points, const std::int32_t* kernel_index, index_t taps) {
  if (list.rows < 0 || list.pairs < 0 || points < 0 || points >= highest_value<std::int32_t>) {
    call.refuse("the list has ", list.rows, " rows and ", list.pairs, " pairs among ", points,
                " points, but each must be from 0 to 2^31 - 2.");
  }
  call.integers<std::int64_t>("row_splits", {list.row_splits, list.rows + 1, 1});
  if (has_index) call.integers<std::int32_t>("the list's index", {list.index, list.pairs, 1});
  if (kernel_index != nullptr)
    call.integers<std::int32_t>("kernel_index", {kernel_index, list.pairs, 1});

  const for_builder index(q, list.index, list.pairs), cells(q, kernel_index, list.pairs);
  const for_builder splits(q, list.row_splits, list.rows + 1);
  const list_faults faults =
      find_faults(builder_for(q), {index.data(), list.pairs, splits.data(), list.rows}, points,
                  cells.data(), taps);
  if (faults.split) {
    call.refuse("row_splits[", *faults.split, "] is ",
                read_back(q, list.row_splits + *faults.split),
                ", but the splits must rise from 0 to ", list.pairs, ".");
  }
  if (faults.index) {
    call.refuse("pair ", *faults.index, " names point ", read_back(q, list.index + *faults.index),
                ", but there are ", points, " points.");
  }
  if (faults.kernel_index) {
    call.refuse("pair ", *faults.kernel_index, " names tap ",
                read_back(q, kernel_index + *faults.kernel_index), ", but the filter has ", taps,
                " taps.");
  }
}

void check_batch(const conv_call& call, const char* role, const std::vector<index_t>& splits,
                 index_t rows) {
  if (splits.size() < 2 || splits.front() != 0 || splits.back() != rows ||
      !std::ranges::is_sorted(splits))
    call.refuse("the splits of the ", role, " must rise from 0 to ", rows, ".");
}

}  // namespace

void check_list(conv_call& call, const queue& q, const neighbour_list& list, index_t points,
                const std::int32_t* kernel_index, index_t taps) {
  check_parts(call, q, list, true, points, kernel_index, taps);
}

inverted_neighbours invert_checked(const queue& q, const neighbour_list& list, index_t points) {
  const for_builder index(q, list.index, list.pairs);
  const for_builder splits(q, list.row_splits, list.rows + 1);
  inverted_neighbours made =
      invert_list(builder_for(q), {index.data(), list.pairs, splits.data(), list.rows}, points);
  bring_from_builder(q, made.index, made.row_splits, made.origin);
  return made;
}

}  // namespace detail

using detail::conv_call;

voxel_grid voxelize(const queue& q, const any_const_view& points, double size) {
  conv_call call("tenon::voxelize", q);
  call.needs_cpu_or_cuda();
  call.choose_type("points", points.type, {matrix_type::fp32, matrix_type::fp64});
  call.input("points", points, detail::any, 3);
  if (!std::isfinite(size) || size <= 0)
    call.refuse("the size is ", size, ", but must be positive and finite.");
  return detail::find_voxels(q, points, size);
}

search_result radius_search(const queue& q, const any_const_view& points,
                            const any_const_view& queries, double radius,
                            const search_options& options) {
  conv_call call("tenon::radius_search", q);
  call.needs_cpu_or_cuda();
  call.choose_type("points", points.type, {matrix_type::fp32, matrix_type::fp64});
  call.input("points", points, detail::any, 3);
  call.input("queries", queries, detail::any, 3);
  call.input("radii", options.radii, queries.rows, 1);
  if (!options.radii && (!std::isfinite(radius) || radius < 0))
    call.refuse("the radius is ", radius, ", but must be finite and not negative.");
  if (options.metric < metric::l1 || options.metric > metric::linf)
    call.refuse("the metric's number is ", static_cast<int>(options.metric), ", which names none.");
  if (options.point_splits.size() != options.query_splits.size()) {
    call.refuse("the points have ", options.point_splits.size(), " splits and the queries ",
                options.query_splits.size(), ", but they must have as many each.");
  }
  if (!options.point_splits.empty()) {
    detail::check_batch(call, "points", options.point_splits, points.rows);
    detail::check_batch(call, "queries", options.query_splits, queries.rows);
  }
  return detail::find_neighbours(q, points, queries, radius, options);
}

inverted_neighbours invert_neighbours(const queue& q, const neighbour_list& list, index_t points) {
  conv_call call("tenon::invert_neighbours", q);
  detail::check_list(call, q, list, points);
  return detail::invert_checked(q, list, points);
}

void sum_rows(const queue& q, const any_const_view& values, const std::int64_t* row_splits,
              const any_view& sums) {
  using enum matrix_type;
  conv_call call("tenon::sum_rows", q);
  call.needs_cpu_or_cuda();
  call.choose_type("values", values.type, {fp32, fp64, sint32, sint64});
  call.input("values", values, detail::any, 1);
  detail::check_parts(call, q, {nullptr, values.rows, row_splits, sums.rows}, false, 0, nullptr, 0);
  call.result("sums", sums, detail::any, 1);
  detail::add_rows(q, values, row_splits, sums);
}

TENON_END_NAMESPACE
