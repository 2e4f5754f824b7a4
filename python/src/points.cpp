// The calls behind tenon/_points.py.
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <chrono>

#include "conv_arguments.hpp"

namespace tenon::python {
namespace {

nb::tuple find_voxels(nb::handle describe, nb::handle given_points, std::array<double, 3> size,
                      const std::vector<index_t>& point_splits) {
  conv_arguments call("tenon.voxelize", describe);
  const any_view points = call.matrix(given_points, "points");
  voxel_grid grid;
  call.run([&](const queue& q) {
    grid = voxelize(q, points, {size[0], size[1], size[2]}, point_splits);
  });
  return nb::make_tuple(
      call.copy_of(grid.cells.data(), {grid.coords().rows, grid.columns}, matrix_type::sint32),
      call.copy_of(grid.cell_of_point));
}

nb::object find_means(nb::handle describe, nb::handle given_features, nb::handle voxel_of_point,
                      index_t voxels) {
  conv_arguments call("tenon.Voxels.mean", describe);
  const any_view features = call.matrix(given_features, "features");
  const auto cells = call.integers<std::int64_t>(voxel_of_point, "voxel_of_point");
  if (cells.second != features.rows)
    raise_value_error(call.call(), "features has ", features.rows, " rows, but there are ",
                      cells.second, " points.");
  const array means = call.make({voxels, features.cols}, features.type);
  call.run([&](const queue& q) { voxel_means(q, cells.first, features, means.matrix()); });
  return conv_arguments::finish(means);
}

nb::tuple fill_bins(nb::handle describe, nb::handle given_points, int axes,
                    std::array<double, 3> low, std::array<double, 3> size,
                    std::array<index_t, 3> grid, index_t most_voxels, index_t most_points) {
  conv_arguments call("PointToVoxel", describe);
  const any_view points = call.matrix(given_points, "points");
  const array voxel_of_point = call.make({points.rows}, matrix_type::sint64);
  array bins, cells, counts;
  const auto allocate = [&](index_t voxels) {
    const nb::gil_scoped_acquire locked;
    bins = call.make({voxels, most_points, points.cols}, points.type);
    cells = call.make({voxels, axes}, matrix_type::sint32);
    counts = call.make({voxels}, matrix_type::sint32);
    return bin_arrays{bins.data, static_cast<std::int32_t*>(cells.data),
                      static_cast<std::int32_t*>(counts.data)};
  };
  call.run([&](const queue& q) {
    bin_points(q, points, {axes, low, size, grid, most_voxels, most_points},
               {static_cast<std::int64_t*>(voxel_of_point.data), allocate});
  });
  return nb::make_tuple(conv_arguments::finish(bins), conv_arguments::finish(cells),
                        conv_arguments::finish(counts), conv_arguments::finish(voxel_of_point));
}

/// Lets Ctrl-C through. Taking the GIL may mean waiting for another thread, so it does that seldom.
class signal_check {
 public:
  void operator()() {
    if (clock::now() - last_ < std::chrono::milliseconds(50)) return;
    const nb::gil_scoped_acquire locked;
    if (PyErr_CheckSignals() != 0) nb::raise_python_error();
    last_ = clock::now();
  }

 private:
  using clock = std::chrono::steady_clock;
  clock::time_point last_ = clock::now();
};

/// With `k` for the nearest, and else within `radii` or `radius`.
nb::tuple search(nb::handle describe, nb::handle given_points, nb::handle given_queries,
                 std::optional<index_t> k, double radius, nb::handle radii, int metric_number,
                 bool ignore_query_point, bool return_distances, bool normalize_distances,
                 std::vector<index_t> point_splits, std::vector<index_t> query_splits,
                 bool is_wide) {
  conv_arguments call(k ? "tenon.knn_search" : "tenon.radius_search", describe);
  const any_view points = call.matrix(given_points, "points");
  const any_view queries = call.matrix(given_queries, "queries");
  const search_options options{metric{metric_number},
                               ignore_query_point,
                               return_distances,
                               normalize_distances,
                               call.optional_column(radii, "radii"),
                               std::move(point_splits),
                               std::move(query_splits),
                               signal_check{}};
  const array row_splits = call.make({queries.rows + 1}, matrix_type::sint64);
  array index, distances;
  const auto allocate = [&](index_t pairs) {
    const nb::gil_scoped_acquire locked;
    index = call.make({pairs}, is_wide ? matrix_type::sint64 : matrix_type::sint32);
    distances = call.make({return_distances ? pairs : 0}, points.type);
    return pair_arrays{index.data, index.type, distances.data};
  };
  const search_output output{static_cast<std::int64_t*>(row_splits.data), allocate};
  call.run([&](const queue& q) {
    k ? knn_search(q, points, queries, *k, options, output)
      : radius_search(q, points, queries, radius, options, output);
  });
  return nb::make_tuple(conv_arguments::finish(index), conv_arguments::finish(row_splits),
                        conv_arguments::finish(distances));
}

nb::tuple invert(nb::handle describe, nb::handle index, nb::handle row_splits, index_t points) {
  conv_arguments call("tenon.invert_neighbors_list", describe);
  const neighbour_list list = call.list(index, row_splits);
  inverted_neighbours made;
  call.run([&](const queue& q) { made = invert_neighbours(q, list, points); });
  return nb::make_tuple(call.copy_of(made.index), call.copy_of(made.row_splits),
                        call.copy_of(made.origin));
}

nb::object sum_by_row(nb::handle describe, nb::handle given_values, nb::handle row_splits) {
  conv_arguments call("tenon.reduce_subarrays_sum", describe);
  const any_view values = call.column(given_values, "values");
  const auto splits = call.integers<std::int64_t>(row_splits, "row_splits");
  const index_t rows = splits.second - 1;
  if (rows < 0) raise_value_error(call.call(), "row_splits is empty, but must start with 0.");
  const array sums = call.make({rows}, values.type);
  call.run([&](const queue& q) {
    sum_rows(q, values, splits.first, {sums.data, sums.type, rows, 1, 1, 1});
  });
  return conv_arguments::finish(sums);
}

}  // namespace

void bind_points(nb::module_& module) {
  const nb::arg one;
  const auto optional = nb::arg().none();
  module.def("voxelize", find_voxels);
  module.def("voxel_means", find_means);
  module.def("bin_points", fill_bins);
  module.def("search", search, one, one, one, optional, one, optional, one, one, one, one, one, one,
             one);
  module.def("invert_neighbours", invert);
  module.def("sum_rows", sum_by_row);
}

}  // namespace tenon::python
