#include "runtime/environment.hpp"

#include <charconv>
#include <cstdlib>

TENON_BEGIN_NAMESPACE
namespace detail {

std::optional<std::string> read_environment(const char* name) {
  const char* const value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::optional<int> parse_count(std::string_view text) {
  int value = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, problem] = std::from_chars(text.data(), end, value);
  if (problem != std::errc{} || stop != end || value < 0) return std::nullopt;
  return value;
}

}  // namespace detail
TENON_END_NAMESPACE
