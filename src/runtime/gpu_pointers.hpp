#pragma once

#include "tenon/core/version.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Whether CUDA knows `memory` as a GPU's own, which a CPU cannot read. It never loads or starts
/// the driver: where nobody has, there is no such memory.
bool is_in_gpu_memory(const void* memory);

}  // namespace detail
TENON_END_NAMESPACE
