// A CUDA or HIP stream as a Tenon device.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <type_traits>

#include "tenon/backend/gpu/runtime.hpp"

#ifdef TENON_GPU_COMPILER
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

inline int count_gpus(std::string& reason) {
  int count = 0;
  const gpu_status status = TENON_GPU(GetDeviceCount)(&count);
  if (status == TENON_GPU(Success)) return count;
  static_cast<void>(TENON_GPU(GetLastError)());
  reason = std::string("its runtime says: ") + TENON_GPU(GetErrorString)(status);
  return 0;
}

inline device_info describe_gpu(int ordinal) {
  device_info info;
#ifdef TENON_HIP_COMPILER
  hipDeviceProp_t properties{};
  check(hipGetDeviceProperties(&properties, ordinal), "reading the device's properties");
  const std::string full_name = properties.gcnArchName;
  info.instruction_set = full_name.substr(0, full_name.find(':'));
  info.arch = info.instruction_set == "gfx90a"              ? architecture::amd_gpu_gfx90a
              : info.instruction_set.rfind("gfx94", 0) == 0 ? architecture::amd_gpu_gfx942
                                                            : architecture::portable;
  info.local_memory_bytes = properties.sharedMemPerBlock;
#else
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, ordinal), "reading the device's properties");
  const int capability = 10 * properties.major + properties.minor;
  info.instruction_set = "sm_" + std::to_string(capability);
  info.arch = capability >= 90   ? architecture::nvidia_gpu_sm_90
              : capability == 89 ? architecture::nvidia_gpu_sm_89
              : capability >= 80 ? architecture::nvidia_gpu_sm_80
                                 : architecture::portable;
  info.local_memory_bytes = properties.sharedMemPerBlockOptin;
#endif
  info.id = std::string(gpu_name) + ":" + std::to_string(ordinal);
  info.name = properties.name;
  info.kind = gpu_kind;
  info.ordinal = ordinal;
  info.compute_units = properties.multiProcessorCount;
  info.sub_group_size = properties.warpSize;
  info.memory_bytes = properties.totalGlobalMem;
  info.l2_cache_bytes = static_cast<std::size_t>(properties.l2CacheSize);
  return info;
}

class gpu_device final : public device {
 public:
  gpu_device(int ordinal, const queue_options& options)
      : shared_(shared_state(ordinal)), owns_stream_(!options.stream) {
    const device_scope scope(ordinal);
    if (owns_stream_) {
      check(TENON_GPU(StreamCreate)(&stream_), "creating a stream");
    } else {
      stream_ = static_cast<gpu_stream>(*options.stream);
    }
  }

  ~gpu_device() override {
    if (owns_stream_) static_cast<void>(TENON_GPU(StreamDestroy)(stream_));
  }

  const device_info& info() const override { return shared_.info; }
  void* stream() const override { return stream_; }

  void* allocate(std::size_t bytes) override {
    const device_scope scope(info().ordinal);
    void* memory = nullptr;
    check(TENON_GPU(Malloc)(&memory, bytes), allocating(bytes).c_str());
    return memory;
  }

  void deallocate(void* memory) noexcept override { static_cast<void>(TENON_GPU(Free)(memory)); }

  void* allocate_scratch(std::size_t bytes) override {
    const device_scope scope(info().ordinal);
    void* memory = nullptr;
    const gpu_status status = TENON_GPU(MallocFromPoolAsync)(&memory, bytes, shared_.pool, stream_);
    if (status != TENON_GPU(Success)) check(status, allocating(bytes).c_str());
    return memory;
  }

  void deallocate_scratch(void* memory) noexcept override {
    static_cast<void>(TENON_GPU(FreeAsync)(memory, stream_));
  }

  void copy(void* to, const void* from, std::size_t bytes) override {
    const device_scope scope(info().ordinal);
    check(TENON_GPU(MemcpyAsync)(to, from, bytes, TENON_GPU(MemcpyDefault), stream_), "a copy");
  }

  // A copy from pageable memory has read it by the time that it returns.
  void upload(void* to, const void* from, std::size_t bytes) override {
    refuse_capture();
    copy(to, from, bytes);
  }

  void download(void* to, const void* from, std::size_t bytes) override {
    refuse_capture();
    copy(to, from, bytes);
    wait();
  }

  void zero(void* memory, std::size_t bytes) override {
    const device_scope scope(info().ordinal);
    check(TENON_GPU(MemsetAsync)(memory, 0, bytes, stream_), "clearing memory");
  }

#ifdef TENON_CUDA_COMPILER
  /// Clearing counters takes as long as a small product, so each of the first streams keeps a set.
  /// A graph gets none, since it may be replayed on any stream.
  int* lend_counters(std::size_t count) override {
    constexpr std::size_t most_counters = 2048;
    constexpr std::size_t most_streams = 256;
    const device_scope scope(info().ordinal);
    if (count > most_counters || is_capturing()) return nullptr;
    unsigned long long id = 0;
    check(cudaStreamGetId(stream_, &id), "asking about the stream");
    const std::lock_guard<std::mutex> lock(shared_.mutex);
    if (const auto found = shared_.counters.find(id); found != shared_.counters.end())
      return found->second;
    if (shared_.counters.size() == most_streams) return nullptr;
    void* const memory = allocate_scratch(most_counters * sizeof(int));
    zero(memory, most_counters * sizeof(int));
    return shared_.counters[id] = static_cast<int*>(memory);
  }
#endif

  bool can_reach([[maybe_unused]] const void* memory) const override {
#ifdef TENON_CUDA_COMPILER
    cudaPointerAttributes attributes{};
    check(cudaPointerGetAttributes(&attributes, memory), "looking up a pointer");
    return attributes.type == cudaMemoryTypeDevice ? attributes.device == info().ordinal
                                                   : attributes.type != cudaMemoryTypeUnregistered;
#else
    return true;
#endif
  }

  void wait() override {
    const device_scope scope(info().ordinal);
    check(TENON_GPU(StreamSynchronize)(stream_), "earlier work on this queue");
  }

  double time(function_ref<> work) override {
    const device_scope scope(info().ordinal);
    const event start = record();
    work();
    const event stop = record();
    check(TENON_GPU(EventSynchronize)(stop.get()), "the timed work");
    float milliseconds = 0;
    check(TENON_GPU(EventElapsedTime)(&milliseconds, start.get(), stop.get()), "reading a timer");
    return milliseconds * 1e-3;
  }

 private:
  /// What all queues on one GPU share, so that making a queue is quick.
  struct per_gpu {
    device_info info;
    TENON_GPU(MemPool_t) pool = nullptr;
    std::mutex mutex;
    std::map<unsigned long long, int*> counters;  ///< By stream.
  };

  static per_gpu& shared_state(int ordinal) {
    static std::mutex mutex;
    static std::map<int, per_gpu> known;
    const std::lock_guard<std::mutex> lock(mutex);
    per_gpu& state = known[ordinal];
    if (state.pool != nullptr) return state;

    state.info = describe_gpu(ordinal);
    TENON_GPU(MemPoolProps) properties{};
    properties.allocType = TENON_GPU(MemAllocationTypePinned);
    properties.location.type = TENON_GPU(MemLocationTypeDevice);
    properties.location.id = ordinal;
    check(TENON_GPU(MemPoolCreate)(&state.pool, &properties), "creating a memory pool");
    // By default a pool returns everything at each wait, and mapping it again takes milliseconds.
    std::uint64_t kept_bytes = state.info.memory_bytes / 64;
    check(TENON_GPU(MemPoolSetAttribute)(state.pool, TENON_GPU(MemPoolAttrReleaseThreshold),
                                         &kept_bytes),
          "setting up a memory pool");
    return state;
  }

  bool is_capturing() const {
    TENON_GPU(StreamCaptureStatus) status{};
    check(TENON_GPU(StreamIsCapturing)(stream_, &status), "asking about the stream");
    return status != TENON_GPU(StreamCaptureStatusNone);
  }

  void refuse_capture() const {
    const device_scope scope(info().ordinal);
    if (!is_capturing()) return;
    throw error(error_kind::invalid_argument,
                "tenon: a call with a group or an index list cannot be captured in a graph. "
                "Initialise a gemm_plan beforehand, and capture its run().");
  }

  static std::string allocating(std::size_t bytes) {
    return "allocating " + std::to_string(bytes) + " bytes";
  }

  using event = std::unique_ptr<std::remove_pointer_t<TENON_GPU(Event_t)>,
                                gpu_status (*)(TENON_GPU(Event_t))>;

  event record() const {
    TENON_GPU(Event_t) handle = nullptr;
    check(TENON_GPU(EventCreate)(&handle), "creating an event");
    event owned(handle, TENON_GPU(EventDestroy));
    check(TENON_GPU(EventRecord)(handle, stream_), "recording an event");
    return owned;
  }

  per_gpu& shared_;
  bool owns_stream_;
  gpu_stream stream_ = nullptr;
};

inline gpu_driver make_gpu_driver() {
  return {gpu_name, count_gpus, describe_gpu,
          [](int ordinal, const queue_options& options) -> std::shared_ptr<device> {
            return std::make_shared<gpu_device>(ordinal, options);
          }};
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
