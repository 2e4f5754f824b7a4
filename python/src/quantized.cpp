// The calls behind tenon/_quantized.py, which has brought the arrays to their types.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include "products.hpp"
#include "queues.hpp"

namespace tenon::python {
namespace {

array read_matrix(const array_reader& reader, nb::handle given, const char* role) {
  array found = reader.read(given, role);
  make_plain_matrix(reader, found);
  return found;
}

/// With scales and zero points, `given` holds codes.
quantized_array quantize(nb::handle given, nb::handle given_scales, nb::handle given_zero_points,
                         int bits, int group_size, bool rounds_activations) {
  const nb::object describe = describe_arrays();
  const array_reader reader("tenon.quantize", describe);
  const array w = read_matrix(reader, given, "w");
  std::optional<array> scales, zero_points;
  std::optional<const_quantized_parts> parts;
  if (!given_scales.is_none()) {
    scales = read_matrix(reader, given_scales, "scales");
    zero_points = read_matrix(reader, given_zero_points, "zero_points");
    reader.check_together(w, *scales);
    reader.check_together(w, *zero_points);
    parts = {w.matrix().as<const std::uint8_t>(), scales->matrix().as<const float>(),
             zero_points->matrix().as<const std::uint8_t>()};
  }
  const weight_format format = bits == 4 ? weight_format(int4_format{}) : int8_format{};
  std::unique_ptr<quantized_matrix> made;
  make_beside(w, [&](const queue& q) {
    made = parts ? std::make_unique<quantized_matrix>(q, *parts, format, group_size)
                 : std::make_unique<quantized_matrix>(q, w.matrix(), format, group_size);
  });
  const quantized_matrix result = rounds_activations ? made->with_rounded_activations() : *made;
  return {{result, w.device, w.library}, result};
}

nb::tuple parts_of(const quantized_array& b) {
  const nb::object describe = describe_arrays();
  array model;
  model.library = b.library;
  const auto empty = [&](index_t rows, matrix_type type) {
    return array_reader("tenon.QuantizedMatrix", describe)
        .empty_like(model, {rows, b.matrix.cols()}, type);
  };
  const array codes = empty(b.matrix.rows(), matrix_type::uint8);
  const array scales = empty(b.quantized.group_count(), matrix_type::fp32);
  const array zero_points = empty(b.quantized.group_count(), matrix_type::uint8);
  b.quantized.copy_to({codes.matrix().as<std::uint8_t>(), scales.matrix().as<float>(),
                       zero_points.matrix().as<std::uint8_t>()});
  const nb::object finish = b.library.attr("finish");
  return nb::make_tuple(finish(codes.source), finish(scales.source), finish(zero_points.source));
}

const char* format_of(const quantized_array& b) {
  return b.quantized.bits() == 4 ? "int4" : "int8";
}

std::optional<int> group_size_of(const quantized_array& b) {
  const int size = b.quantized.group_size();
  return size == whole_column ? std::nullopt : std::optional(size);
}

}  // namespace

void bind_quantized(nb::module_& module) {
  nb::class_<quantized_array, packed_array>(module, "QuantizedMatrix", nb::is_final(),
                                            "Weights in 4 or 8 bits. See `quantize`.")
      .def_prop_ro("format", format_of)
      .def_prop_ro("group_size", group_size_of)
      .def_prop_ro("round_activations",
                   [](const quantized_array& b) { return b.quantized.rounds_activations(); })
      .def_prop_ro("nbytes", [](const quantized_array& b) { return b.quantized.bytes(); })
      .def(
          "dequantize",
          [](const quantized_array& b) { return unpack(describe_arrays(), b, b.library); },
          "The values that products use, as a (K, N) array of float32.")
      .def("parts", parts_of, "The integers, scales and zero points, as `quantize` takes them.")
      .def("__reduce__", [](const quantized_array& b) {
        const nb::tuple parts = parts_of(b);
        return nb::make_tuple(nb::module_::import_("tenon").attr("quantize"),
                              nb::make_tuple(parts[0], format_of(b), group_size_of(b), parts[1],
                                             parts[2], b.quantized.rounds_activations()));
      });
  const auto any = nb::arg().none();
  module.def("quantize", quantize, any, any, any, nb::arg(), nb::arg(), nb::arg());
}

}  // namespace tenon::python
