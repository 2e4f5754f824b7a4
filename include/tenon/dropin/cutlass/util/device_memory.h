// Memory of the default queue's device. Every call waits for that queue.
#pragma once

#include <cstddef>
#include <memory>
#include <new>
#include <sycl/sycl.hpp>
#include <utility>

#include "tenon/dropin/cute/util/compat.hpp"
#include "tenon/dropin/cutlass/numeric_types.h"

namespace cutlass {
namespace device_memory {

/// Zeroed, since sycl-tla's examples compare memory that they never write.
template <class T>
T* allocate(std::size_t count = 1) {
  if (count == 0) return nullptr;
  ::sycl::queue queue = ::compat::get_default_queue();
  T* const data = ::sycl::malloc_device<T>(count, queue);
  if (data == nullptr) throw std::bad_alloc();
  queue.memset(data, 0, count * sizeof(T)).wait();
  return data;
}

template <class T>
void free(T* data) {
  if (data == nullptr) return;
  ::compat::wait();
  ::sycl::free(data, ::compat::get_default_queue());
}

template <class T>
void copy_device_to_device(T* to, const T* from, std::size_t count = 1) {
  if (count != 0) ::compat::get_default_queue().memcpy(to, from, count * sizeof(T)).wait();
}
template <class T>
void copy_to_device(T* to, const T* from, std::size_t count = 1) {
  copy_device_to_device(to, from, count);
}
template <class T>
void copy_to_host(T* to, const T* from, std::size_t count = 1) {
  copy_device_to_device(to, from, count);
}

}  // namespace device_memory

/// Owns its elements: a copy has its own.
template <class T>
class DeviceAllocation {
 public:
  DeviceAllocation() = default;
  DeviceAllocation(std::size_t count) : data_(device_memory::allocate<T>(count)), size_(count) {}
  DeviceAllocation(const DeviceAllocation& other) : DeviceAllocation(other.size_) {
    copy_from_device(other.get());
  }
  DeviceAllocation(DeviceAllocation&& other) noexcept
      : data_(std::move(other.data_)), size_(std::exchange(other.size_, 0)) {}
  DeviceAllocation& operator=(DeviceAllocation other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }

  T* get() const { return data_.get(); }
  std::size_t size() const { return size_; }
  std::size_t bytes() const { return size_ * sizeof(T); }

  /// Drops the contents.
  void reset(std::size_t count = 0) { *this = DeviceAllocation(count); }

  void copy_from_host(const T* from) const { copy_from_host(from, size_); }
  void copy_from_host(const T* from, std::size_t count) const {
    device_memory::copy_to_device(get(), from, count);
  }
  void copy_to_host(T* to) const { copy_to_host(to, size_); }
  void copy_to_host(T* to, std::size_t count) const {
    device_memory::copy_to_host(to, get(), count);
  }
  void copy_from_device(const T* from) const { copy_from_device(from, size_); }
  void copy_from_device(const T* from, std::size_t count) const {
    device_memory::copy_device_to_device(get(), from, count);
  }

 private:
  struct deleter {
    void operator()(T* data) const { device_memory::free(data); }
  };

  std::unique_ptr<T, deleter> data_;
  std::size_t size_ = 0;
};

namespace device_memory {

template <class T>
using allocation = DeviceAllocation<T>;

}  // namespace device_memory
}  // namespace cutlass
