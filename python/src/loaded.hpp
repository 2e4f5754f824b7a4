#pragma once

#include "errors.hpp"

namespace tenon::python {

/// Adds the call of a function that tenon.torch.load has compiled.
void bind_loaded(nb::module_& module);

}  // namespace tenon::python
