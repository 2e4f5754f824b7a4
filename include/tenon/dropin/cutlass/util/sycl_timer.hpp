#pragma once

#include <chrono>
#include <optional>

#include "tenon/dropin/cute/util/compat.hpp"

/// The host's clock, read once the default queue is idle.
class SYCLTimer {
  using clock = std::chrono::steady_clock;

 public:
  void start() {
    start_ = now();
    stop_.reset();
  }
  void stop() { stop_ = now(); }

  /// Until stop(), or else until now.
  float seconds() const {
    return std::chrono::duration<float>((stop_ ? *stop_ : now()) - start_).count();
  }
  float milliseconds() const { return 1000 * seconds(); }

 private:
  static clock::time_point now() {
    ::compat::wait();
    return clock::now();
  }

  clock::time_point start_ = clock::now();
  std::optional<clock::time_point> stop_;
};
