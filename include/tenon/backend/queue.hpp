// Queues, and memory on their devices.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "tenon/backend/device.hpp"
#include "tenon/core/message.hpp"

TENON_BEGIN_NAMESPACE

class queue;

namespace detail {
inline device& device_of(const queue& q);
/// count * element_bytes, or an out_of_memory error if that overflows.
inline std::size_t checked_bytes(std::size_t count, std::size_t element_bytes) {
  std::size_t bytes = 0;
  if (__builtin_mul_overflow(count, element_bytes, &bytes) || bytes > SIZE_MAX / 2) {
    throw error(error_kind::out_of_memory, message("tenon: ", count, " elements of ", element_bytes,
                                                   " bytes exceed any memory."));
  }
  return bytes;
}

/// Specialised with `open(native)` for another library's queue.
template <class Native>
struct native_queue {};

}  // namespace detail

/// Runs calls on one device, in order. Copies of a queue share that order.
class TENON_API queue {
 public:
  /// `device` is "cpu", "cuda", "cuda:N", "hip" or "hip:N".
  explicit queue(std::string_view device = "cpu", const queue_options& options = {});

  /// Runs on a sycl::queue, in order even if that is not.
  template <class Native, class = decltype(&detail::native_queue<Native>::open)>
  explicit queue(const Native& native) : device_(detail::native_queue<Native>::open(native)) {}

  /// For the library's own use.
  explicit queue(std::shared_ptr<detail::device> device) : device_(std::move(device)) {}

  const device_info& info() const { return device_->info(); }
  device_kind kind() const { return info().kind; }
  /// The cudaStream_t or hipStream_t that work goes to; null on a CPU.
  void* stream() const { return device_->stream(); }

  /// Uninitialised device memory, aligned to 64 bytes or more. `buffer` frees it for you.
  template <class T>
  T* allocate(std::size_t count) const {
    return static_cast<T*>(device_->allocate(detail::checked_bytes(count, sizeof(T))));
  }
  /// Waits for the work that may still use the memory, or leaves that to the queue's allocator.
  void deallocate(void* memory) const noexcept { device_->deallocate(memory); }

  /// Copies between host and device memory, in any direction. Complete after wait().
  template <class T>
  void copy(T* to, const T* from, std::size_t count) const {
    static_assert(std::is_trivially_copyable_v<T>, "tenon: a queue copies plain data only.");
    if (count != 0) device_->copy(to, from, detail::checked_bytes(count, sizeof(T)));
  }

  /// Returns when all earlier calls are complete, and throws if one failed.
  void wait() const { device_->wait(); }

  /// The seconds that the device spends on the calls that `work` makes on this queue. Waits.
  template <class Work>
  double time(Work&& work) const {
    return device_->time([&] { work(); });
  }

 private:
  friend detail::device& detail::device_of(const queue& q);
  std::shared_ptr<detail::device> device_;
};

inline detail::device& detail::device_of(const queue& q) { return *q.device_; }

/// Owns an array on a queue's device.
template <class T>
class buffer {
 public:
  /// Uninitialised.
  buffer(const queue& q, std::size_t count) : data_(q.allocate<T>(count), {q}), size_(count) {}

  buffer(const queue& q, const std::vector<T>& values) : buffer(q, values.size()) {
    q.copy(data(), values.data(), size_);
    q.wait();
  }

  T* data() const { return data_.get(); }
  std::size_t size() const { return data_ ? size_ : 0; }

  /// The contents, once the queue's earlier work is complete.
  std::vector<T> to_host() const {
    std::vector<T> values(size());
    const queue& q = data_.get_deleter().owner;
    detail::refuse_capture(detail::device_of(q));
    q.copy(values.data(), data(), size());
    q.wait();
    return values;
  }

 private:
  struct deleter {
    // Copied, never moved, so that a moved-from buffer keeps its queue.
    deleter(const queue& q) : owner(q) {}
    deleter(const deleter&) = default;
    deleter& operator=(const deleter&) = default;
    void operator()(T* memory) const noexcept { owner.deallocate(memory); }
    queue owner;
  };

  std::unique_ptr<T, deleter> data_;
  std::size_t size_;
};

TENON_END_NAMESPACE
