#include "tenon/training.hpp"

#include "products.hpp"
#include "queues.hpp"

namespace tenon::python {
namespace {

constexpr const char* linear_call = "tenon.torch.linear";

/// Its rows as one matrix, if they are evenly spaced.
std::optional<any_view> as_rows(const array& x) {
  if (!x.is_plain || x.rank() < 2 || x.is_empty()) return std::nullopt;
  any_view all = x.last_matrix();
  for (std::size_t axis = x.rank() - 2; axis-- > 0; all.rows *= x.sizes[axis]) {
    if (all.rows == 1) all.row_stride = x.strides[axis];
    if (x.sizes[axis] != 1 && x.strides[axis] != all.rows * all.row_stride) return std::nullopt;
  }
  return all;
}

bool is_like(const array& x, const array& first, const shape& sizes) {
  return x.is_plain && x.type == first.type && x.device == first.device && x.sizes == sizes;
}

/// The shape of a @ b, if the kernels take them.
std::optional<shape> result_of(const array& a, const array& b) {
  if (!as_rows(a) || b.rank() != 2 || b.is_empty() || !is_like(b, a, {a.sizes.back(), b.sizes[1]}))
    return std::nullopt;
  shape sizes = a.sizes;
  sizes.back() = b.sizes[1];
  return sizes;
}

bool try_product(const array& a, const array& b, const array& before, const array& d,
                 const void* bias, int activation_number, bool is_backward) {
  const auto rows = as_rows(a), kept = as_rows(before), result = as_rows(d);
  if (!rows || !kept || !result || kept->col_stride != 1) return false;
  bool has_run = false;
  run_beside(a, 0, [&](const queue& q) {
    has_run = detail::try_training_product(
        q, {*rows, b.matrix(), *kept, *result, bias, activation{activation_number}, is_backward});
  });
  return has_run;
}

}  // namespace

nb::object activate_and_keep(nb::handle describe, nb::handle given_x, nb::handle given_weight,
                             nb::handle given_bias, int activation_number) {
  const array_reader reader(linear_call, describe);
  const array x = reader.read(given_x, "input");
  array weight = reader.read(given_weight, "weight");
  weight.transpose();
  const auto sizes = result_of(x, weight);
  if (!sizes) return nb::none();
  const array bias = given_bias.is_none() ? array{} : reader.read(given_bias, "bias");
  if (!given_bias.is_none() && (!is_like(bias, x, {sizes->back()}) || bias.strides[0] != 1))
    return nb::none();
  const array before = reader.empty_like(x, *sizes, x.type);
  const array after = reader.empty_like(x, *sizes, x.type);
  if (!try_product(x, weight, before, after, bias.data, activation_number, /*is_backward=*/false))
    return nb::none();
  return nb::make_tuple(finished(x, before), finished(x, after));
}

nb::object multiply_by_slope(nb::handle describe, nb::handle given_change, nb::handle given_weight,
                             nb::handle given_before, int activation_number) {
  const array_reader reader(linear_call, describe);
  const array change = reader.read(given_change, "the gradient");
  const array weight = reader.read(given_weight, "weight");
  const array before = reader.read(given_before, "the activation's input");
  const auto sizes = result_of(change, weight);
  if (!sizes || !is_like(before, change, *sizes)) return nb::none();
  const array result = reader.empty_like(change, *sizes, change.type);
  if (!try_product(change, weight, before, result, nullptr, activation_number,
                   /*is_backward=*/true))
    return nb::none();
  return finished(change, result);
}

}  // namespace tenon::python
