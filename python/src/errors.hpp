// Python's exceptions, with the call's name before the cause.
#pragma once

#include <nanobind/nanobind.h>

#include "tenon/core/message.hpp"

namespace tenon::python {

namespace nb = nanobind;

template <class... Parts>
[[noreturn]] void raise_type_error(const char* call, const Parts&... parts) {
  throw nb::type_error(detail::message(call, ": ", parts...).c_str());
}

template <class... Parts>
[[noreturn]] void raise_value_error(const char* call, const Parts&... parts) {
  throw nb::value_error(detail::message(call, ": ", parts...).c_str());
}

}  // namespace tenon::python
