// The calls behind tenon/_sparse.py and its gradients.
#include <nanobind/stl/array.h>

#include "conv_arguments.hpp"

namespace tenon::python {
namespace {

using sizes = conv_geometry::sizes;

struct placed_map {
  neighbour_map map;
  int device;
};

/// `numbers` are those of Geometry in tenon/_sparse.py. The outputs of `earlier`, if there is one,
/// are the same as the coords.
placed_map build_map(nb::handle describe, nb::handle given_coords, std::array<index_t, 21> numbers,
                     const placed_map* earlier) {
  const auto three = [&](int at) { return sizes{numbers[at], numbers[at + 1], numbers[at + 2]}; };
  const conv_geometry geometry{
      three(1), static_cast<conv_form>(numbers[0]), three(4), three(7), three(10), three(13)};
  map_options options{numbers[16] != 0};
  if (numbers[17] >= 0) options.crop = output_crop{numbers[17], three(18)};

  conv_arguments call("tenon.NeighbourMap", describe);
  const auto coords = call.coords(given_coords);
  std::unique_ptr<neighbour_map> map;
  call.run_to_make([&](const queue& q) {
    map = std::make_unique<neighbour_map>(earlier != nullptr
                                              ? earlier->map.next(q, geometry, options)
                                              : neighbour_map(q, coords, geometry, options));
  });
  return {*map, call.device()};
}

/// With the batch number, even if the inputs had none. `like` is an array that the map came from.
nb::object output_sites(const placed_map& self, nb::handle describe, nb::handle like) {
  conv_arguments call("tenon.NeighbourMap", describe);
  call.coords(like);
  if (call.device() != self.device) raise_value_error(call.call(), "its coords have moved.");
  const auto coords = self.map.output_coords();
  return call.copy_of(coords.rows == 0 ? nullptr : coords.data - (4 - coords.cols),
                      {coords.rows, 4}, matrix_type::sint32);
}

nb::object table(const placed_map& self, nb::handle describe, nb::handle like) {
  conv_arguments call("tenon.NeighbourMap", describe);
  call.coords(like);
  const array entries = call.make({self.map.outputs(), self.map.taps()}, matrix_type::sint32);
  call.run([&](const queue& q) {
    neighbour_table(q, self.map, static_cast<std::int32_t*>(entries.data));
  });
  return conv_arguments::finish(entries);
}

nb::object convolve(const placed_map& self, nb::handle describe, nb::handle given_features,
                    nb::handle given_weights, nb::handle bias, int activation_number) {
  conv_arguments call("tenon.sparse_conv", describe);
  const any_view features = call.matrix(given_features, "features");
  const any_const_weights weights = call.weights(given_weights, "weights");
  const conv_options options{call.optional_row(bias, "bias"), activation{activation_number}};
  const array out = call.make({self.map.outputs(), weights.first.cols}, features.type);
  call.run(
      [&](const queue& q) { sparse_conv(q, self.map, features, weights, out.matrix(), options); });
  return conv_arguments::finish(out);
}

void weight_gradient(const placed_map& self, nb::handle describe, nb::handle given_features,
                     nb::handle given_gradient, nb::handle given_result) {
  conv_arguments call("tenon.sparse_conv", describe);
  const any_view features = call.matrix(given_features, "features");
  const any_view gradient = call.matrix(given_gradient, "the gradient");
  const any_weights result = call.weights_to_fill(given_result);
  call.run([&](const queue& q) {
    sparse_conv_weight_gradient(q, self.map, features, gradient, result);
  });
}

nb::object pool(const placed_map& self, nb::handle describe, nb::handle given_features) {
  conv_arguments call("tenon.sparse_max_pool", describe);
  const any_view features = call.matrix(given_features, "features");
  const array out = call.make({self.map.outputs(), features.cols}, features.type);
  call.run([&](const queue& q) { sparse_max_pool(q, self.map, features, out.matrix()); });
  return conv_arguments::finish(out);
}

nb::object pool_gradient(const placed_map& self, nb::handle describe, nb::handle given_features,
                         nb::handle given_out, nb::handle given_gradient) {
  conv_arguments call("tenon.sparse_max_pool", describe);
  const any_view features = call.matrix(given_features, "features");
  const any_view out = call.matrix(given_out, "out");
  const any_view gradient = call.matrix(given_gradient, "the gradient");
  const array result = call.make({features.rows, features.cols}, features.type);
  call.run([&](const queue& q) {
    sparse_max_pool_gradient(q, self.map, features, out, gradient, result.matrix());
  });
  return conv_arguments::finish(result);
}

}  // namespace

void bind_sparse(nb::module_& module) {
  const nb::arg one;
  nb::class_<placed_map>(module, "Map", nb::is_final())
      .def_prop_ro("inputs", [](const placed_map& self) { return self.map.inputs(); })
      .def_prop_ro("outputs", [](const placed_map& self) { return self.map.outputs(); })
      .def_prop_ro("pairs",
                   [](const placed_map& self) {
                     // Another thread may hold the map's lock, and need the GIL to allocate.
                     const nb::gil_scoped_release unlocked;
                     return self.map.pairs();
                   })
      .def_prop_ro("output_grid", [](const placed_map& self) { return self.map.output_grid(); })
      .def("inverted",
           [](const placed_map& self) { return placed_map{self.map.inverted(), self.device}; })
      .def("output_sites", output_sites)
      .def("table", table)
      .def("convolve", convolve, one, one, one, nb::arg().none(), one)
      .def("weight_gradient", weight_gradient)
      .def("pool", pool)
      .def("pool_gradient", pool_gradient);
  module.def("build_map", build_map, one, one, one, nb::arg().none());
}

}  // namespace tenon::python
