#include "direct.hpp"

#include <nanobind/stl/string_view.h>

#include <algorithm>

namespace tenon::python {
namespace {

/// DLPack 1's table of C functions, up to the last that is used here. Each returns 0, or sets
/// Python's error.
struct exchange_api {
  std::uint32_t major, minor;
  const void* previous;
  const void* unused[3];
  int (*view_of)(void* object, nb::dlpack::dltensor* view);
  int (*current_stream)(int device_kind, std::int32_t device, void** stream);
};

/// Its references are never dropped, since they may outlast the interpreter.
struct known_library {
  nb::handle library;
  nb::handle classes[2];
  std::vector<std::pair<matrix_type, nb::handle>> dtypes;

  void adopt(nb::handle given, const nb::tuple& given_classes, const nb::dict& by_name) {
    library = given.inc_ref();
    for (std::size_t i = 0; i < given_classes.size(); ++i)
      classes[i] = nb::handle(given_classes[i]).inc_ref();
    for (const auto [name, dtype] : by_name)
      dtypes.emplace_back(type_named(nb::cast<std::string_view>(name), "tenon", "a type"),
                          dtype.inc_ref());
  }

  /// A subclass may give its memory another meaning.
  bool has(nb::handle array) const {
    return array.type().is(classes[0]) || array.type().is(classes[1]);
  }

  nb::handle dtype_of(matrix_type type) const {
    const auto found = std::ranges::find(dtypes, type, &std::pair<matrix_type, nb::handle>::first);
    return found == dtypes.end() ? nb::handle() : found->second;
  }
};

known_library numpy, pytorch;
nb::handle numpy_empty, describe_memory;
const exchange_api* exchange = nullptr;

struct {
  nb::handle dtype, is_neg, untyped_storage, nbytes, storage_offset, new_empty, must_refuse;
} names;

nb::tuple tuple_of(const shape& sizes) {
  auto made = nb::steal<nb::tuple>(PyTuple_New(std::ssize(sizes)));
  if (!made.is_valid()) nb::raise_python_error();
  for (Py_ssize_t i = 0; i < std::ssize(sizes); ++i)
    PyTuple_SetItem(made.ptr(), i, nb::int_(sizes[i]).release().ptr());
  return made;
}

void enter_ndarray(array& x, nb::handle source, matrix_type type) {
  x.library = nb::borrow(numpy.library);
  x.source = nb::borrow(source);
  x.type = type;
  x.is_direct = true;
  read_buffer(x, "tenon");
}

bool read_ndarray(array& x, nb::handle source) {
  const nb::object dtype = source.attr(names.dtype);
  const auto found =
      std::ranges::find_if(numpy.dtypes, [&](const auto& known) { return known.second.is(dtype); });
  if (found == numpy.dtypes.end()) return false;
  enter_ndarray(x, source, found->first);
  return true;
}

/// False for a tensor with no memory of its own on the CPU or CUDA, such as a transform's wrapper.
bool view_tensor(nb::handle tensor, nb::dlpack::dltensor& view) {
  if (exchange == nullptr || !pytorch.has(tensor)) return false;
  if (exchange->view_of(tensor.ptr(), &view) != 0) return PyErr_Clear(), false;
  const int kind = view.device.device_type;
  return view.data != nullptr && (view.ndim == 0 || view.strides != nullptr) &&
         (kind == nb::device::cpu::value || kind == nb::device::cuda::value);
}

bool enter_tensor(array& x, nb::handle tensor) {
  nb::dlpack::dltensor view;
  if (!view_tensor(tensor, view)) return false;
  const auto found = std::ranges::find_if(
      pytorch.dtypes, [&](const auto& known) { return dlpack_type(known.first) == view.dtype; });
  if (found == pytorch.dtypes.end()) return false;
  x.library = nb::borrow(pytorch.library);
  x.source = nb::borrow(tensor);
  x.data = static_cast<std::byte*>(view.data) + view.byte_offset;
  x.type = found->first;
  x.device = view.device.device_type == nb::device::cpu::value ? on_cpu : view.device.device_id;
  x.sizes.assign(view.shape, view.shape + view.ndim);
  x.strides.assign(view.strides, view.strides + view.ndim);
  x.is_direct = true;
  return true;
}

bool read_tensor(array& x, nb::handle describe, nb::handle tensor) {
  if (!describe.is(describe_memory) &&
      nb::cast<bool>(pytorch.library.attr(names.must_refuse)(tensor)))
    return false;
  if (!enter_tensor(x, tensor)) return false;
  x.is_plain = !nb::cast<bool>(tensor.attr(names.is_neg)());
  x.buffer = tensor.attr(names.untyped_storage)();
  const auto bytes = nb::cast<index_t>(x.buffer.attr(names.nbytes)());
  return fits_in(x, bytes / static_cast<index_t>(size_of(x.type)) -
                        nb::cast<index_t>(tensor.attr(names.storage_offset)()));
}

}  // namespace

bool read_directly(array& x, nb::handle describe, nb::handle source) {
  if (numpy.has(source)) return read_ndarray(x, source);
  return pytorch.has(source) && read_tensor(x, describe, source);
}

bool make_directly(array& made, const array& model, const shape& sizes, matrix_type type) {
  if (!model.is_direct) return false;
  if (model.library.is(numpy.library)) {
    const nb::handle dtype = numpy.dtype_of(type);
    if (dtype.is_valid()) enter_ndarray(made, numpy_empty(tuple_of(sizes), dtype), type);
    return dtype.is_valid();
  }
  if (type != model.type || !pytorch.has(model.source)) return false;
  // PyTorch reads sizes quicker as separate arguments than as a tuple.
  const nb::object make = model.source.attr(names.new_empty);
  const nb::tuple given = tuple_of(sizes);
  const auto tensor =
      sizes.empty() ? make(given) : nb::steal(PyObject_CallObject(make.ptr(), given.ptr()));
  if (!tensor.is_valid()) nb::raise_python_error();
  return enter_tensor(made, tensor);
}

void* direct_stream(const array& model) {
  void* stream = nullptr;
  if (exchange->current_stream(nb::device::cuda::value, model.device, &stream) != 0)
    nb::raise_python_error();
  return stream;
}

void bind_direct(nb::module_& module) {
  const auto intern = PyUnicode_InternFromString;
  names = {intern("dtype"),      intern("is_neg"),         intern("untyped_storage"),
           intern("nbytes"),     intern("storage_offset"), intern("new_empty"),
           intern("must_refuse")};
  module.def("know_numpy", [](nb::handle library, const nb::tuple& classes, const nb::dict& dtypes,
                              nb::handle empty) {
    numpy.adopt(library, classes, dtypes);
    numpy_empty = empty.inc_ref();
  });
  module.def(
      "know_pytorch", [](nb::handle library, const nb::tuple& classes, const nb::dict& dtypes,
                         nb::handle describe, const nb::capsule& table) {
        const auto* const api = static_cast<const exchange_api*>(table.data("dlpack_exchange_api"));
        if (api->major != 1 || api->view_of == nullptr || exchange != nullptr) return;
        pytorch.adopt(library, classes, dtypes);
        describe_memory = describe.inc_ref();
        exchange = api;
      });
  module.def("are_plain", [](const nb::tuple& values) {
    return exchange != nullptr && std::all_of(values.begin(), values.end(), [](nb::handle value) {
             nb::dlpack::dltensor view;
             return view_tensor(value, view) ||
                    PyType_IsSubtype(Py_TYPE(value.ptr()), reinterpret_cast<PyTypeObject*>(
                                                               pytorch.classes[0].ptr())) == 0;
           });
  });
}

}  // namespace tenon::python
