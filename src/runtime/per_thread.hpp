// State that each thread keeps from call to call.
#pragma once

#include <memory>

#include "tenon/core/version.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// The thread's own T, or null once that has been destroyed: static and thread-local destructors
/// may still multiply. It is on the heap, since thread-local variables take from every stack.
template <class T>
std::unique_ptr<T>* slot_of_this_thread() {
  thread_local bool is_destroyed = false;
  thread_local struct owner {
    std::unique_ptr<T> value;
    ~owner() { is_destroyed = true; }
  } own;
  return is_destroyed ? nullptr : &own.value;
}

/// The same, made at its first use.
template <class T>
T* of_this_thread() {
  std::unique_ptr<T>* const slot = slot_of_this_thread<T>();
  if (slot == nullptr) return nullptr;
  if (!*slot) *slot = std::make_unique<T>();
  return slot->get();
}

}  // namespace detail
TENON_END_NAMESPACE
