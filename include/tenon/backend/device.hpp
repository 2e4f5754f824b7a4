// What a device is, and what a back end provides so that a queue can drive it.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tenon/core/function_ref.hpp"
#include "tenon/core/macros.hpp"

TENON_BEGIN_NAMESPACE

enum class device_kind : int { cpu, cuda, hip, sycl };

/// Instruction sets, as far as they differ for tiles.
enum class architecture : int {
  portable,
  avx2,
  avx2_vnni,
  avx512,
  avx512_vnni,
  avx512_bf16,
  amx,
  neon,
  neon_dot,
  neon_matrix,
  nvidia_gpu_sm_80,
  nvidia_gpu_sm_89,
  nvidia_gpu_sm_90,
  amd_gpu_gfx90a,
  amd_gpu_gfx942,
  sycl_emulated,  ///< Any SYCL device, without its matrix instructions.
  intel_xmx8,     ///< Arc A-series.
  intel_xmx16,    ///< Ponte Vecchio, and Xe2 onwards.
};

inline const char* name_of(architecture arch) {
  constexpr const char* names[] = {"portable",    "avx2",  "avx2_vnni", "avx512",   "avx512_vnni",
                                   "avx512_bf16", "amx",   "neon",      "neon_dot", "neon_matrix",
                                   "sm_80",       "sm_89", "sm_90",     "gfx90a",   "gfx942",
                                   "emulated",    "xmx8",  "xmx16"};
  return names[static_cast<int>(arch)];
}

struct device_info {
  std::string id;    ///< What a queue's constructor takes, such as "cpu" or "cuda:0".
  std::string name;  ///< The maker's name for it.
  device_kind kind = device_kind::cpu;
  int ordinal = 0;
  architecture arch = architecture::portable;  ///< On a CPU, after the cap of TENON_ISA.
  std::string instruction_set;                 ///< Such as "avx2" or "sm_90".
  int compute_units = 1;                       ///< Threads of a CPU queue, or multiprocessors.
  int sub_group_size = 1;
  std::size_t memory_bytes = 0;
  std::size_t local_memory_bytes = 0;  ///< The most that one work-group can have.
  std::size_t l1_cache_bytes = 0;      ///< Of one core; 0 on a GPU.
  std::size_t l2_cache_bytes = 0;      ///< Of one core, or of a whole GPU.
  bool has_double = true;              ///< False on some SYCL devices.
};

struct queue_options {
  /// CPU threads. 0 means TENON_NUM_THREADS, or else as many as this process may use.
  int threads = 0;
  /// A cudaStream_t or hipStream_t of the caller's, which must outlive the queue. Null is the
  /// default stream. Without one, the queue makes its own.
  std::optional<void*> stream = std::nullopt;
};

namespace detail {

/// A plan goes through its call three times: to add up the scratch memory, to put the tables there,
/// and to launch the kernels. Without a plan, a call does all at once.
enum class plan_phase : int { none, sizing, initialising, running };

/// One ordered stream of work on one device.
class TENON_API device {
 public:
  device() = default;
  device(const device&) = delete;
  device& operator=(const device&) = delete;
  virtual ~device() = default;

  virtual const device_info& info() const = 0;
  virtual void* stream() const = 0;
  virtual void* allocate(std::size_t bytes) = 0;
  virtual void deallocate(void* memory) noexcept = 0;
  /// Temporary memory, taken and given back in stream order, with no wait.
  virtual void* allocate_scratch(std::size_t bytes) = 0;
  virtual void deallocate_scratch(void* memory) noexcept = 0;
  virtual void copy(void* to, const void* from, std::size_t bytes) = 0;
  /// Copies from host memory that is about to be freed, and to it with a wait. A graph could repeat
  /// neither, so both throw while one is being captured.
  virtual void upload(void* to, const void* from, std::size_t bytes) { copy(to, from, bytes); }
  virtual void download(void* to, const void* from, std::size_t bytes) { copy(to, from, bytes); }
  virtual void zero(void* memory, std::size_t bytes) = 0;
  /// Null, or counters that are zero when the stream's next kernel starts. It must leave them so.
  virtual int* lend_counters(std::size_t /*count*/) { return nullptr; }
  /// False if kernels on this device are known to be unable to read `memory`.
  virtual bool can_reach(const void* memory) const = 0;
  virtual void wait() = 0;
  virtual double time(function_ref<> work) = 0;

  plan_phase phase() const { return phase_; }
  bool runs_kernels() const { return phase_ == plan_phase::none || phase_ == plan_phase::running; }

 protected:
  plan_phase phase_ = plan_phase::none;
};

/// A family of GPUs.
struct gpu_driver {
  const char* name;
  /// How many devices there are. If none, says why.
  int (*count)(std::string& reason);
  device_info (*describe)(int ordinal);
  std::shared_ptr<device> (*open)(int ordinal, const queue_options& options);
};

/// Lets a program's own compiler bring a family that the library was built without.
TENON_API bool register_driver(const gpu_driver& driver);

/// Whether TENON_VERBOSE is set.
inline bool verbose() {
  static const char* const value = std::getenv("TENON_VERBOSE");
  static const bool on = value != nullptr && *value != '\0' && std::string(value) != "0";
  return on;
}

}  // namespace detail

/// The CPU, then each GPU that answers.
TENON_API std::vector<device_info> devices();

TENON_END_NAMESPACE
