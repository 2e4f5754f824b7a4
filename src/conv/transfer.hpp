// SYCL's and HIP's devices have no steps of their own, so the host runs those for them.
#pragma once

#include <cstdlib>
#include <optional>
#include <utility>

#include "conv/checks.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Where the steps run for a queue.
inline queue builder_for(const queue& q) { return runs_steps(q) ? q : queue("cpu"); }

/// An array of the queue's, where its builder can read it.
template <class T>
class for_builder {
 public:
  for_builder(const queue& q, const T* array, index_t count) : data_(array) {
    if (runs_steps(q) || array == nullptr || count == 0) return;
    copy_.resize(count);
    device_of(q).download(copy_.data(), array, count * sizeof(T));
    data_ = copy_.data();
  }

  const T* data() const { return data_; }

 private:
  const T* data_;
  std::vector<T> copy_;
};

/// The same for a matrix with any strides.
class matrix_for_builder {
 public:
  matrix_for_builder(const queue& q, const any_const_view& view) : view_(view) {
    if (view.rows == 0 || view.cols == 0) return;
    const auto size = static_cast<index_t>(size_of(view.type));
    const index_t down = (view.rows - 1) * view.row_stride * size;
    const index_t across = (view.cols - 1) * view.col_stride * size;
    const index_t lowest = min<index_t>(0, down) + min<index_t>(0, across);
    bytes_.emplace(q, static_cast<const std::byte*>(view.data) + lowest,
                   std::abs(down) + std::abs(across) + size);
    view_.data = bytes_->data() - lowest;
  }

  const any_const_view& view() const { return view_; }

 private:
  any_const_view view_;
  std::optional<for_builder<std::byte>> bytes_;
};

/// A copy on the queue of what its builder has made on the host.
template <class T>
pooled_buffer<T> uploaded(const queue& q, const pooled_buffer<T>& made) {
  pooled_buffer<T> copy(q, made.size());
  if (made.size() != 0) device_of(q).upload(copy.data(), made.data(), made.size() * sizeof(T));
  return copy;
}

template <class... Buffers>
void bring_from_builder(const queue& q, Buffers&... made) {
  if (!runs_steps(q)) ((made = uploaded(q, made)), ...);
}

}  // namespace detail
TENON_END_NAMESPACE
