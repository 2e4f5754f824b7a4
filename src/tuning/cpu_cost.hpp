// The cost model by which a CPU's product is cut into jobs.
#pragma once

#include "tenon/pipeline/cpu/plan.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Into how many parts to cut K. That decides the bits, so it ignores the threads.
int affordable_splits(const tile_schedule& schedule, const cpu_work& work);

/// Narrows the plan's tile to the one that is expected to finish first, and says how many
/// threads that takes and which slabs are worth keeping.
void choose_cut(cpu_plan& plan, const device_info& device, const tile_schedule& schedule,
                const cpu_work& work);

}  // namespace detail
TENON_END_NAMESPACE
