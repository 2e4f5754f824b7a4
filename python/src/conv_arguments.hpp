// The arrays of one call on points or sites. Python has brought them to the right types, and the
// library checks their sizes.
#pragma once

#include <deque>
#include <optional>

#include "array.hpp"
#include "queues.hpp"
#include "tenon/conv.hpp"

namespace tenon::python {

/// The views that it gives last as long as it does. The first array that it reads sets the device
/// and the library of the results.
class conv_arguments {
 public:
  conv_arguments(const char* call, nb::handle describe)
      : reader_(call, describe, /*takes_int64=*/true) {}

  /// Its columns are adjacent.
  any_view matrix(nb::handle given, const char* role);
  any_view column(nb::handle given, const char* role);
  /// With None, these give nothing.
  std::optional<any_const_view> optional_column(nb::handle given, const char* role);
  std::optional<any_const_view> optional_row(nb::handle given, const char* role);

  /// [..., inputs, outputs].
  any_const_weights weights(nb::handle given, const char* role);
  any_weights weights_to_fill(nb::handle given);

  /// A vector with no gaps.
  template <class T>
  std::pair<const T*, index_t> integers(nb::handle given, const char* role) {
    array& x = read(given, role, 1, 1);
    require_type(x, matrix_type_of<T>);
    if (x.sizes[0] > 1 && x.strides[0] != 1) make_dense(x);
    return {static_cast<const T*>(x.data), x.sizes[0]};
  }
  matrix_view<const std::int32_t> coords(nb::handle given);
  neighbour_list list(nb::handle index, nb::handle row_splits);

  array make(const shape& sizes, matrix_type type) const;
  /// An array with a copy of memory that the library holds on the call's device.
  nb::object copy_of(const void* data, const shape& sizes, matrix_type type) const;
  template <class T>
  nb::object copy_of(const pooled_buffer<T>& values) const {
    return copy_of(values.data(), {static_cast<index_t>(values.size())}, matrix_type_of<T>);
  }
  static nb::object finish(const array& made) { return made.library.attr("finish")(made.source); }

  void run(detail::function_ref<const queue&> work) const {
    run_beside(arrays_.front(), detail::highest_value<double>, work);
  }
  void run_to_make(detail::function_ref<const queue&> work) const {
    make_beside(arrays_.front(), work);
  }
  int device() const { return arrays_.front().device; }
  const char* call() const { return reader_.call(); }

 private:
  array& read(nb::handle given, const char* role, std::size_t least_rank, std::size_t most_rank);
  void require_type(const array& x, matrix_type type) const;
  void make_dense(array& x) const;

  array_reader reader_;
  std::deque<array> arrays_;
};

// Each adds its part of the module.
void bind_files(nb::module_& module);
void bind_points(nb::module_& module);
void bind_sparse(nb::module_& module);
void bind_continuous(nb::module_& module);

}  // namespace tenon::python
