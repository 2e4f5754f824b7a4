// Device memory for results whose size only the call can know.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "tenon/backend/queue.hpp"

TENON_BEGIN_NAMESPACE

/// An array on a queue's device. A GPU takes and frees it in the queue's order, with no wait, so
/// another queue's work on it must have ended before it is destroyed.
template <class T>
class pooled_buffer {
 public:
  pooled_buffer() = default;

  /// Uninitialised.
  pooled_buffer(const queue& q, std::size_t count)
      : block_(count == 0 ? nullptr : std::make_unique<block>(q, count)) {}

  T* data() const { return block_ ? static_cast<T*>(block_->memory) : nullptr; }
  std::size_t size() const { return block_ ? block_->count : 0; }

  /// The contents, once the queue's earlier work is complete.
  std::vector<T> to_host() const {
    std::vector<T> values(size());
    if (!block_) return values;
    detail::device_of(block_->owner).download(values.data(), data(), size() * sizeof(T));
    return values;
  }

 private:
  struct block {
    block(const queue& q, std::size_t elements) : owner(q), count(elements) {
      const std::size_t bytes = detail::checked_bytes(count, sizeof(T));
      detail::device& device = detail::device_of(q);
      memory = has_pool() ? device.allocate_scratch(bytes) : device.allocate(bytes);
    }
    block(const block&) = delete;
    block& operator=(const block&) = delete;
    ~block() {
      detail::device& device = detail::device_of(owner);
      has_pool() ? device.deallocate_scratch(memory) : device.deallocate(memory);
    }

    bool has_pool() const {
      return owner.kind() == device_kind::cuda || owner.kind() == device_kind::hip;
    }

    queue owner;
    std::size_t count;
    void* memory;
  };

  std::unique_ptr<block> block_;
};

TENON_END_NAMESPACE
