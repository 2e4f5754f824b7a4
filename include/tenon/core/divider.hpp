#pragma once

#include <cstdint>

#include "tenon/core/utility.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Divides numbers below 2³¹ by multiplying (Granlund and Montgomery, 1994).
class divider {
 public:
  divider() = default;

  explicit divider(index_t divisor) : divisor_(static_cast<std::uint32_t>(divisor)) {
    while ((index_t{1} << (shift_ - 31)) < divisor) ++shift_;
    factor_ = static_cast<std::uint32_t>((std::uint64_t{1} << shift_) / divisor_ + 1);
  }

  TENON_INLINE int divisor() const { return static_cast<int>(divisor_); }

  /// Divides `number`, and returns the remainder.
  TENON_INLINE int divmod(int& number) const {
    const auto whole = static_cast<std::uint32_t>(number);
    const auto quotient = static_cast<std::uint32_t>(std::uint64_t{whole} * factor_ >> shift_);
    number = static_cast<int>(quotient);
    return static_cast<int>(whole - quotient * divisor_);
  }

 private:
  std::uint32_t divisor_ = 1;
  std::uint32_t factor_ = 0;
  int shift_ = 31;
};

}  // namespace detail
TENON_END_NAMESPACE
