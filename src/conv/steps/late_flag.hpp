// A flag that a GPU sends to the host, which looks for it without waiting.
#pragma once

#include <cstdint>
#include <optional>

#include "tenon/backend/queue.hpp"
#include "tenon/core/utility.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// A word of pinned memory from a ring that is never freed, so a late kernel can do no harm. The
/// ticket tells this flag's value from those of the word's other users.
struct flag_mailbox {
  volatile std::int32_t* word = nullptr;
  std::int32_t ticket = 0;  ///< Even, and not 0.

  TENON_INLINE void send(bool value) const {
    if (word != nullptr) *word = ticket + value;
  }
};

flag_mailbox next_cuda_mailbox(const queue& q);

class late_flag {
 public:
  explicit late_flag(bool value = false) : value_(value) {}
  explicit late_flag(const flag_mailbox& mailbox) : mailbox_(mailbox) {}

  /// Nothing until it has arrived, or if a later flag has overwritten it.
  std::optional<bool> peek() {
    if (value_) return value_;
    const std::int32_t found = *mailbox_.word;
    if ((found & ~1) == mailbox_.ticket) value_ = (found & 1) != 0;
    return value_;
  }

 private:
  std::optional<bool> value_;
  flag_mailbox mailbox_;
};

}  // namespace detail
TENON_END_NAMESPACE
