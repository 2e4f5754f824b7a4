#include "runtime/gpu_pointers.hpp"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

/// cuPointerGetAttribute. The numbers below are those of cuda.h.
using attribute_call = int (*)(void* value, int attribute, std::uintptr_t pointer);

attribute_call loaded_driver() {
  static std::atomic<attribute_call> found = nullptr;
  // dlopen alone would search the disk each time that the driver is absent.
  const auto is_driver = [](dl_phdr_info* library, std::size_t /*size*/, void* /*data*/) {
    return static_cast<int>(std::strstr(library->dlpi_name, "libcuda.so") != nullptr);
  };
  if (found == nullptr && dl_iterate_phdr(is_driver, nullptr) != 0) {
    if (void* const driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD))
      found = reinterpret_cast<attribute_call>(dlsym(driver, "cuPointerGetAttribute"));
  }
  return found;
}

bool driver_claims(std::uintptr_t address) {
  constexpr int memory_type = 2;
  constexpr int is_managed = 8;
  constexpr unsigned on_device = 2;
  const attribute_call ask = loaded_driver();
  unsigned type = 0;
  unsigned managed = 0;
  return ask != nullptr && ask(&type, memory_type, address) == 0 && type == on_device &&
         ask(&managed, is_managed, address) == 0 && managed == 0;
}

}  // namespace

bool is_in_gpu_memory(const void* memory) {
  // Asking takes as long as a small product. The driver takes addresses 2 MiB at a time, so each
  // thread remembers some such regions that were the host's.
  thread_local std::array<std::uintptr_t, 16> host_regions{};
  const auto address = reinterpret_cast<std::uintptr_t>(memory);
  const std::uintptr_t region = address >> 21;
  std::uintptr_t& remembered = host_regions[region * 0x9E3779B97F4A7C15 >> 60];
  if (remembered == region) return false;
  if (driver_claims(address)) return true;
  remembered = region;
  return false;
}

}  // namespace detail
TENON_END_NAMESPACE
