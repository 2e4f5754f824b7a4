#include "library_allocator.hpp"

#include <cstdint>

namespace tenon::python {

library_allocator::~library_allocator() {
  if (!nb::is_alive()) {
    library_.release();
    return;
  }
  const nb::gil_scoped_acquire locked;
  library_.reset();
}

void* library_allocator::allocate(std::size_t bytes, void* stream) {
  // Libraries know the legacy stream as 0, and CUDA also as 1.
  const auto handle = reinterpret_cast<std::uintptr_t>(stream);
  const nb::gil_scoped_acquire locked;
  return reinterpret_cast<void*>(nb::cast<std::uintptr_t>(
      library_.attr("allocate")(bytes, device_, handle == 1 ? 0 : handle)));
}

void library_allocator::deallocate(void* memory) noexcept {
  if (!nb::is_alive()) return;
  try {
    if (!in_stream_order_) queue(device_name(device_), {.stream = nullptr}).wait();
    const nb::gil_scoped_acquire locked;
    // An object may die while an exception is on its way.
    const nb::error_scope pending;
    library_.attr("free")(reinterpret_cast<std::uintptr_t>(memory), device_);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the memory then stays taken.
  }
}

}  // namespace tenon::python
