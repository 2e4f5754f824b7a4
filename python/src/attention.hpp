#pragma once

#include "errors.hpp"

namespace tenon::python {

/// Adds attention's part of the module.
void bind_attention(nb::module_& module);

}  // namespace tenon::python
