// Memory from an array library, so that it counts it, caches it and reports its lack.
#pragma once

#include "array.hpp"
#include "tenon/backend/queue.hpp"

namespace tenon::python {

/// Calls `allocate` and `free` of a Library in tenon/_libraries.py, and takes the GIL for that.
class library_allocator final : public allocator {
 public:
  /// If the library's memory is not `in_stream_order`, a free first waits for the default stream.
  library_allocator(nb::object library, int device, bool in_stream_order)
      : library_(std::move(library)), device_(device), in_stream_order_(in_stream_order) {}
  ~library_allocator() override;

  void* allocate(std::size_t bytes, void* stream) override;
  void deallocate(void* memory) noexcept override;

 private:
  nb::object library_;
  int device_;
  bool in_stream_order_;
};

}  // namespace tenon::python
