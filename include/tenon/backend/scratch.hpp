// Temporary device memory, for the calls made while its owner lives.
#pragma once

#include <cstddef>
#include <vector>

#include "tenon/backend/queue.hpp"
#include "tenon/core/utility.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

class scratch {
 public:
  explicit scratch(const queue& q) : device_(device_of(q)) {}
  scratch(const scratch&) = delete;
  scratch& operator=(const scratch&) = delete;
  ~scratch() {
    if (memory_ != nullptr) device_.deallocate_scratch(memory_);
  }

  /// Called at most once.
  template <class T>
  T* allocate(std::size_t count) {
    memory_ = device_.allocate_scratch(checked_bytes(count, sizeof(T)));
    return static_cast<T*>(memory_);
  }

 private:
  device& device_;
  void* memory_ = nullptr;
};

/// A table that the host makes for kernels to read. A plan makes it once, not on each run.
template <class T>
class scratch_table {
 public:
  explicit scratch_table(const queue& q) : device_(device_of(q)), memory_(q) {}

  /// Calls entry(0) to entry(count - 1) in order, if the device needs them. Called at most once.
  template <class Entry>
  T* make(index_t count, Entry entry) {
    T* const on_device = memory_.allocate<T>(static_cast<std::size_t>(count));
    if (device_.phase() == plan_phase::none || device_.phase() == plan_phase::initialising) {
      entries_.reserve(static_cast<std::size_t>(count));
      for (index_t i = 0; i < count; ++i) entries_.push_back(entry(i));
      device_.upload(on_device, entries_.data(), entries_.size() * sizeof(T));
    }
    return on_device;
  }

  /// Null unless the entries were made.
  const T* on_host() const { return entries_.data(); }

 private:
  device& device_;
  scratch memory_;
  std::vector<T> entries_;
};

}  // namespace detail
TENON_END_NAMESPACE
