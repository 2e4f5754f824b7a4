#include "runtime/host_openmp.hpp"

#include <dlfcn.h>
#include <link.h>
#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

// The ELF ABI's way to a thread's variables of one library: it takes {module, offset}.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" void* __tls_get_addr(const std::size_t* place);

TENON_BEGIN_NAMESPACE
namespace detail {

namespace {

struct thread_variables {
  std::size_t module = 0, bytes = 0;
};

/// Empty if the runtime is not libgomp. LLVM's also answers to that name.
thread_variables find_libgomps_variables() {
  thread_variables found;
  if (dlsym(RTLD_DEFAULT, "kmp_get_blocktime") != nullptr) return found;
  const auto inspect = [](dl_phdr_info* library, std::size_t /*size*/, void* result) {
    const std::uintptr_t place =
        reinterpret_cast<std::uintptr_t>(&omp_get_max_threads) - library->dlpi_addr;
    bool is_runtime = false;
    std::size_t bytes = 0;
    for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
      is_runtime |= segment.p_type == PT_LOAD && place - segment.p_vaddr < segment.p_memsz;
      if (segment.p_type == PT_TLS && segment.p_filesz == 0) bytes = segment.p_memsz;
    }
    if (is_runtime && std::strstr(library->dlpi_name, "libgomp") != nullptr)
      *static_cast<thread_variables*>(result) = {library->dlpi_tls_modid, bytes};
    return static_cast<int>(is_runtime);
  };
  dl_iterate_phdr(inspect, &found);
  return found;
}

/// OpenMP has no call for this. But libgomp's variables stay zero until their thread opens a region
/// or changes a setting.
bool has_used(const thread_variables& libgomp) {
  const std::size_t start[] = {libgomp.module, 0};
  const std::span bytes(static_cast<const char*>(__tls_get_addr(start)), libgomp.bytes);
  return std::ranges::any_of(bytes, [](char byte) { return byte != 0; });
}

/// A forked child inherits libgomp's record of a team but not the threads, and a region would wait
/// for them for ever.
thread_local bool team_is_lost = false;

const thread_variables& libgomps_variables() {
  static const thread_variables found = find_libgomps_variables();
  return found;
}

[[maybe_unused]] const int fork_handler = [] {
  libgomps_variables();
  const auto in_child = [] {
    team_is_lost = libgomps_variables().bytes != 0 && has_used(libgomps_variables());
  };
  return pthread_atfork(nullptr, nullptr, in_child);
}();

}  // namespace

int host_team_size(int threads) {
  // Other runtimes keep the threads that a region leaves out, and start afresh after a fork.
  if (libgomps_variables().bytes == 0) return threads;
  // libgomp ends the threads beyond a smaller team, with their threadprivate data. So a region has
  // the program's own size, and there is none in a program that would have no use for its threads.
  return !team_is_lost && has_used(libgomps_variables()) ? omp_get_max_threads() : 1;
}

}  // namespace detail
TENON_END_NAMESPACE
