// Tenon's calls on a sycl::queue, kept in order by events.
#pragma once

#include <mutex>
#include <string>
#include <sycl/queue.hpp>
#include <utility>
#include <vector>

#include "tenon/backend/queue.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Returns f(), and turns SYCL's exceptions into Tenon's.
template <class F>
auto reporting_sycl(const char* action, F f) {
  try {
    return f();
  } catch (const ::sycl::exception& problem) {
    using code = ::sycl::errc;
    const auto is = [&](code which) { return problem.code() == ::sycl::make_error_code(which); };
    const error_kind kind = is(code::memory_allocation)               ? error_kind::out_of_memory
                            : is(code::nd_range) || is(code::invalid) ? error_kind::invalid_argument
                            : is(code::kernel_not_supported) || is(code::feature_not_supported)
                                ? error_kind::unavailable
                                : error_kind::device_failure;
    throw error(kind, message("tenon: SYCL failed in ", action, ": ", problem.what()));
  }
}

class sycl_stream {
 public:
  explicit sycl_stream(::sycl::queue q) : queue_(std::move(q)) {}

  const ::sycl::queue& native() const { return queue_; }

  /// Submits command(handler), after all earlier commands.
  template <class Command>
  ::sycl::event submit(const char* action, const Command& command) {
    const std::scoped_lock lock(mutex_);
    return submit_locked(action, command);
  }

  void depend_on(const std::vector<::sycl::event>& events) {
    const std::scoped_lock lock(mutex_);
    earlier_.insert(earlier_.end(), events.begin(), events.end());
  }

  ::sycl::event last_event() {
    const std::scoped_lock lock(mutex_);
    // Not a barrier command: on an in-order queue, a barrier's event may complete before the events
    // that it waits for.
    if (earlier_.size() > 1)
      submit_locked("joining events", [](::sycl::handler& handler) { handler.host_task([] {}); });
    return earlier_.empty() ? ::sycl::event() : earlier_.front();
  }

 private:
  template <class Command>
  ::sycl::event submit_locked(const char* action, const Command& command) {
    ::sycl::event done = reporting_sycl(action, [&] {
      return queue_.submit([&](::sycl::handler& handler) {
        handler.depends_on(earlier_);
        command(handler);
      });
    });
    earlier_ = {done};
    return done;
  }

  ::sycl::queue queue_;
  std::mutex mutex_;
  std::vector<::sycl::event> earlier_;
};

inline sycl_stream& sycl_stream_of(const queue& q) {
  if (q.kind() != device_kind::sycl)
    reject("tenon: this call needs a queue that was made from a sycl::queue, not ", q.info().id,
           ".");
  return *static_cast<sycl_stream*>(q.stream());
}

}  // namespace detail

/// The queue that `q` was made from.
inline ::sycl::queue sycl_queue(const queue& q) { return detail::sycl_stream_of(q).native(); }

/// Makes all later calls on `q` wait for the events.
inline void depend_on(const queue& q, const std::vector<::sycl::event>& events) {
  detail::sycl_stream_of(q).depend_on(events);
}
inline void depend_on(const queue& q, const ::sycl::event& event) {
  depend_on(q, std::vector<::sycl::event>(1, event));
}

/// An event that is complete when all earlier calls on `q` are.
inline ::sycl::event last_event(const queue& q) { return detail::sycl_stream_of(q).last_event(); }

TENON_END_NAMESPACE
