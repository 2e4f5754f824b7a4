// The text of errors.
#pragma once

#include <sstream>
#include <string>

#include "tenon/core/error.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

template <class... Parts>
std::string message(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

template <class... Parts>
[[noreturn]] void reject(const Parts&... parts) {
  throw error(error_kind::invalid_argument, message(parts...));
}

}  // namespace detail
TENON_END_NAMESPACE
