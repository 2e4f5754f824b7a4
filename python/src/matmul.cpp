#include <algorithm>

#include "product_shape.hpp"
#include "products.hpp"
#include "queues.hpp"

namespace tenon::python {
namespace {

using enum matrix_type;
using operand = stacked_product::operand;

constexpr const char* call = "tenon.matmul";

/// It has no library and no memory.
array stand_in_for(const packed_array& packed) {
  array b;
  b.role = "b";
  b.type = packed.matrix.type();
  b.device = packed.device;
  b.sizes = {packed.matrix.rows(), packed.matrix.cols()};
  b.strides = {0, 0};
  return b;
}

void check_writable(const array& out) {
  if (!out.is_writable) raise_value_error(call, "out is read-only.");
  for (std::size_t i = 0; i < out.rank(); ++i) {
    if (out.is_plain && !out.is_empty() && out.sizes[i] > 1 && out.strides[i] == 0)
      raise_value_error(call, "out has a stride of 0, so some of its elements share memory.");
  }
}

matrix_type result_type(input_types inputs, const std::optional<array>& out,
                        std::optional<std::string_view> name) {
  const matrix_type type = name  ? type_named(*name, call, "out_dtype")
                           : out ? out->type
                                 : usual_result(inputs);
  if (name && out && out->type != type)
    raise_type_error(call, "out is ", python_name(out->type), ", but out_dtype is ", *name, ".");
  if (is_integer(type) && !is_integer(inputs.a)) {
    raise_type_error(call, "a product of ", python_name(inputs.a), " cannot be stored as ",
                     python_name(type), ".");
  }
  return type;
}

/// What the library writes, on the way to the result's type.
matrix_type written_type(input_types inputs, matrix_type result, bool has_epilogue) {
  if (writes_directly(inputs, result)) return result;
  if (inputs.a == fp64) return fp64;
  return is_integer(result) || (is_integer(inputs.a) && !has_epilogue) ? sint32 : fp32;
}

/// The type that the library takes for a C or a bias.
matrix_type addend_type(const array& x, input_types inputs, matrix_type written) {
  if (written == sint32 && !is_integer(x.type)) {
    raise_type_error(call, x.role, " is ", python_name(x.type),
                     ", but the result is an integer. Pass a floating out_dtype.");
  }
  if (written == sint32) return sint32;
  if (inputs.a == fp64) return x.type == fp32 ? fp32 : fp64;
  return x.type == bf16 || x.type == fp16 ? x.type : fp32;
}

bool is_same_view(const array& x, const array& y) {
  return x.data == y.data && x.type == y.type && x.sizes == y.sizes && x.strides == y.strides;
}

}  // namespace

nb::object matmul(nb::handle describe, nb::handle given_a, nb::handle given_b, nb::handle given_c,
                  double alpha, double beta, nb::handle given_bias, int activation_number,
                  nb::handle given_out, std::optional<std::string_view> out_dtype) {
  const array_reader reader(call, describe);
  array a = reader.read(given_a, "a");
  const auto* const packed = nb::isinstance<packed_array>(given_b) && nb::inst_ready(given_b)
                                 ? nb::inst_ptr<packed_array>(given_b)
                                 : nullptr;
  array b = packed != nullptr ? stand_in_for(*packed) : reader.read(given_b, "b");
  reader.check_together(a, b);
  const auto read_if_given = [&](nb::handle given, const char* role) {
    return given.is_none() ? std::nullopt : std::optional(reader.read_beside(a, given, role));
  };
  std::optional<array> c = read_if_given(given_c, "c");
  std::optional<array> bias = read_if_given(given_bias, "bias");
  const std::optional<array> out = read_if_given(given_out, "out");

  const input_types inputs = promote(a.type, b.type, call);
  if (packed != nullptr && inputs.b != b.type) {
    raise_type_error(call, "a is ", python_name(a.type), ", but b was packed as ",
                     python_name(b.type), ".");
  }
  const matrix_type result = result_type(inputs, out, out_dtype);
  const product_shape sizes(call, a, b, out ? &*out : nullptr);
  if (out) check_writable(*out);
  if (c) sizes.check_addend(*c);
  if (bias) sizes.check_addend(*bias);
  if (beta != 0 && !c) raise_value_error(call, "beta is ", beta, ", but there is no c.");
  if (beta == 0) c.reset();

  stacked_product product;
  product.options = {.alpha = alpha, .beta = beta, .activation = activation{activation_number}};
  if (packed != nullptr) product.packed_b = &packed->matrix;
  const matrix_type written =
      written_type(inputs, result, alpha != 1 || c || bias || activation_number != 0);
  bool in_place = out && out->is_plain && out->type == written &&
                  nb::cast<bool>(out->library.attr("is_mutable"));
  const auto enter = [&](operand which, array& x, matrix_type type) {
    reader.make_plain(x, type);
    sizes.place(product, which, x);
    if (in_place && may_overlap(x, *out)) in_place = which == operand::c && is_same_view(x, *out);
    return product.first[which];
  };
  enter(operand::a, a, inputs.a);
  enter(operand::b, b, inputs.b);
  if (c) product.options.c = enter(operand::c, *c, addend_type(*c, inputs, written));
  if (bias) product.options.bias = enter(operand::bias, *bias, addend_type(*bias, inputs, written));

  const array& owner = out ? *out : a;
  const array d = in_place ? *out : reader.empty_like(owner, sizes.result(), written);
  sizes.place(product, operand::d, d);
  if (!d.is_empty()) run_beside(a, product.terms(), [&](const queue& q) { product.run(q); });

  if (in_place) return nb::borrow(given_out);
  nb::object made = owner.library.attr("finish")(d.source);
  if (!out)
    return written == result ? made : owner.library.attr("convert")(made, python_name(result));
  owner.library.attr("assign")(out->source, made);
  return nb::borrow(given_out);
}

}  // namespace tenon::python
