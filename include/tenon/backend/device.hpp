// What a device is, and what a back end provides so that a queue can drive it.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "tenon/backend/allocator.hpp"
#include "tenon/core/error.hpp"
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
  /// legacy default stream, whatever the compiler's flags. Without one, the queue makes its own.
  std::optional<void*> stream = std::nullopt;
  /// Without one, the queue takes its memory from the system.
  std::shared_ptr<tenon::allocator> allocator = nullptr;
};

namespace detail {

/// A plan goes through its call three times: to add up the scratch memory, to put the tables there,
/// and to launch the kernels. Without a plan, a call does all at once.
enum class plan_phase : int { none, sizing, initialising, running };

/// Equal for two queues whose work runs in one order.
struct stream_identity {
  void* handle;
  std::thread::id thread = {};  ///< Only of a per-thread stream, which has one handle for all.

  bool operator==(const stream_identity& other) const {
    return handle == other.handle && thread == other.thread;
  }
  bool operator!=(const stream_identity& other) const { return !(*this == other); }
};

/// The work that a stream had been given at some moment. It may outlive the stream.
class TENON_API stream_event {
 public:
  stream_event() = default;
  stream_event(const stream_event&) = delete;
  stream_event& operator=(const stream_event&) = delete;
  virtual ~stream_event() = default;

  /// Blocks the host, and ends no capture.
  virtual void wait() const noexcept = 0;
};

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

  // These serve memory that outlives a call, and so meets other streams and graphs.

  virtual stream_identity identity() const { return {stream()}; }
  virtual bool has_allocator() const { return false; }
  /// Null where the device has no events.
  virtual std::unique_ptr<stream_event> record_event() { return nullptr; }
  /// Whether work given now would go into a graph, or end the capture of one.
  virtual bool is_capturing() const { return false; }
  /// Keeps an object for as long as the graph that is being captured.
  virtual void keep_for_graph(const std::shared_ptr<const void>& /*owner*/) {}
  /// The same device and allocator, on a stream that is never captured.
  virtual std::shared_ptr<device> outside_capture() const { return nullptr; }

  plan_phase phase() const { return phase_; }
  bool runs_kernels() const { return phase_ == plan_phase::none || phase_ == plan_phase::running; }

 protected:
  plan_phase phase_ = plan_phase::none;
};

/// For what a graph could not repeat. The capture goes on.
inline void refuse_capture(const device& on) {
  if (!on.is_capturing()) return;
  throw error(error_kind::invalid_argument,
              "tenon: this call exchanges data with the host, so a graph cannot capture it. Make "
              "maps, searches and packed matrices beforehand. For a group or an index list, "
              "initialise a gemm_plan, and capture its run().");
}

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
