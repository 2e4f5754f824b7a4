// What the steps' kernels share.
#pragma once

#include <cstdint>
#include <optional>

#include "conv/steps/steps.hpp"
#include "tenon/backend/for_each_index.hpp"
#include "tenon/backend/words.hpp"
#include "tenon/block/either.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Calls f(type_tag) for the one of Types that `type` names.
template <class... Types, class F>
void with_host_type(matrix_type type, F f) {
  ((type == matrix_type_of<Types> ? f(type_tag<Types>{}) : void()), ...);
}

template <class T>
pooled_buffer<T> zeros(const queue& q, index_t count) {
  pooled_buffer<T> memory(q, count);
  if (count != 0) device_of(q).zero(memory.data(), count * sizeof(T));
  return memory;
}

/// Keeps the least place that any work-item reports, in a word that starts at 0.
struct first_place {
  std::int32_t* word;

  TENON_INLINE void report(index_t place) const {
    atomic_maximum(word, highest_value<std::int32_t> - static_cast<std::int32_t>(place));
  }

  static std::optional<index_t> in(std::int32_t value) {
    return value == 0 ? std::nullopt : std::optional<index_t>(highest_value<std::int32_t> - value);
  }
};

/// The last of `count` parts that starts at or before `place`.
TENON_INLINE index_t part_with(const std::int64_t* starts, index_t count, index_t place) {
  index_t found = 0;
  for (index_t left = count; left > 1; left -= left / 2)
    found += starts[found + left / 2] <= place ? left / 2 : 0;
  return found;
}

/// How many bits the numbers below `limit` need.
inline int bits_below(index_t limit) {
  int bits = 1;
  while ((index_t{1} << bits) < limit) ++bits;
  return bits;
}

}  // namespace detail
TENON_END_NAMESPACE
