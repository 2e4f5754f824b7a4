// The streams and graphs that read a map or a packed matrix.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "tenon/backend/queue.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// The work that a queue has been given so far. It must not be capturing.
class queued_work {
 public:
  explicit queued_work(const queue& q)
      : queue_(q), stream_(device_of(q).identity()), event_(device_of(q).record_event()) {}

  const stream_identity& stream() const { return stream_; }
  void wait() const noexcept;

 private:
  queue queue_;
  stream_identity stream_;
  std::unique_ptr<stream_event> event_;
};

/// Its destructor waits for the work that could still read the memory, so declare it last.
class stream_users {
 public:
  /// Which work the freeing of the memory waits for by itself.
  enum class ordered_after : int { nothing, own_stream, whole_device };

  /// `home` allocated the memory.
  stream_users(const queue& home, ordered_after free);
  stream_users(const stream_users&) = delete;
  stream_users& operator=(const stream_users&) = delete;
  ~stream_users();

  /// Call it after giving `q` work that reads the memory. A graph keeps the owner alive.
  void add(const queue& q, const std::shared_ptr<const void>& owner);

  /// Call it after `q` has allocated more of the memory.
  void add_home(const queue& q);

 private:
  std::mutex mutex_;
  stream_identity home_;
  ordered_after free_;
  std::vector<queued_work> latest_;
};

}  // namespace detail
TENON_END_NAMESPACE
