// Streams, their events, and the graphs that capture them.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "tenon/backend/gpu/runtime.hpp"

#ifdef TENON_GPU_COMPILER
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

inline stream_identity identity_of(gpu_stream stream) {
  return {stream,
          stream == TENON_GPU(StreamPerThread) ? std::this_thread::get_id() : std::thread::id()};
}

/// Asking about the legacy stream fails while a stream that it would wait for is being captured.
/// Work on it would end that capture, so it counts.
inline bool is_captured(gpu_stream stream) {
  TENON_GPU(StreamCaptureStatus) status{};
  return !succeeded(TENON_GPU(StreamIsCapturing)(stream, &status)) ||
         status != TENON_GPU(StreamCaptureStatusNone);
}

/// The device must be current to make one, and for `record` and `is_done`.
class gpu_event final : public stream_event {
 public:
  gpu_event(int ordinal, gpu_stream stream, unsigned flags = TENON_GPU(EventDisableTiming))
      : ordinal_(ordinal) {
    check(TENON_GPU(EventCreateWithFlags)(&handle_, flags), "creating an event");
    record(stream);
  }
  ~gpu_event() override {
    clean_up_on(ordinal_, [&] { succeeded(TENON_GPU(EventDestroy)(handle_)); });
  }

  void record(gpu_stream stream) {
    check(TENON_GPU(EventRecord)(handle_, stream), "recording an event");
  }

  bool is_done() const {
    const relaxed_capture relaxed;
    return succeeded(TENON_GPU(EventQuery)(handle_));
  }

  void wait() const noexcept override {
    clean_up_on(ordinal_, [&] { succeeded(TENON_GPU(EventSynchronize)(handle_)); });
  }

  double seconds_since(const gpu_event& start) const {
    check(TENON_GPU(EventSynchronize)(handle_), "the timed work");
    float milliseconds = 0;
    check(TENON_GPU(EventElapsedTime)(&milliseconds, start.handle_, handle_), "reading a timer");
    return milliseconds * 1e-3;
  }

 private:
  int ordinal_;
  TENON_GPU(Event_t) handle_ = nullptr;
};

/// Objects that live as long as a graph and its instances. CUDA reports a graph's end on a thread
/// that may not call it, so they are destroyed at a later call.
class graph_objects {
 public:
  /// Until the graph that `stream` is capturing has gone. HIP never reports that.
  static void keep([[maybe_unused]] gpu_stream stream, const std::shared_ptr<const void>& owner) {
    [[maybe_unused]] auto* const kept = new std::shared_ptr<const void>(owner);
#ifdef TENON_CUDA_COMPILER
    cudaUserObject_t object = nullptr;
    check(cudaUserObjectCreate(&object, kept, &retire, 1, cudaUserObjectNoDestructorSync),
          "keeping memory for a graph");
    cudaStreamCaptureStatus status{};
    cudaGraph_t graph = nullptr;
    if (succeeded(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph)) &&
        status == cudaStreamCaptureStatusActive)
      succeeded(cudaGraphRetainUserObject(graph, object));
    succeeded(cudaUserObjectRelease(object));
#endif
  }

  static void destroy_retired() {
    if (!retired().any) return;
    std::vector<std::shared_ptr<const void>> owners;
    {
      const std::lock_guard<std::mutex> lock(retired().mutex);
      owners.swap(retired().owners);
      retired().any = false;
    }
    const bool earlier = std::exchange(are_being_destroyed, true);
    owners.clear();
    are_being_destroyed = earlier;
  }

  /// No work uses their memory any more, and the streams that it came from may be gone.
  static inline thread_local bool are_being_destroyed = false;

 private:
  struct owner_list {
    std::mutex mutex;
    std::atomic<bool> any{false};
    std::vector<std::shared_ptr<const void>> owners;
  };

  /// Never destroyed, since a graph may end during exit.
  static owner_list& retired() {
    static auto* const list = new owner_list;
    return *list;
  }

  static void retire(void* kept) {
    const std::unique_ptr<std::shared_ptr<const void>> owner(
        static_cast<std::shared_ptr<const void>*>(kept));
    const std::lock_guard<std::mutex> lock(retired().mutex);
    retired().owners.push_back(std::move(*owner));
    retired().any = true;
  }
};

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
