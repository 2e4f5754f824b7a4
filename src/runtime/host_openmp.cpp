#include "runtime/host_openmp.hpp"

#include <dlfcn.h>
#include <link.h>
#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <cstddef>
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

/// Empty if the runtime is not libgomp. LLVM's also answers to that name, but has no OpenACC.
thread_variables find_libgomps_variables() {
  thread_variables found;
  Dl_info file{};
  if (dladdr(reinterpret_cast<void*>(&omp_get_max_threads), &file) == 0) return found;
  void* const runtime = dlopen(file.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  if (runtime == nullptr) return found;
  if (dlsym(runtime, "acc_on_device") != nullptr) dlinfo(runtime, RTLD_DI_TLS_MODID, &found.module);
  dlclose(runtime);
  const auto measure = [](dl_phdr_info* library, std::size_t /*size*/, void* result) {
    auto& variables = *static_cast<thread_variables*>(result);
    for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
      if (segment.p_type == PT_TLS && library->dlpi_tls_modid == variables.module)
        variables.bytes = segment.p_memsz;
    }
    return 0;
  };
  dl_iterate_phdr(measure, &found);
  return found;
}

/// The calling thread's.
std::span<char> libgomps_variables() {
  static const thread_variables found = find_libgomps_variables();
  const std::size_t start[] = {found.module, 0};
  if (found.bytes == 0) return {};
  return {static_cast<char*>(__tls_get_addr(start)), found.bytes};
}

/// OpenMP has no call for this. But libgomp's variables stay zero until their thread opens a region
/// or changes a setting.
bool has_used(std::span<const char> variables) {
  return std::ranges::any_of(variables, [](char byte) { return byte != 0; });
}

/// A forked child inherits libgomp's record of a team but not the threads, and its first region
/// would wait for them for ever. Ending the team before the fork would cost the parent its
/// threadprivate data. So the child's thread starts as a new one does, with its old settings.
void forget_team() {
  const std::span variables = libgomps_variables();
  if (!has_used(variables) || omp_get_level() != 0) return;
  const int threads = omp_get_max_threads(), is_dynamic = omp_get_dynamic();
  const int levels = omp_get_max_active_levels(), device = omp_get_default_device();
  omp_sched_t schedule{};
  int chunk = 0;
  omp_get_schedule(&schedule, &chunk);
  std::ranges::fill(variables, 0);
  omp_set_num_threads(threads);
  omp_set_dynamic(is_dynamic);
  omp_set_max_active_levels(levels);
  omp_set_default_device(device);
  omp_set_schedule(schedule, chunk);
}

/// The search takes the loader's lock, so it cannot wait for the child.
[[maybe_unused]] const int fork_handler =
    libgomps_variables().empty() ? 0 : pthread_atfork(nullptr, nullptr, forget_team);

}  // namespace

int host_team_size(int threads) {
  const std::span variables = libgomps_variables();
  // Other runtimes keep the threads that a region leaves out, and start afresh after a fork.
  if (variables.empty()) return threads;
  // libgomp ends the threads beyond a smaller team, with their threadprivate data. So a region has
  // the program's own size, and there is none in a program that would have no use for its threads.
  return has_used(variables) ? omp_get_max_threads() : 1;
}

}  // namespace detail
TENON_END_NAMESPACE
