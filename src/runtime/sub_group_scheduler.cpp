#include <exception>
#include <memory>
#include <utility>
#include <vector>

#include "runtime/fiber.hpp"
#include "runtime/per_thread.hpp"
#include "tenon/backend/cpu/threads.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Runs one sub-group after another on a stack of its own.
struct follower {
  const function_ref<int>* sub_group = nullptr;
  int index = 0;
  bool running = false;
  std::exception_ptr failure;
  fiber context{&serve, this};

  static void serve(void* argument) {
    auto& self = *static_cast<follower*>(argument);
    for (;;) {
      try {
        (*self.sub_group)(self.index);
      } catch (...) {
        self.failure = std::current_exception();
      }
      self.running = false;
      self.context.suspend();
    }
  }
};

namespace {

/// Kept between launches, since mapping a stack costs more than a small kernel.
using idle_followers = std::vector<std::unique_ptr<follower>>;

}  // namespace

/// The sub-group on the thread's own stack leads: at each of its barriers, it runs every later
/// sub-group up to that one's next barrier.
struct sub_group_scheduler::state {
  const function_ref<int>* sub_group = nullptr;
  int count = 0;
  int next = 0;
  std::vector<std::unique_ptr<follower>> followers;
  follower* current = nullptr;
  std::exception_ptr failure;

  void start_followers() {
    for (; next < count; ++next) {
      if (auto* const idle = of_this_thread<idle_followers>(); idle != nullptr && !idle->empty()) {
        followers.push_back(std::move(idle->back()));
        idle->pop_back();
      } else {
        followers.push_back(std::make_unique<follower>());
      }
      followers.back()->sub_group = sub_group;
      followers.back()->index = next;
      followers.back()->running = true;
    }
  }

  /// Returns whether any has yet to end.
  bool step_followers() {
    bool waiting = false;
    for (const auto& other : followers) {
      if (!other->running) continue;
      current = other.get();
      other->context.resume();
      current = nullptr;
      waiting |= other->running;
      if (other->failure) failure = std::exchange(other->failure, nullptr);
    }
    return waiting;
  }
};

sub_group_scheduler::sub_group_scheduler() : state_(std::make_unique<state>()) {}
sub_group_scheduler::~sub_group_scheduler() = default;

void sub_group_scheduler::run(int count, function_ref<int> sub_group) {
  state& s = *state_;
  s.sub_group = &sub_group;
  s.count = count;
  s.next = 0;
  try {
    while (s.next < count) sub_group(s.next++);
  } catch (...) {
    s.failure = std::current_exception();
  }
  // Also after a failure, so that every stack is unwound.
  while (s.step_followers()) {
  }
  if (auto* const idle = of_this_thread<idle_followers>()) {
    for (auto& other : s.followers) idle->push_back(std::move(other));
  }
  s.followers.clear();
  s.sub_group = nullptr;
  if (s.failure) std::rethrow_exception(std::exchange(s.failure, nullptr));
}

void sub_group_scheduler::barrier() {
  state& s = *state_;
  if (s.current != nullptr) return s.current->context.suspend();
  s.start_followers();
  s.step_followers();
}

}  // namespace detail
TENON_END_NAMESPACE
