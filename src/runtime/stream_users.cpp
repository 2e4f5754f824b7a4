#include "runtime/stream_users.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

void queued_work::wait() const noexcept {
  try {
    event_ ? event_->wait() : queue_.wait();
  } catch (const error&) {  // NOLINT(bugprone-empty-catch): that queue's next call reports it.
  }
}

stream_users::stream_users(const queue& home, ordered_after free)
    : home_(device_of(home).identity()), free_(free) {
  // Another thread would free it in the order of its own stream.
  if (free == ordered_after::own_stream && home_.thread != std::thread::id())
    free_ = ordered_after::nothing;
}

stream_users::~stream_users() {
  for (const queued_work& work : latest_) work.wait();
}

void stream_users::add(const queue& q, const std::shared_ptr<const void>& owner) {
  device& user = device_of(q);
  if (user.is_capturing()) return user.keep_for_graph(owner);
  const std::scoped_lock lock(mutex_);
  const stream_identity stream = user.identity();
  if (free_ == ordered_after::whole_device ||
      (free_ == ordered_after::own_stream && stream == home_))
    return;
  for (queued_work& work : latest_) {
    if (work.stream() != stream) continue;
    work = queued_work(q);
    return;
  }
  // A program may make a stream for each call.
  constexpr std::size_t most_streams = 64;
  if (latest_.size() == most_streams) {
    latest_.front().wait();
    latest_.erase(latest_.begin());
  }
  latest_.emplace_back(q);
}

void stream_users::add_home(const queue& q) {
  const std::scoped_lock lock(mutex_);
  if (device_of(q).identity() != home_) free_ = ordered_after::nothing;
}

}  // namespace detail
TENON_END_NAMESPACE
