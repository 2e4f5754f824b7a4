// A CUDA or HIP stream as a Tenon device.
#pragma once

#include <memory>
#include <mutex>

#include "tenon/backend/gpu/describe.hpp"
#include "tenon/backend/gpu/memory.hpp"

#ifdef TENON_GPU_COMPILER
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

class gpu_device final : public device {
 public:
  gpu_device(int ordinal, const queue_options& options)
      : shared_(shared_state(ordinal)),
        allocator_(options.allocator),
        owns_stream_(!options.stream) {
    graph_objects::destroy_retired();
    if (owns_stream_) {
      const entered scope(ordinal);
      check(TENON_GPU(StreamCreate)(&stream_), "creating a stream");
    } else {
      stream_ = static_cast<gpu_stream>(*options.stream);
    }
#ifdef TENON_CUDA_COMPILER
    // In a file built with --default-stream per-thread, null would name another stream than here.
    if (stream_ == nullptr) stream_ = cudaStreamLegacy;
#endif
  }

  ~gpu_device() override {
    if (!owns_stream_) return;
    clean_up_on(info().ordinal, [&] {
      shared_.memory.free_postponed(stream_);
      succeeded(TENON_GPU(StreamDestroy)(stream_));
    });
  }

  const device_info& info() const override { return shared_.info; }
  void* stream() const override { return stream_; }

  void* allocate(std::size_t bytes) override {
    graph_objects::destroy_retired();
    const entered scope(info().ordinal);
    if (!allocator_) return gpu_memory::allocate(bytes);
    return bytes == 0 ? nullptr : allocator_->allocate(bytes, stream_);
  }

  void deallocate(void* memory) noexcept override {
    if (memory == nullptr) return;
    clean_up_on(info().ordinal, [&] {
      allocator_ ? allocator_->deallocate(memory) : gpu_memory::deallocate(memory);
    });
  }

  void* allocate_scratch(std::size_t bytes) override {
    if (allocator_) return allocate(bytes);
    const entered scope(info().ordinal);
    return shared_.memory.allocate_in_order(bytes, stream_);
  }

  void deallocate_scratch(void* memory) noexcept override {
    if (allocator_) return deallocate(memory);
    clean_up_on(info().ordinal, [&] { shared_.memory.deallocate_in_order(memory, stream_); });
  }

  void copy(void* to, const void* from, std::size_t bytes) override {
    const entered scope(info().ordinal);
    check(TENON_GPU(MemcpyAsync)(to, from, bytes, TENON_GPU(MemcpyDefault), stream_), "a copy");
  }

  void upload(void* to, const void* from, std::size_t bytes) override {
    refuse_capture(*this);
    const entered scope(info().ordinal);
    shared_.memory.upload(to, from, bytes, stream_);
  }

  void download(void* to, const void* from, std::size_t bytes) override {
    refuse_capture(*this);
    copy(to, from, bytes);
    wait();
  }

  void zero(void* memory, std::size_t bytes) override {
    const device_scope scope(info().ordinal);
    check(TENON_GPU(MemsetAsync)(memory, 0, bytes, stream_), "clearing memory");
  }

#ifdef TENON_CUDA_COMPILER
  int* lend_counters(std::size_t count) override {
    const entered scope(info().ordinal);
    return shared_.memory.counters_of(stream_, count);
  }
#endif

  bool can_reach([[maybe_unused]] const void* memory) const override {
#ifdef TENON_CUDA_COMPILER
    const device_scope scope(info().ordinal);
    cudaPointerAttributes attributes{};
    check(cudaPointerGetAttributes(&attributes, memory), "looking up a pointer");
    return attributes.type == cudaMemoryTypeDevice ? attributes.device == info().ordinal
                                                   : attributes.type != cudaMemoryTypeUnregistered;
#else
    return true;
#endif
  }

  void wait() override {
    graph_objects::destroy_retired();
    const entered scope(info().ordinal);
    shared_.memory.free_postponed(stream_);
    check(TENON_GPU(StreamSynchronize)(stream_), "earlier work on this queue");
  }

  double time(function_ref<> work) override {
    const device_scope scope(info().ordinal);
    const gpu_event start(info().ordinal, stream_, TENON_GPU(EventDefault));
    work();
    return gpu_event(info().ordinal, stream_, TENON_GPU(EventDefault)).seconds_since(start);
  }

  stream_identity identity() const override { return identity_of(stream_); }
  bool has_allocator() const override { return allocator_ != nullptr; }

  std::unique_ptr<stream_event> record_event() override {
    const device_scope scope(info().ordinal);
    return std::make_unique<gpu_event>(info().ordinal, stream_);
  }

  bool is_capturing() const override {
    const device_scope scope(info().ordinal);
    return is_captured(stream_);
  }

  void keep_for_graph(const std::shared_ptr<const void>& owner) override {
    const entered scope(info().ordinal);
    graph_objects::keep(stream_, owner);
  }

  std::shared_ptr<device> outside_capture() const override {
    return std::make_shared<gpu_device>(info().ordinal,
                                        queue_options{0, shared_.memory.side_stream(), allocator_});
  }

 private:
  /// For calls that allocate or wait.
  struct entered {
    explicit entered(int ordinal) : device(ordinal) {}
    device_scope device;
    relaxed_capture relaxed;
  };

  /// What all queues on one GPU share, so that making a queue is quick.
  struct per_gpu {
    explicit per_gpu(int ordinal) : info(describe_gpu(ordinal)), memory(info) {}
    device_info info;
    gpu_memory memory;
  };

  /// Never destroyed, since a static object may still hold memory.
  static per_gpu& shared_state(int ordinal) {
    static std::mutex mutex;
    static per_gpu* known[most_gpus];
    const std::lock_guard<std::mutex> lock(mutex);
    if (known[ordinal] == nullptr) {
      const entered scope(ordinal);
      known[ordinal] = new per_gpu(ordinal);
    }
    return *known[ordinal];
  }

  per_gpu& shared_;
  std::shared_ptr<allocator> allocator_;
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
