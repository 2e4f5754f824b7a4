// A work-item on a CPU: a whole sub-group.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "tenon/backend/cpu/threads.hpp"
#include "tenon/backend/cpu/tiles.hpp"
#include "tenon/backend/generic/plain_memory.hpp"
#include "tenon/core/error.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

class work_item : public plain_memory {
 public:
  using tiles = cpu_tiles<amx_instructions>;
  static constexpr int lanes = 1;

  work_item() = default;
  work_item(int index, int count, std::byte* memory, sub_group_scheduler* scheduler)
      : index_(index), count_(count), memory_(memory), scheduler_(scheduler) {}

  static int lane() { return 0; }
  int sub_group_index() const { return index_; }
  int sub_group_count() const { return count_; }
  std::byte* local_memory() const { return memory_; }

  template <class T>
  static T shuffle(T value, int /*lane*/) {
    return value;
  }

  static void sub_group_barrier() {}
  void work_group_barrier() const {
    if (count_ > 1) scheduler_->barrier();
  }

  /// Adds one and returns the earlier value. Orders memory across the device.
  static int count_arrival(int* counter) {
    return __atomic_fetch_add(counter, 1, __ATOMIC_ACQ_REL);
  }
  static void device_fence() {}

  [[noreturn]] static void fail(const char* message) {
    throw error(error_kind::invalid_argument, message);
  }

 private:
  int index_ = 0;
  int count_ = 1;
  std::byte* memory_ = nullptr;
  sub_group_scheduler* scheduler_ = nullptr;
};

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
