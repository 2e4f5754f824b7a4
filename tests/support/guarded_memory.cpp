#include "support/guarded_memory.hpp"

#include <sys/mman.h>

#include <stdexcept>

#include "support/device.hpp"
#include "tenon/core/utility.hpp"

#ifdef TENON_WITH_CUDA
#include <cuda_runtime_api.h>
#endif

namespace tenon::test {
namespace {

/// A multiple of every page size, and longer than any tile's overhang.
constexpr std::size_t guard_bytes = std::size_t{1} << 20;

}  // namespace

guarded_memory::guarded_memory(std::size_t bytes) : bytes_(detail::round_up(bytes, 1 << 16)) {
  void* const mapping =
      mmap(nullptr, bytes_ + 2 * guard_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  first_ = static_cast<std::byte*>(mapping) + guard_bytes;
  mprotect(first_, bytes_, PROT_READ | PROT_WRITE);
#ifdef TENON_WITH_CUDA
  if (test_queue().kind() == device_kind::cuda &&
      cudaHostRegister(first_, bytes_, cudaHostRegisterMapped) != cudaSuccess) {
    throw std::runtime_error("cudaHostRegister failed");
  }
#endif
}

guarded_memory::~guarded_memory() {
#ifdef TENON_WITH_CUDA
  if (test_queue().kind() == device_kind::cuda) cudaHostUnregister(first_);
#endif
  munmap(first_ - guard_bytes, bytes_ + 2 * guard_bytes);
}

}  // namespace tenon::test
