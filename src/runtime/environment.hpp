// Tenon's environment variables.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tenon/core/version.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Unset and empty are the same.
std::optional<std::string> read_environment(const char* name);

/// A whole, non-negative decimal number, or nothing.
std::optional<int> parse_count(std::string_view text);

}  // namespace detail
TENON_END_NAMESPACE
