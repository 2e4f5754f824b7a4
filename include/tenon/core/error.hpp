#pragma once

#include <stdexcept>
#include <string>

#include "tenon/core/macros.hpp"

TENON_BEGIN_NAMESPACE

enum class error_kind : int {
  invalid_argument,  ///< The call broke a rule. Nothing was written.
  unavailable,       ///< The device, or code for it, is missing.
  out_of_memory,
  device_failure,  ///< The device's own runtime reported a fault.
};

/// What every failing Tenon call throws.
class TENON_API error : public std::runtime_error {
 public:
  error(error_kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  error_kind kind() const noexcept { return kind_; }

 private:
  error_kind kind_;
};

TENON_END_NAMESPACE
