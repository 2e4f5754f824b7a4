// Memory from the program that Tenon runs in.
#pragma once

#include <cstddef>

#include "tenon/core/macros.hpp"

TENON_BEGIN_NAMESPACE

/// Gives a queue all its memory: buffers, scratch, maps and packed matrices. Any thread may call
/// it, also while a stream is being captured.
class TENON_API allocator {
 public:
  allocator() = default;
  allocator(const allocator&) = delete;
  allocator& operator=(const allocator&) = delete;
  virtual ~allocator() = default;

  /// Memory on the queue's device that work on `stream` may use at once, aligned to 256 bytes on a
  /// GPU and 64 on a CPU. `bytes` is not 0. What it throws reaches the caller of Tenon.
  virtual void* allocate(std::size_t bytes, void* stream) = 0;

  /// Work that is already on the memory's stream may still use it, so only later work on that
  /// stream may have it again at once.
  virtual void deallocate(void* memory) noexcept = 0;
};

TENON_END_NAMESPACE
