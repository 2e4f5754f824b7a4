// How a function that tenon.torch.load has compiled gets its arguments from Python.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "tenon/backend/queue.hpp"
#include "tenon/block/sources.hpp"
#include "tenon/core/message.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

struct loaded_argument {
  enum class form : int { tensor, integer, real };

  form kind;
  std::int64_t integer;
  double real;
  void* data;
  matrix_type type;
  int rank;
  const index_t *sizes, *strides;
  /// Set by the call, for a parameter that is not const.
  bool is_written;
};

using loaded_entry = void (*)(const queue& q, loaded_argument* arguments, int count);

/// Gives one argument its parameter's type, or throws.
class argument_reader {
 public:
  argument_reader(loaded_argument& given, int number) : given_(given), number_(number) {}

  template <class T>
  matrix_view<T> as(type_tag<matrix_view<T>> /*parameter*/) const {
    T* const data = elements<T>(2);
    return {data, given_.sizes[0], given_.sizes[1], given_.strides[0], given_.strides[1]};
  }

  template <class T>
  tensor_view<T> as(type_tag<tensor_view<T>> /*parameter*/) const {
    tensor_view<T> view{elements<T>(4), {}};
    for (int i = 0; i < 4; ++i)
      view.sizes[i] = given_.sizes[i], view.strides[i] = given_.strides[i];
    return view;
  }

  template <class T>
  batched_view<T> as(type_tag<batched_view<T>> /*parameter*/) const {
    T* const data = elements<T>(3);
    return {{data, given_.sizes[1], given_.sizes[2], given_.strides[1], given_.strides[2]},
            given_.strides[0]};
  }

  template <class T>
  T* as(type_tag<T*> /*parameter*/) const {
    T* const data = elements<T>(given_.rank);
    index_t stride = 1;
    for (int i = given_.rank - 1; i >= 0 && stride != 0; stride *= given_.sizes[i--]) {
      if (given_.sizes[i] > 1 && given_.strides[i] != stride)
        refuse("is not contiguous, but its parameter is a pointer.");
    }
    return data;
  }

  template <class T>
  T as(type_tag<T> /*parameter*/) const {
    static_assert(
        std::is_arithmetic_v<T>,
        "tenon.torch.load: after the queue, a parameter is a matrix_view, a batched_view, "
        "a tensor_view, a pointer or a number.");
    if (given_.kind == loaded_argument::form::tensor) refuse("is a tensor, but must be a number.");
    if constexpr (std::is_floating_point_v<T>) {
      return static_cast<T>(given_.real);
    } else {
      const auto value = static_cast<T>(given_.integer);
      if (given_.kind != loaded_argument::form::integer ||
          static_cast<std::int64_t>(value) != given_.integer ||
          (std::is_unsigned_v<T> && given_.integer < 0))
        refuse("is not an integer that its parameter can hold.");
      return value;
    }
  }

 private:
  template <class T>
  T* elements(int rank) const {
    if (given_.kind != loaded_argument::form::tensor) refuse("is a number, but must be a tensor.");
    if (given_.type != matrix_type_of<T>)
      refuse("is ", name_of(given_.type), ", but must be ", name_of(matrix_type_of<T>), ".");
    if (given_.rank != rank) refuse("has ", given_.rank, " axes, but must have ", rank, ".");
    given_.is_written = !std::is_const_v<T>;
    return static_cast<T*>(given_.data);
  }

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    reject("tenon.torch.load: argument ", number_, " ", parts...);
  }

  loaded_argument& given_;
  int number_;
};

template <class... Parameters, int... Numbers>
void call_with(void (*function)(const queue&, Parameters...), const queue& q,
               [[maybe_unused]] loaded_argument* arguments,
               std::integer_sequence<int, Numbers...> /*numbers*/) {
  function(
      q, argument_reader(arguments[Numbers], Numbers).as(type_tag<std::decay_t<Parameters>>{})...);
}

template <class... Parameters>
void call_loaded(void (*function)(const queue&, Parameters...), const queue& q,
                 loaded_argument* arguments, int count) {
  constexpr int wanted = sizeof...(Parameters);
  if (count != wanted)
    reject("tenon.torch.load: the function takes ", wanted, " arguments, but got ", count, ".");
  call_with(function, q, arguments, std::make_integer_sequence<int, wanted>{});
}

}  // namespace detail
TENON_END_NAMESPACE
