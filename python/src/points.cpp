// The calls behind tenon/_points.py.
#include <nanobind/stl/vector.h>

#include "conv_arguments.hpp"

namespace tenon::python {
namespace {

nb::tuple read_points(const nb::bytes& path) {
  const std::string name(path.c_str(), path.size());
  const point_cloud cloud = [&] {
    const nb::gil_scoped_release unlocked;
    return read_cloud(name);
  }();
  return nb::make_tuple(nb::bytearray(cloud.bytes.data(), cloud.bytes.size()), name_of(cloud.type));
}

nb::tuple find_voxels(nb::handle describe, nb::handle given_points, double size) {
  conv_arguments call("tenon.voxelize", describe);
  const any_view points = call.matrix(given_points, "points");
  voxel_grid grid;
  call.run([&](const queue& q) { grid = voxelize(q, points, size); });
  return nb::make_tuple(
      call.copy_of(grid.cells.data(), {grid.coords().rows, 3}, matrix_type::sint32),
      call.copy_of(grid.cell_of_point));
}

nb::tuple search(nb::handle describe, nb::handle given_points, nb::handle given_queries,
                 double radius, nb::handle radii, int metric_number, bool ignore_query_point,
                 bool return_distances, bool normalize_distances, std::vector<index_t> point_splits,
                 std::vector<index_t> query_splits) {
  conv_arguments call("tenon.radius_search", describe);
  const any_view points = call.matrix(given_points, "points");
  const any_view queries = call.matrix(given_queries, "queries");
  const search_options options{metric{metric_number},
                               ignore_query_point,
                               return_distances,
                               normalize_distances,
                               call.optional_column(radii, "radii"),
                               std::move(point_splits),
                               std::move(query_splits)};
  search_result found;
  call.run([&](const queue& q) { found = radius_search(q, points, queries, radius, options); });
  const auto distances = static_cast<index_t>(found.distances.size() / size_of(points.type));
  return nb::make_tuple(call.copy_of(found.index), call.copy_of(found.row_splits),
                        call.copy_of(found.distances.data(), {distances}, points.type));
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
  module.def("read_cloud", read_points);
  module.def("voxelize", find_voxels);
  module.def("radius_search", search, one, one, one, one, nb::arg().none(), one, one, one, one, one,
             one);
  module.def("invert_neighbours", invert);
  module.def("sum_rows", sum_by_row);
}

}  // namespace tenon::python
