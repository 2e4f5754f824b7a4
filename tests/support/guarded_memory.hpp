// Memory between two unmapped pages, which both the host and the test's device can reach.
#pragma once

#include <algorithm>
#include <cstddef>

namespace tenon::test {

class guarded_memory {
 public:
  explicit guarded_memory(std::size_t bytes);
  guarded_memory(const guarded_memory&) = delete;
  guarded_memory& operator=(const guarded_memory&) = delete;
  ~guarded_memory();

  std::byte* begin() const { return first_; }
  std::byte* end() const { return first_ + bytes_; }

  /// The last `count` elements before the guard.
  template <class T>
  T* tail(std::size_t count) const {
    return reinterpret_cast<T*>(end()) - count;
  }

  /// The same, each set to `value`.
  template <class T>
  T* tail(std::size_t count, T value) const {
    return std::fill_n(tail<T>(count), count, value) - count;
  }

 private:
  std::size_t bytes_;
  std::byte* first_;
};

}  // namespace tenon::test
