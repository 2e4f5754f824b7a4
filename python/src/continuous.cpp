// The calls behind tenon/_continuous.py and its gradients.
#include <nanobind/stl/array.h>

#include "conv_arguments.hpp"

namespace tenon::python {
namespace {

constexpr const char* name = "tenon.continuous_conv";

/// Open3D passes an empty array for one that is absent.
std::optional<any_const_view> unless_empty(const std::optional<any_const_view>& view) {
  return view && view->rows * view->cols != 0 ? view : std::nullopt;
}

/// From Python's class PairTerms, which describes the choices.
pair_terms read_terms(conv_arguments& call, nb::handle given) {
  const auto choices = nb::cast<std::array<int, 8>>(given.attr("choices"));
  pair_terms terms{call.list(given.attr("index"), given.attr("row_splits"))};
  if (given.attr("kernel_index").is_none()) {
    terms.geometry =
        filter_geometry{{choices[1], choices[2], choices[3]},
                        call.matrix(given.attr("input_positions"), "inp_positions"),
                        call.matrix(given.attr("output_positions"), "out_positions"),
                        call.matrix(given.attr("extents"), "extents"),
                        unless_empty(call.optional_row(given.attr("offset"), "offset")),
                        coordinate_mapping{choices[4]},
                        interpolation{choices[5]},
                        choices[6] != 0,
                        choices[7] != 0};
  } else {
    const auto [taps, count] =
        call.integers<std::int32_t>(given.attr("kernel_index"), "neighbors_kernel_index");
    if (count != terms.list.pairs) {
      raise_value_error(name, "neighbors_kernel_index has ", count,
                        " entries, but neighbors_index has ", terms.list.pairs, ".");
    }
    terms.kernel_index = taps;
  }
  const auto column = [&](const char* role) {
    return unless_empty(call.optional_column(given.attr(role), role));
  };
  terms.pair_importance = column("pair_importance");
  terms.input_importance = column("input_importance");
  terms.output_importance = column("output_importance");
  terms.input_divisors = column("input_divisors");
  terms.normalize = choices[0] != 0;
  return terms;
}

nb::object convolve_points(nb::handle describe, nb::handle given_terms, nb::handle given_features,
                           nb::handle given_filters, nb::handle bias) {
  conv_arguments call(name, describe);
  const any_view features = call.matrix(given_features, "inp_features");
  const any_const_weights filter = call.weights(given_filters, "filters");
  const pair_terms terms = read_terms(call, given_terms);
  const conv_options options{call.optional_row(bias, "bias")};
  const array out = call.make({terms.list.rows, filter.first.cols}, features.type);
  call.run(
      [&](const queue& q) { continuous_conv(q, terms, features, filter, out.matrix(), options); });
  return conv_arguments::finish(out);
}

/// Either result may be None.
void fill_gradients(nb::handle describe, nb::handle given_terms, nb::handle given_features,
                    nb::handle given_filters, nb::handle given_gradient, nb::handle for_features,
                    nb::handle for_filters) {
  conv_arguments call(name, describe);
  const any_view features = call.matrix(given_features, "inp_features");
  const any_const_weights filter = call.weights(given_filters, "filters");
  const any_view gradient = call.matrix(given_gradient, "the gradient");
  const pair_terms terms = read_terms(call, given_terms);
  conv_gradients results;
  if (!for_features.is_none()) results.features = call.weights_to_fill(for_features).first;
  if (!for_filters.is_none()) results.filter = call.weights_to_fill(for_filters);
  call.run([&](const queue& q) {
    continuous_conv_gradients(q, terms, features, filter, gradient, results);
  });
}

}  // namespace

void bind_continuous(nb::module_& module) {
  const nb::arg one;
  module.def("continuous_conv", convolve_points, one, one, one, one, nb::arg().none());
  module.def("continuous_gradients", fill_gradients, one, one, one, one, one, nb::arg().none(),
             nb::arg().none());
}

}  // namespace tenon::python
