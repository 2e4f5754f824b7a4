#include "runtime/message.hpp"
#include "tenon/backend/grid.hpp"

namespace tenon::detail {

index_t check_launch(const device_info& device, const grid& groups, const launch_options& options) {
  index_t count = 1;
  for (const index_t size : groups.size) {
    if (size < 0 || __builtin_mul_overflow(count, size, &count)) {
      reject("tenon::launch: the grid is ", groups.size[0], " x ", groups.size[1], " x ",
             groups.size[2],
             ", but its sizes must not be negative, and their product must fit 63 bits.");
    }
  }
  const int most_sub_groups = min(32, 1024 / device.sub_group_size);
  if (options.sub_groups < 1 || options.sub_groups > most_sub_groups) {
    reject("tenon::launch: sub_groups is ", options.sub_groups, ", but must be from 1 to ",
           most_sub_groups, " on ", device.id, ".");
  }
  if (options.local_memory_bytes > device.local_memory_bytes) {
    reject("tenon::launch: local_memory_bytes is ", options.local_memory_bytes,
           ", but a work-group on ", device.id, " can have at most ", device.local_memory_bytes,
           ".");
  }
  return count;
}

void throw_not_compiled_for(const device_info& device, const char* call) {
  throw error(error_kind::unavailable,
              message(call, ": this kernel has no code for ", device.id, ". Compile its file with ",
                      device.kind == device_kind::cuda ? "nvcc." : "a HIP compiler."));
}

}  // namespace tenon::detail
