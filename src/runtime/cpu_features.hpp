// Which instructions this CPU has.
#pragma once

#include "tenon/backend/device.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Whether code built for `arch` may run: the CPU has its instructions, and TENON_ISA allows them.
/// Throws if TENON_ISA names no instruction set.
TENON_API bool cpu_runs(architecture arch);

architecture best_cpu_architecture();

}  // namespace detail
TENON_END_NAMESPACE
