#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "attention.hpp"
#include "conv_arguments.hpp"
#include "direct.hpp"
#include "loaded.hpp"
#include "products.hpp"
#include "queues.hpp"

namespace tenon::python {
namespace {

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const error& problem) {
    // Unlike PyErr_SetString, this takes a file name that is not UTF-8.
    PyErr_Format(problem.kind() == error_kind::invalid_argument ? PyExc_ValueError
                 : problem.kind() == error_kind::out_of_memory  ? PyExc_MemoryError
                                                                : PyExc_RuntimeError,
                 "%s", problem.what());
  }
}

void bind_products(nb::module_& module) {
  const auto any = nb::arg().none();
  nb::class_<packed_array>(module, "PackedMatrix",
                           "A copy of a matrix in its device's fastest form. See `pack`.")
      .def_prop_ro(
          "shape",
          [](const packed_array& b) { return nb::make_tuple(b.matrix.rows(), b.matrix.cols()); })
      .def_prop_ro("dtype", [](const packed_array& b) { return python_name(b.matrix.type()); })
      .def_prop_ro("device", [](const packed_array& b) { return device_name(b.device); })
      // It never changes, so it serves as its own copy.
      .def("__copy__", [](nb::handle self) { return nb::borrow(self); })
      .def("__deepcopy__", [](nb::handle self, nb::handle /*memo*/) { return nb::borrow(self); })
      // The panels depend on the machine and the release, so the values are what is stored.
      .def("__reduce__", [](const packed_array& b) {
        const nb::object describe = describe_arrays();
        return nb::make_tuple(nb::module_::import_("tenon").attr("pack"),
                              nb::make_tuple(unpack(describe, b, b.library)));
      });
  module.def("matmul", matmul, any, any, any, any, nb::arg(), nb::arg(), any, nb::arg(), any, any,
             nb::arg().none() = nb::none(), nb::arg().none() = nb::none(), nb::arg() = 0,
             nb::arg() = false);
  // With fewer arguments, since a small call notices each.
  module.def(
      "product",
      [](nb::handle describe, nb::handle a, nb::handle b) {
        const nb::object none = nb::none();
        return matmul(describe, a, b, none, 1, 0, none, 0, none, std::nullopt, none, none, 0,
                      false);
      },
      any, any, any);
  module.def("activate_and_keep", activate_and_keep, any, any, any, any, nb::arg());
  module.def("multiply_by_slope", multiply_by_slope);
  module.def("multiply_experts", multiply_experts, any, any, any, any, any, nb::arg(), any, any,
             any, nb::arg());
  module.def("grouped_matmul", grouped_matmul);
  module.def("pack", pack, any, any);
  module.def("allocate", allocate);
  module.def("address_of", [](nb::handle describe, nb::handle block) {
    return reinterpret_cast<std::uintptr_t>(
        array_reader("tenon", describe).read(block, "memory").data);
  });
  module.def("result_type", [](std::string_view a, std::string_view b) {
    constexpr const char* call = "tenon.matmul";
    return python_name(
        usual_result(promote(type_named(a, call, "a"), type_named(b, call, "b"), call)));
  });
}

void bind_devices(nb::module_& module) {
  module.def("devices", [] {
    nb::list found;
    for (const device_info& info : devices())
      found.append(nb::make_tuple(info.id, info.name, info.instruction_set, info.compute_units,
                                  info.memory_bytes));
    return found;
  });
  module.def("set_num_threads", set_num_threads);
  module.def("get_num_threads", get_num_threads);
}

}  // namespace
}  // namespace tenon::python

NB_MODULE(_core, module) {
  // A daemon thread may still hold a packed matrix when the interpreter ends.
  nanobind::set_leak_warnings(false);
  nanobind::register_exception_translator(tenon::python::translate);
  module.attr("version") = TENON_VERSION;
  tenon::python::bind_direct(module);
  tenon::python::bind_products(module);
  tenon::python::bind_quantized(module);
  tenon::python::bind_attention(module);
  tenon::python::bind_devices(module);
  tenon::python::bind_files(module);
  tenon::python::bind_loaded(module);
  tenon::python::bind_points(module);
  tenon::python::bind_sparse(module);
  tenon::python::bind_continuous(module);
}
