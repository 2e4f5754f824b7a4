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
                 const list_targets& targets) {
  const auto& [points, kernel_index, taps, extents] = targets;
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
  const matrix_for_builder widths(q, extents);
  const list_faults faults =
      find_faults(builder_for(q), {index.data(), list.pairs, splits.data(), list.rows},
                  {points, cells.data(), taps, widths.view()});
  if (faults.extent)
    call.refuse("row ", *faults.extent,
                " of the extents has a zero, a negative number or a NaN, but each must be "
                "positive.");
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

void check_points(conv_call& call, const any_const_view& points, index_t least_columns) {
  call.needs_cpu_or_cuda();
  call.choose_type("points", points.type, {matrix_type::fp32, matrix_type::fp64});
  call.input("points", points, any, max(points.cols, least_columns));
}

void search(const queue& q, const search_request& request, const search_options& options,
            const search_output& output) {
  conv_call call(request.call, q);
  const any_const_view &points = request.points, &queries = request.queries;
  check_points(call, points, 3);
  call.input("points", points, any, 3);
  call.input("queries", queries, any, 3);
  call.input("radii", options.radii, queries.rows, 1);
  call.integers<std::int64_t>("row_splits", {output.row_splits, queries.rows + 1, 1});
  if (request.k && *request.k < 1) call.refuse("k is ", *request.k, ", but must be at least 1.");
  if (request.k && (options.radii || options.normalize_distances))
    call.refuse("it has no radius, so it takes no radii and cannot normalise distances.");
  if (!options.radii && (!std::isfinite(request.radius) || request.radius < 0))
    call.refuse("the radius is ", request.radius, ", but must be finite and not negative.");
  if (options.metric < metric::l1 || options.metric > metric::linf)
    call.refuse("the metric's number is ", static_cast<int>(options.metric), ", which names none.");
  if (options.point_splits.size() != options.query_splits.size()) {
    call.refuse("the points have ", options.point_splits.size(), " splits and the queries ",
                options.query_splits.size(), ", but they must have as many each.");
  }
  if (!options.point_splits.empty()) {
    check_batch(call, "points", options.point_splits, points.rows);
    check_batch(call, "queries", options.query_splits, queries.rows);
  }
  find_neighbours(q, request, options, output);
}

search_result search(const queue& q, const search_request& request, const search_options& options) {
  search_result result;
  result.row_splits = offsets(q, max<index_t>(0, request.queries.rows) + 1);
  const auto allocate = [&](index_t pairs) {
    result.index = numbers(q, pairs);
    if (options.return_distances)
      result.distances = pooled_buffer<std::byte>(q, pairs * size_of(request.points.type));
    return pair_arrays{result.index.data(), matrix_type::sint32, result.distances.data()};
  };
  search(q, request, options, {result.row_splits.data(), allocate});
  return result;
}

}  // namespace

void check_list(conv_call& call, const queue& q, const neighbour_list& list,
                const list_targets& targets) {
  check_parts(call, q, list, true, targets);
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

voxel_grid voxelize(const queue& q, const any_const_view& points, const voxel_size& size,
                    const std::vector<index_t>& point_splits) {
  conv_call call("tenon::voxelize", q);
  detail::check_points(call, points, 3);
  for (const double one : size.along) {
    if (!std::isfinite(one) || one <= 0)
      call.refuse("the size is ", one, ", but must be positive and finite.");
  }
  if (!point_splits.empty()) detail::check_batch(call, "points", point_splits, points.rows);
  return detail::find_voxels(q, points, size, point_splits);
}

void voxel_means(const queue& q, const std::int64_t* cell_of_point, const any_const_view& features,
                 const any_view& means) {
  using enum matrix_type;
  conv_call call("tenon::voxel_means", q);
  call.needs_cpu_or_cuda();
  call.choose_type("features", features.type, {fp64, fp32, bf16, fp16});
  call.input("features", features, detail::any, detail::any);
  call.integers<std::int64_t>("cell_of_point", {cell_of_point, features.rows, 1});
  call.result("means", means, detail::any, features.cols);
  detail::average_rows(q, cell_of_point, features, means);
}

void bin_points(const queue& q, const any_const_view& points, const bin_layout& layout,
                const bin_output& output) {
  constexpr index_t limit = detail::highest_value<std::int32_t>;
  conv_call call("tenon::bin_points", q);
  if (layout.axes < 1 || layout.axes > 3)
    call.refuse("there are ", layout.axes, " axes, but must be from 1 to 3.");
  detail::check_points(call, points, layout.axes);
  call.integers<std::int64_t>("voxel_of_point", {output.voxel_of_point, points.rows, 1});
  index_t cells = 1;
  for (int axis = 0; axis < layout.axes; ++axis) {
    if (!(layout.size[axis] > 0) || layout.grid[axis] < 0 || layout.grid[axis] > limit ||
        __builtin_mul_overflow(cells, layout.grid[axis], &cells))
      call.refuse("axis ", axis, " has ", layout.grid[axis], " cells of size ", layout.size[axis],
                  ", but a size is positive, and a grid has fewer than 2^31 cells an axis and 2^63 "
                  "in all.");
  }
  if (layout.most_voxels < 0 || layout.most_points < 1 || layout.most_points > limit)
    call.refuse("the limits are ", layout.most_voxels, " voxels of ", layout.most_points,
                " points, but a voxel holds from 1 to 2^31 - 1.");
  detail::fill_bins(q, points, layout, output);
}

search_result radius_search(const queue& q, const any_const_view& points,
                            const any_const_view& queries, double radius,
                            const search_options& options) {
  return detail::search(q, {"tenon::radius_search", points, queries, radius, {}}, options);
}

void radius_search(const queue& q, const any_const_view& points, const any_const_view& queries,
                   double radius, const search_options& options, const search_output& output) {
  detail::search(q, {"tenon::radius_search", points, queries, radius, {}}, options, output);
}

search_result knn_search(const queue& q, const any_const_view& points,
                         const any_const_view& queries, index_t k, const search_options& options) {
  return detail::search(q, {"tenon::knn_search", points, queries, 0, k}, options);
}

void knn_search(const queue& q, const any_const_view& points, const any_const_view& queries,
                index_t k, const search_options& options, const search_output& output) {
  detail::search(q, {"tenon::knn_search", points, queries, 0, k}, options, output);
}

inverted_neighbours invert_neighbours(const queue& q, const neighbour_list& list, index_t points) {
  conv_call call("tenon::invert_neighbours", q);
  detail::check_list(call, q, list, {points});
  return detail::invert_checked(q, list, points);
}

void sum_rows(const queue& q, const any_const_view& values, const std::int64_t* row_splits,
              const any_view& sums) {
  using enum matrix_type;
  conv_call call("tenon::sum_rows", q);
  call.needs_cpu_or_cuda();
  call.choose_type("values", values.type, {fp32, fp64, sint32, sint64});
  call.input("values", values, detail::any, 1);
  detail::check_parts(call, q, {nullptr, values.rows, row_splits, sums.rows}, false, {});
  call.result("sums", sums, detail::any, 1);
  detail::add_rows(q, values, row_splits, sums);
}

TENON_END_NAMESPACE
