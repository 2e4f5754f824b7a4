// Stacks of their own for code that must be suspended.
#pragma once

#include <cstddef>
#include <memory>

// Tenon's own switch would break a shadow stack, so code that is marked as safe for one gets the C
// library's.
#if (defined(__x86_64__) && !(__CET__ & 2)) || \
    (defined(__aarch64__) && !defined(__ARM_FEATURE_GCS_DEFAULT))
#define TENON_OWN_STACK_SWITCH 1
#else
#include <ucontext.h>
#endif

#include "tenon/core/version.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// A function that runs on its own stack, and can hand control back to whoever resumed it.
class fiber {
 public:
  /// `entry` never returns: it ends each piece of work with suspend().
  fiber(void (*entry)(void*), void* argument);
  fiber(const fiber&) = delete;
  fiber& operator=(const fiber&) = delete;
  ~fiber();

  /// Runs the fiber until it suspends itself.
  void resume();
  void suspend();

 private:
  [[noreturn]] static void start(fiber* self);

#ifdef TENON_OWN_STACK_SWITCH
  using context = void*;
#else
  using context = ucontext_t;
#endif

  void (*entry_)(void*);
  void* argument_;
  std::byte* mapping_;
  context own_{};
  context resumer_{};
  const void* resumer_stack_ = nullptr;
  std::size_t resumer_stack_bytes_ = 0;
};

}  // namespace detail
TENON_END_NAMESPACE
