#pragma once

#include "tenon/core/version.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// A borrowed callable. Unlike std::function, it never allocates, and its header costs nothing.
template <class... Args>
class function_ref {
 public:
  template <class F>
  function_ref(const F& f)
      : object_(&f),
        call_([](const void* object, Args... args) { (*static_cast<const F*>(object))(args...); }) {
  }

  void operator()(Args... args) const { call_(object_, args...); }

 private:
  const void* object_;
  void (*call_)(const void*, Args...);
};

}  // namespace detail
TENON_END_NAMESPACE
