#pragma once

namespace tenon::detail {

/// Whether CUDA knows `memory` as a GPU's own, which a CPU cannot read. It never loads or starts
/// the driver: where nobody has, there is no such memory.
bool is_in_gpu_memory(const void* memory);

}  // namespace tenon::detail
